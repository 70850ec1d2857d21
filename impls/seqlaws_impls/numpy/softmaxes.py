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


def _totals(terms: Array) -> Array:
    """Along axis 1, which is kept. einsum sums in vector registers, several times as fast."""
    totals: Array = np.einsum("ij...->i...", terms)[:, None]
    return totals


def _share_out(shifted: Array) -> None:
    np.exp(shifted, out=shifted)
    shifted *= 1 / _totals(shifted)


def _subtract_log_total(shifted: Array) -> None:
    shifted -= np.log(_totals(np.exp(shifted)))


@quiet
def log_probs_of(logits: Array, tokens: Array) -> Array:
    """Wide [N,V], [N,K] -> [N,K] in float64: the log-softmax at these tokens only."""
    top = logits.max(1, keepdims=True)
    chosen = logits[np.arange(len(tokens))[:, None], tokens] - top
    log_probs: Array = np.subtract(chosen, log_totals(logits, top), dtype=np.float64)
    return log_probs


def log_totals(logits: Array, top: Array) -> Array:
    """[N,1]: minus the log-softmax of each row's maximum, which is given as `top`."""
    return np.concatenate([spend_on_log_total(logits[b] - top[b]) for b in blocks(*logits.shape)])


def spend_on_log_total(shifted: Array) -> Array:
    """[N,V] -> [N,1]: the logarithm of each row's summed exponentials, which overwrite it."""
    normaliser: Array = np.log(_totals(np.exp(shifted, out=shifted)))
    return normaliser
