"""A fixed context against attention, as sources grow, and the bits that such a context carries."""

from math import log, log2
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from seqlaws.claims import Claim, Grid
from seqlaws_benchmarks.claims.evidence import Measured, Runs, curves, finding, mean_of
from seqlaws_benchmarks.training.loop import Example, Schedule, train
from seqlaws_impls import numpy as backend
from seqlaws_impls.models import Config, build

_SYMBOLS, _SPECIAL = 16, 2
_LENGTHS = (2, 5, 10, 15, 20, 25, 30, 40)
_SHORT, _SHOWN = _LENGTHS.index(5), 12
_CONTEXTS: dict[str, Literal["last", "attention"]] = {"fixed": "last", "attention": "attention"}
_HIDDEN = 32


def source_bits(vocabulary: int, length: int) -> float:
    return length * log2(vocabulary)


def _example(rng: np.random.Generator, length: int) -> Example:
    source = (_SPECIAL + rng.integers(_SYMBOLS, size=length)).tolist()
    return source, [*source[::-1], 1]


def _attention_map(config: Config, weights: Any, example: Example) -> Any:
    maps = []

    def attention(q: Any, k: Any, v: Any, *, mask: Any = None) -> Any:
        maps.append(backend.attention(q, k, np.eye(k.shape[2])[None, None], mask=mask)[0, 0])
        return backend.attention(q, k, v, mask=mask)

    build(config, weights, SimpleNamespace(attention=attention)).logits(*zip(example))
    return maps[0][:-1]


def measure(seed: int, effort: float) -> Measured:
    rng, size = np.random.default_rng(seed), _SYMBOLS + _SPECIAL
    training = [_example(rng, length) for length in rng.integers(1, _LENGTHS[-1] + 1, size=30_000)]
    tests = [[_example(rng, length) for _ in range(100)] for length in _LENGTHS]
    found: Measured = {}
    for name, context in _CONTEXTS.items():
        config = Config(
            "encoder_decoder", size, size, 16, _HIDDEN, bidirectional=True, context=context
        )
        schedule = Schedule(round(1500 * effort), 32, 1e-2, seed=seed)
        weights = train(config, training, schedule, progress=lambda *_: None)
        model, found[name], found[f"{name} bits"] = build(config, weights), [], []
        for length, test in zip(_LENGTHS, tests, strict=True):
            sources, targets = [s for s, _ in test], np.array([t[:-1] for _, t in test])
            never = np.zeros(targets.shape, bool)
            free = backend.unroll(model.decoder(sources), targets, teacher=never)
            found[name].append(100 * np.mean(free.argmax(-1) == targets))
            lacking = model.loss(sources, targets.tolist(), reduction="sequence_mean") / log(2)
            found[f"{name} bits"].append(source_bits(_SYMBOLS, length) - lacking)
    shown = _example(rng, _SHOWN)
    return found | {"map": _attention_map(config, weights, shown), "shown": shown[0]}


def claims(runs: Runs) -> list[Claim]:
    fixed, attention, longest = runs["fixed"], runs["attention"], _LENGTHS[-1]
    letters = [chr(ord("a") + token - _SPECIAL) for token in runs["shown"][0]]
    title = "Attention map: each output (row) over the source"
    degrading = Claim(
        "A fixed context degrades as sources grow past about 20 tokens. Attention does not.",
        f"Reverse 1 to {longest} random symbols, of {_SYMBOLS} kinds, running free. The two models "
        "differ only in their context.",
        [
            finding(
                f"The fixed context is worse at {longest} than at 5",
                fixed[:, _SHORT] - fixed[:, -1],
            ),
            finding(
                "Up to 20 tokens it loses under 5 points",
                5 - fixed[:, _SHORT] + fixed[:, _LENGTHS.index(20)],
            ),
            finding(
                f"Attention loses under 5 points by {longest}",
                5 - attention[:, _SHORT] + attention[:, -1],
            ),
            finding(f"Attention is the better at {longest}", attention[:, -1] - fixed[:, -1]),
        ],
        {f"{name}, % right at {longest}": mean_of(runs[name][:, -1]) for name in _CONTEXTS},
        [
            curves(
                "Accuracy against length",
                ("source tokens", "% of tokens right"),
                _LENGTHS,
                {name: runs[name] for name in _CONTEXTS},
            )
        ],
        [Grid(title, letters[::-1], letters, runs["map"][0].round(4).tolist())],
    )
    return [degrading, _bit_count(runs)]


def _bit_count(runs: Runs) -> Claim:
    carried, each = runs["fixed bits"][:, -1], np.ones(len(runs["fixed"]))
    sentence, textbook = source_bits(10_000, 50) * each, 512 * 32 * each
    needed, room = source_bits(_SYMBOLS, _LENGTHS[-1]) * each, 2 * _HIDDEN * 32 * each
    return Claim(
        "The bottleneck is that a fixed context has too few bits for a long source.",
        "A source of T tokens from V holds T log2 V bits, and a context 32 for each float32. What "
        "the reversing model carries is the source's bits less its loss, which is a lower bound.",
        [
            finding(
                "50 tokens of 10,000 need more than 512 floats hold", sentence - textbook, "bits"
            ),
            finding(
                "The longest source to reverse needs more than its context holds",
                needed - room,
                "bits",
            ),
        ],
        {
            "bits in 50 tokens of 10,000": mean_of(sentence),
            "bits in 512 floats": mean_of(textbook),
            "bits in the longest source to reverse": mean_of(needed),
            "bits in its fixed context": mean_of(room),
            "bits that this context carries, at least": mean_of(carried),
            "bits that attention carries, at least": mean_of(runs["attention bits"][:, -1]),
        },
    )
