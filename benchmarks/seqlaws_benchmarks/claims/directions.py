"""Tagging with one direction and with both."""

import numpy as np

from seqlaws.claims import Claim
from seqlaws_benchmarks.claims.evidence import Measured, Runs, finding, mean_of
from seqlaws_benchmarks.training.dictionary import Word, dictionary, examples
from seqlaws_benchmarks.training.loop import Example, Schedule, train
from seqlaws_impls.models import Config, build

_WAYS = {"one direction": (64, False), "both": (32, True)}


def _tagged(words: list[Word]) -> list[Example]:
    return [(letters, way[:-1]) for letters, way in examples(words) if len(letters) == len(way) - 1]


def measure(seed: int, effort: float) -> Measured:
    data, found = dictionary(), {}
    sizes, (sources, tags) = (
        (len(data.letters), len(data.phonemes)),
        zip(*_tagged(data.validation), strict=True),
    )
    for name, (hidden, is_two_way) in _WAYS.items():
        config = Config("tagger", *sizes, hidden=hidden, bidirectional=is_two_way)
        schedule = Schedule(round(500 * effort), 48, 1e-2, seed=seed)
        model = build(
            config, train(config, _tagged(data.training), schedule, progress=lambda *_: None)
        )
        tokens, _, mask = model.kit.padded(tags, "tags")
        found[name] = 100 * np.mean((model.logits(sources).argmax(-1) == tokens)[mask[:, 0, 0]])
    return found


def claims(runs: Runs) -> list[Claim]:
    claim = Claim(
        "Reading in both directions helps tagging.",
        "Tag each letter with its phoneme, in the dictionary's words that have as many of each. "
        "Both taggers have 64 state channels in all.",
        [finding("Both directions beat one", runs["both"] - runs["one direction"])],
        {f"{name}, % right": mean_of(runs[name]) for name in _WAYS},
    )
    return [claim]
