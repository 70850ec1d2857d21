"""Softmax and its logarithm, a few rows at a time, so that every pass but the first is in cache."""

from collections.abc import Callable
from math import prod

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, blocks, narrow, quiet, widen


@quiet
def softmax(x: Array, *, axis: int = -1) -> Array:
    validation.check_softmax(x, axis)
    return narrow(wide_softmax(x, axis), x)


@quiet
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    validation.check_softmax(x, axis)
    return narrow(_below_peak(x, axis, _subtract_log_total), x)


def wide_softmax(x: Array, axis: int = -1) -> Array:
    return _below_peak(x, axis, _share_out)


def _below_peak(x: Array, axis: int, finish: Callable[[Array], None]) -> Array:
    """x minus its maximum, finished in place. Adding the maximum back would lose digits."""
    size, inner = x.shape[axis], prod(x.shape[axis:][1:])
    rows = widen(x).reshape(-1, size, inner)
    result = np.empty_like(rows)
    for block in blocks(len(rows), size * inner):
        finish(np.subtract(rows[block], rows[block].max(1, keepdims=True), out=result[block]))
    return result.reshape(x.shape)


def _share_out(shifted: Array) -> None:
    np.exp(shifted, out=shifted)
    shifted *= 1 / shifted.sum(1, keepdims=True)


def _subtract_log_total(shifted: Array) -> None:
    shifted -= np.log(np.exp(shifted).sum(1, keepdims=True))


@quiet
def log_probs_of(logits: Array, tokens: Array) -> Array:
    """Wide [N,V], [N,K] -> [N,K] in float64: the log-softmax at these tokens only."""
    log_probs = logits[np.arange(len(tokens))[:, None], tokens].astype(np.float64)
    for block in blocks(*logits.shape):
        peak = logits[block].max(1, keepdims=True)
        log_probs[block] = log_probs[block] - peak - spend_on_log_total(logits[block] - peak)
    return log_probs


def spend_on_log_total(shifted: Array) -> Array:
    """[N,V] -> [N,1]: the logarithm of each row's summed exponentials, which overwrite it."""
    normaliser: Array = np.log(np.exp(shifted, out=shifted).sum(1, keepdims=True))
    return normaliser
