"""One tiny model of each kind, on which `seqlaws check` tries a backend's operations together."""

from typing import Any

import numpy as np

from seqlaws.targets import Target
from seqlaws_impls.models.building import build, initial_weights
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import why_unfit
from seqlaws_impls.models.subjects import Labelling, subject_of
from seqlaws_impls.models.system import System

__all__ = ["CONFIGS", "specimen", "specimens", "why_unfit"]

_LONGEST = 14


def _tiny(system: Any, **choices: Any) -> Config:
    return Config(system, source_vocab=5, target_vocab=5, width=6, hidden=4, **choices)


CONFIGS = {
    "feed-forward classifier": _tiny("feed_forward"),
    "feed-forward classifier over sums": _tiny("feed_forward", context="sum"),
    "RNN classifier": _tiny("classifier", cell="rnn"),
    "two-way LSTM classifier": _tiny("classifier", bidirectional=True),
    "two-way GRU tagger": _tiny("tagger", cell="gru", bidirectional=True, layers=2),
    "LSTM language model": _tiny("language_model"),
    "two-way RNN language model": _tiny("language_model", cell="rnn", bidirectional=True),
    "encoder-decoder, last state": _tiny("encoder_decoder", bidirectional=True),
    "encoder-decoder, mean": _tiny("encoder_decoder", cell="rnn", context="mean"),
    "encoder-decoder, max": _tiny("encoder_decoder", cell="gru", context="max"),
    "encoder-decoder, attention": _tiny("encoder_decoder", context="attention"),
    "encoder-decoder, additive": _tiny("encoder_decoder", cell="gru", context="additive"),
    "Transformer": _tiny("transformer", layers=2),
}


def specimen(
    config: Config, backend: Any, dtype: str | None, seed: int, kind: type[System] | None = None
) -> Labelling:
    """The weights are disturbed, since zero biases and unit gains hide faults."""
    rng = np.random.default_rng([abs(seed), 1])
    weights = {
        name: (values + 0.2 * rng.standard_normal(values.shape)).astype(np.float32)
        for name, values in initial_weights(config, abs(seed)).items()
    }
    return subject_of(build(config, weights, backend, dtype, kind), ("numpy", "python"), _LONGEST)


def specimens(target: Target, dtype: str, seed: int) -> dict[str, Labelling]:
    return {name: specimen(config, target, dtype, seed) for name, config in CONFIGS.items()}
