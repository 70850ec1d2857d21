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
    return narrow(_by_blocks(x, axis, _log_softmax_into), x)


def wide_softmax(x: Array, axis: int = -1) -> Array:
    return _by_blocks(x, axis, _softmax_into)


def _by_blocks(x: Array, axis: int, fill: Callable[[Array, Array], None]) -> Array:
    size, inner = x.shape[axis], prod(x.shape[axis:][1:])
    rows = widen(x).reshape(-1, size, inner)
    result = np.empty_like(rows)
    for block in blocks(len(rows), size * inner):
        fill(rows[block], result[block])
    return result.reshape(x.shape)


def _softmax_into(rows: Array, out: Array) -> None:
    peak = rows.max(1, keepdims=True)
    # With such peaks nothing overflows, and no more underflows than after subtracting them.
    is_safe = rows.size > 2**14 and all(0 <= one <= 32 for one in (peak.min(), peak.max()))
    np.exp(rows if is_safe else np.subtract(rows, peak, out=out), out=out)
    out *= 1 / _totals(out)


def _log_softmax_into(rows: Array, out: Array) -> None:
    """The peak stays subtracted: adding it back would lose digits."""
    np.subtract(rows, rows.max(1, keepdims=True), out=out)
    out -= np.log(_totals(np.exp(out)))


def _totals(terms: Array) -> Array:
    """Along axis 1, which is kept. einsum sums in vector registers, several times as fast."""
    totals: Array = np.einsum("ij...->i...", terms)[:, None]
    return totals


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
