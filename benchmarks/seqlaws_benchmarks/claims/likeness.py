"""Whether tokens that are used alike come to look alike."""

from typing import Any

import numpy as np

from seqlaws.claims import Claim
from seqlaws_benchmarks.claims.evidence import Measured, Runs, finding, mean_of
from seqlaws_benchmarks.training.loop import Example, Schedule, train
from seqlaws_impls.models import Config, build, initial_weights

_CLASSES, _MEMBERS, _SPECIAL, _LENGTH = 6, 8, 2, 12
_PARTS = ("embeddings", "output rows", "hidden states")


def _sentences(rng: np.random.Generator, count: int) -> list[Example]:
    """Each class is followed by the next or the one after, and any member may stand for it."""
    moves = rng.integers(1, 3, (count, _LENGTH))
    classes = (rng.integers(_CLASSES, size=(count, 1)) + moves.cumsum(1)) % _CLASSES
    tokens = _SPECIAL + _MEMBERS * classes + rng.integers(_MEMBERS, size=classes.shape)
    return [(row[:1], row[1:]) for row in tokens.tolist()]


def _contrast(vectors: Any) -> float:
    """The mean cosine of two tokens in one class, less that of two in different ones."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines, classes = units @ units.T, np.arange(len(units)) // _MEMBERS
    alike = classes[:, None] == classes
    return float(cosines[alike & ~np.eye(len(units), dtype=bool)].mean() - cosines[~alike].mean())


def measure(seed: int, effort: float) -> Measured:
    size, found = _SPECIAL + _CLASSES * _MEMBERS, {}
    config = Config("language_model", size, size, 16)
    schedule = Schedule(round(500 * effort), 32, 1e-2, seed=seed)
    sentences = _sentences(np.random.default_rng(seed), 20_000)
    trained = train(config, sentences, schedule, progress=lambda *_: None)
    for when, weights in (("before", initial_weights(config, seed)), ("after", trained)):
        states = build(config, weights).read([[token] for token in range(size)]).finals[0][0]
        parts = weights["source.table"], weights["output.weight"], states
        for name, vectors in zip(_PARTS, parts, strict=True):
            found[f"{name} {when}"] = _contrast(vectors[_SPECIAL:])
    return found


def claims(runs: Runs) -> list[Claim]:
    claim = Claim(
        "Tokens that are used alike get similar embeddings, output rows and hidden states.",
        f"An LSTM language model of a grammar with {_CLASSES} classes of {_MEMBERS} "
        "interchangeable tokens. The contrast is the mean cosine within a class, less that "
        "between classes.",
        [
            finding(
                f"Training raises the contrast of {name}",
                runs[f"{name} after"] - runs[f"{name} before"],
                "",
            )
            for name in _PARTS
        ],
        {f"contrast of {name}": mean_of(runs[f"{name} after"]) for name in _PARTS},
    )
    return [claim]
