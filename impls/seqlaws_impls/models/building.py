"""From a config and NumPy weights to a model on some backend."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seqlaws.dtypes import Values
from seqlaws.errors import UsageError
from seqlaws.targets import Target, open_target
from seqlaws_impls.models import labellers, recurrent_generators, transformer
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import kit_for
from seqlaws_impls.models.system import System

_CLASSES: dict[str, type[System]] = {
    "feed_forward": labellers.FeedForward,
    "classifier": labellers.Classifier,
    "tagger": labellers.Tagger,
    "language_model": recurrent_generators.LanguageModel,
    "encoder_decoder": recurrent_generators.EncoderDecoder,
    "transformer": transformer.Transformer,
}


def class_of(config: Config) -> type[System]:
    is_two_way = config.system == "language_model" and config.bidirectional
    return labellers.TwoWayLanguageModel if is_two_way else _CLASSES[config.system]


def initial_weights(config: Config, seed: int = 0, forget_bias: float = 1.0) -> dict[str, Values]:
    """Float32 arrays, ready to be trained."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in class_of(config).shapes(config).items():
        kind = name.rpartition(".")[2]
        if kind == "table":
            values = rng.standard_normal(shape)
        elif len(shape) == 2 or kind == "w_score":
            values = rng.uniform(-1, 1, shape) * shape[-1] ** -0.5
        else:
            values = np.full(shape, float(kind == "gain"))
        if kind == "b_ih" and config.cell == "lstm":
            values.reshape(4, -1)[1] = forget_bias
        weights[name] = values.astype(np.float32)
    return weights


def refuse_misfit(config: Config, weights: Mapping[str, Values]) -> None:
    shapes = class_of(config).shapes(config)
    for name in (*shapes, *weights):
        found = np.shape(weights[name]) if name in weights else None
        if found != shapes.get(name):
            has, needs = found or "no array", shapes.get(name, "none")
            raise UsageError(f"the weights have {has} for {name}, where the config needs {needs}")


def build(
    config: Config,
    weights: Mapping[str, Values],
    backend: Any = "numpy",
    dtype: str | None = None,
    kind: type[System] | None = None,
) -> Any:
    """A `System`, or a `Generator` if the config generates, with its own copy of the weights.

    `backend` is a TARGET or a backend; the bundled one for its arrays fills in what it lacks.
    The dtype is float32 where the backend has it. `kind` is a subclass to use instead.
    """
    refuse_misfit(config, weights)
    target = backend if isinstance(backend, Target) else open_target(backend)
    kit = kit_for(target, dtype or target.usual_dtype)
    arrays = {name: kit.array(np.asarray(one, np.float64)) for name, one in weights.items()}
    return (kind or class_of(config))(config, arrays, kit)
