"""Layers without a state: embedding, affine map, normalisation and pooling."""

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, narrow, project, quiet, real_positions, widen


def embed(table: Array, tokens: Array) -> Array:
    validation.check_embed(table, tokens)
    rows: Array = table[tokens]
    return rows


@quiet
def linear(x: Array, weight: Array, bias: Array) -> Array:
    validation.check_linear(x, weight, bias)
    return narrow(project(x, weight, bias), x)


@quiet
def layer_norm(x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
    validation.check_layer_norm(x, gain, bias, eps)
    wide = widen(x)
    centred = wide - wide.mean(-1, keepdims=True)
    # The first mean is rounded at the scale of the row's offset; the second removes that error.
    centred -= centred.mean(-1, keepdims=True)
    centred /= np.sqrt(np.square(centred).mean(-1, keepdims=True) + eps)
    centred *= widen(gain)
    centred += widen(bias)
    return narrow(centred, x)


@quiet
def pool(states: Array, lengths: Array, *, mode: str = "last") -> Array:
    validation.check_pool(states, lengths, mode)
    lengths = np.asarray(lengths)
    if mode == "last":
        return narrow(states[np.arange(len(states)), lengths - 1], states)
    real = real_positions(lengths, states.shape[1])[:, :, None]
    if mode == "max":
        return narrow(np.where(real, widen(states), -np.inf).max(1), states)
    total = np.where(real, widen(states), 0).sum(1)
    return narrow(total / lengths[:, None] if mode == "mean" else total, states)
