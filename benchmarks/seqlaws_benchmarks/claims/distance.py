"""Long distances: the gradient that crosses one, and who can learn across it."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from seqlaws.claims import Claim
from seqlaws_benchmarks.claims.evidence import Measured, Runs, curves, finding, mean_of
from seqlaws_benchmarks.training.loop import Example, Schedule, train
from seqlaws_impls import torch as backend
from seqlaws_impls.models import Config, build, initial_weights

_SYMBOLS, _LENGTH, _FORGET_BIAS = 4, 40, 5.0
_USUAL = "LSTM with a forget bias of 1"
_CONFIGS = {
    "feed-forward": Config("feed_forward", _SYMBOLS, _SYMBOLS, 16),
    "RNN": Config("classifier", _SYMBOLS, _SYMBOLS, 16, cell="rnn"),
    "LSTM": Config("classifier", _SYMBOLS, _SYMBOLS, 16),
    _USUAL: Config("classifier", _SYMBOLS, _SYMBOLS, 16),
}


def _examples(rng: np.random.Generator, count: int) -> list[Example]:
    return [(row, row[:1]) for row in rng.integers(_SYMBOLS, size=(count, _LENGTH)).tolist()]


def _decades(config: Config, weights: Any, examples: list[Example]) -> Any:
    """log10 of the gradient's size at each distance from the end, against that at the end."""
    inputs = []

    def embed(table: Any, tokens: Any) -> Any:
        inputs.append(backend.embed(table, tokens).requires_grad_())
        return inputs[0]

    spy = SimpleNamespace(array_library="torch", embed=embed)
    loss = build(config, weights, spy, "float64").loss(*zip(*examples, strict=True))
    sizes = torch.autograd.grad(loss, inputs)[0].norm(dim=2).log10().mean(0).flip(0).numpy()
    return sizes - sizes[0]


def measure(seed: int, effort: float) -> Measured:
    rng, found = np.random.default_rng(seed), {}
    training, test = _examples(rng, 20_000), _examples(rng, 1000)
    sources, labels = zip(*test, strict=True)
    for name, config in _CONFIGS.items():
        start = initial_weights(config, seed, 1.0 if name == _USUAL else _FORGET_BIAS)
        schedule = Schedule(round(600 * effort), 32, 1e-2, seed=seed)
        weights = train(config, training, schedule, start=start, progress=lambda *_: None)
        found[name] = 100 * np.mean(build(config, weights).logits(sources).argmax(-1) == labels)
        if name != "feed-forward":
            found[f"{name} gradient"] = _decades(config, start, test[:64])
    return found


def claims(runs: Runs) -> list[Claim]:
    rnn, lstm, usual = (runs[f"{name} gradient"] for name in ("RNN", "LSTM", _USUAL))
    straightness = np.array([np.corrcoef(range(_LENGTH), line)[0, 1] ** 2 for line in rnn])
    lines = {"RNN": rnn, "LSTM, forget bias 1": usual, "LSTM, forget bias 5": lstm}
    claim = Claim(
        "An RNN's gradient shrinks exponentially with distance. An LSTM's survives, and it learns "
        "a distant dependency that the RNN and a feed-forward net miss.",
        f"Name the first of {_LENGTH} random symbols, of {_SYMBOLS} kinds. Gradients are taken "
        "before training. The LSTM starts with a forget bias of 5, unless another is named.",
        [
            finding("The RNN's gradient falls over 1,000-fold", -3 - rnn[:, -1], "decades"),
            finding("Its logarithm is straight: R squared is over 0.95", straightness - 0.95, ""),
            finding("The LSTM's falls under 1,000-fold", 3 + lstm[:, -1], "decades"),
            finding("It does so with a forget bias of 1 too", 3 + usual[:, -1], "decades"),
            finding("The LSTM beats the RNN", runs["LSTM"] - runs["RNN"]),
            finding("The LSTM beats the feed-forward net", runs["LSTM"] - runs["feed-forward"]),
            finding("It beats the RNN with a forget bias of 1 too", runs[_USUAL] - runs["RNN"]),
        ],
        {f"{name}, % right": mean_of(runs[name]) for name in _CONFIGS},
        [
            curves(
                "Gradient against distance",
                ("tokens from the end", "log10 of its size, against the last token's"),
                range(_LENGTH),
                lines,
            )
        ],
    )
    return [claim]
