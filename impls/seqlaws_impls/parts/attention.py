"""Attention as a frame around a kernel, and the pieces of a tiled kernel."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from seqlaws.protocol import Array, MultiHeadWeights
from seqlaws_impls import numpy as bundled
from seqlaws_impls.parts.arrays import tiles, widened
from seqlaws_impls.validation import check_attention

# Scores and visibility [B,H,Lq,Lk], and values [B,H,Lk,Dv] -> [B,H,Lq,Dv].
Kernel: TypeAlias = Callable[[Array, Array, Array], Array]


def visible_keys(q: Array, k: Array, mask: Array | None, causal: bool, diagonal: int = 0) -> Array:
    """Whether each query sees each key, at rank 4. Causal query i sees keys 0..i+diagonal."""
    shape = q.shape[-2], k.shape[-2]
    visible = np.tri(*shape, diagonal, bool) if causal else np.ones(shape, bool)
    return visible[None, None] & (True if mask is None else mask)


def hidden(scores: Array, visible: Array) -> Array:
    return np.where(visible, scores, -np.inf)


def textbook(scores: Array, visible: Array, values: Array) -> Array:
    weights = np.exp(hidden(scores, visible) - hidden(scores, visible).max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ values


def attend(
    kernel: Kernel,
    q: Array,
    k: Array,
    v: Array,
    *,
    mask: Array | None = None,
    causal: bool = False,
    scale: float | None = None,
    empty: Array = 0.0,
) -> Array:
    """Runs the kernel in at least float32. A query that sees no key gives `empty` instead."""
    check_attention(q, k, v, mask, scale)
    k, v = (np.repeat(widened(part), q.shape[1] // k.shape[1], 1) for part in (k, v))
    scores = widened(q) @ k.swapaxes(2, 3) * float(scale or q.shape[3] ** -0.5)
    visible = np.broadcast_to(visible_keys(q, k, mask, causal), scores.shape)
    outputs = kernel(scores, visible, v)
    return np.asarray(np.where(visible.any(-1, keepdims=True), outputs, empty), q.dtype)


class Partial(NamedTuple):
    """Attention over some of the keys, with exponentials taken relative to `peak`."""

    peak: Array
    total: Array
    weighted: Array

    def result(self) -> Array:
        return self.weighted / self.total


def partials(scores: Array, visible: Array, values: Array, tile: int) -> list[Partial]:
    """One for each tile of keys. A tile with no visible key has a peak of -inf and sums of 0."""
    scores = hidden(scores, visible)
    found = []
    for keys in tiles(scores.shape[-1], tile):
        peak = scores[..., keys].max(-1, keepdims=True)
        weights = decay(scores[..., keys], peak)
        found.append(Partial(peak, weights.sum(-1, keepdims=True), weights @ values[..., keys, :]))
    return found


def decay(scores: Array, peak: Array) -> Array:
    """exp(scores - peak), and 0 where both are -inf."""
    return np.exp(scores - np.where(peak == -np.inf, 0, peak))


def merged(
    left: Partial, right: Partial, rescale: Callable[[Array, Array], Array] = decay
) -> Partial:
    peak = np.maximum(left.peak, right.peak)
    a, b = rescale(left.peak, peak), rescale(right.peak, peak)
    return Partial(peak, a * left.total + b * right.total, a * left.weighted + b * right.weighted)


def online(tile: int, merge: Callable[[Partial, Partial], Partial] = merged) -> Kernel:
    """The kernel that folds in one tile of keys after another."""

    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        return reduce(merge, partials(scores, visible, values, tile)).result()

    return kernel


def in_heads(
    attention: Callable[..., Array],
    x: Array,
    memory: Array,
    weights: MultiHeadWeights,
    heads: int,
    **options: Any,
) -> Array:
    """Multi-head attention around an attention function, which is given the options."""

    def project(source: Array, weight: Array, bias: Array) -> Array:
        projected = bundled.linear(source, weight, bias)
        return projected.reshape(*source.shape[:2], heads, -1).swapaxes(1, 2)

    q = project(x, weights.w_q, weights.b_q)
    k = project(memory, weights.w_k, weights.b_k)
    v = project(memory, weights.w_v, weights.b_v)
    joined = attention(q, k, v, **options).swapaxes(1, 2).reshape(x.shape)
    return bundled.linear(joined, weights.w_o, weights.b_o)


def additive_scores(
    query: Array, keys: Array, w_query: Array, w_key: Array, w_score: Array
) -> Array:
    """[B,T], padding included."""
    return np.tanh((query @ w_query.T)[:, None] + keys @ w_key.T) @ w_score


def with_context(weights: Array, keys: Array) -> tuple[Array, Array]:
    """The results of additive attention, given its weights."""
    return (weights[:, None] @ keys)[:, 0], weights
