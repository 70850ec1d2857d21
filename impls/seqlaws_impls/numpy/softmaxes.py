"""Softmax and its logarithm."""

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, narrow, quiet, widen


@quiet
def softmax(x: Array, *, axis: int = -1) -> Array:
    validation.check_softmax(x, axis)
    return narrow(wide_softmax(x, axis), x)


@quiet
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    validation.check_softmax(x, axis)
    shifted = below_peak(x, axis)
    shifted -= log_total(shifted, axis)
    return narrow(shifted, x)


def wide_softmax(x: Array, axis: int = -1) -> Array:
    weights = below_peak(x, axis)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis, keepdims=True)
    return weights


@quiet
def log_probs_of(logits: Array, tokens: Array) -> Array:
    """[N,V], [N,K] -> [N,K] in float64: the log-softmax at these tokens only."""
    shifted = below_peak(logits)
    chosen = shifted[np.arange(len(tokens))[:, None], tokens]
    log_probs: Array = np.subtract(chosen, log_total(shifted), dtype=np.float64)
    return log_probs


def below_peak(x: Array, axis: int = -1) -> Array:
    """A new, wide array of x minus its maximum. Adding the maximum back would lose digits."""
    wide = widen(x)
    shifted: Array = wide - wide.max(axis, keepdims=True)
    return shifted


def log_total(shifted: Array, axis: int = -1) -> Array:
    normaliser: Array = np.log(np.exp(shifted).sum(axis, keepdims=True))
    return normaliser
