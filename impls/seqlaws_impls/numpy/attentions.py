"""Dot-product, multi-head and additive attention."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from seqlaws_impls import validation

from .arrays import CACHED, Array, narrow, project, quiet, real_positions, runs, widen
from .softmaxes import wide_softmax

if TYPE_CHECKING:
    from seqlaws.protocol import MultiHeadWeights

_SAFE_SCORE = 16  # exponentials of smaller scores are far from both ends of the range
_LEAST_QUERIES = 128  # in a tile; with fewer, reading the keys would outweigh multiplying them


@quiet
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    mask: Array | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Array:
    validation.check_attention(q, k, v, mask, scale)
    return narrow(_attend(widen(q), widen(k), widen(v), mask, causal, scale), q)


@quiet
def multi_head_attention(
    x: Array,
    memory: Array,
    weights: MultiHeadWeights,
    heads: int,
    *,
    mask: Array | None = None,
    causal: bool = False,
) -> Array:
    validation.check_multi_head_attention(x, memory, weights, heads, mask)
    q = _split_heads(project(x, weights.w_q, weights.b_q), heads)
    k = _split_heads(project(memory, weights.w_k, weights.b_k), heads)
    v = _split_heads(project(memory, weights.w_v, weights.b_v), heads)
    merged = _attend(q, k, v, mask, causal, None).swapaxes(1, 2).reshape(x.shape)
    return narrow(project(merged, weights.w_o, weights.b_o), x)


@quiet
def additive_attention(
    query: Array, keys: Array, lengths: Array, w_query: Array, w_key: Array, w_score: Array
) -> tuple[Array, Array]:
    validation.check_additive_attention(query, keys, lengths, w_query, w_key, w_score)
    real = real_positions(lengths, keys.shape[1])
    real_keys = np.where(real[:, :, None], widen(keys), 0)
    features = np.tanh(project(query, w_query)[:, None] + project(real_keys, w_key))
    scores = np.where(real, features @ widen(w_score), -np.inf)
    weights = np.where(real, wide_softmax(scores), 0)  # A NaN score would spread to the padding.
    context = (weights[:, None] @ real_keys)[:, 0]
    return narrow(context, keys), narrow(weights, keys)


def _attend(
    q: Array, k: Array, v: Array, mask: Array | None, causal: bool, scale: float | None
) -> Array:
    """In tiles of scores that fit the cache, so that memory grows only linearly with length."""
    batch, heads, queries, depth = q.shape
    _, key_heads, keys, _ = k.shape
    group, factor = heads // key_heads, q.dtype.type(depth**-0.5 if scale is None else scale)
    tile_queries = min(queries, max(_LEAST_QUERIES, CACHED // keys) // group + 1)
    tile_heads = max(1, CACHED // (group * tile_queries * keys))
    may_hold_nan = (causal or mask is not None) and not np.isfinite(v).all()
    result = np.empty((*q.shape[:3], v.shape[3]), q.dtype)
    for rows, shared, asking in product(
        runs(batch, max(1, tile_heads // key_heads)),
        runs(key_heads, tile_heads),
        runs(queries, tile_queries)[
            ::-1
        ],  # the largest causal tile first: the rest reuse its memory
    ):
        tile = rows, slice(shared.start * group, shared.stop * group), asking
        asked = slice(min(keys, asking.stop) if causal else keys)
        visible, values = _visible(mask, causal, (*tile, asked)), v[rows, shared, asked]
        if may_hold_nan and visible is not None:
            values = _zero_unseen(values, visible, group * values.shape[1])
        _attend_tile(q[tile] * factor, k[rows, shared, asked], values, visible, result[tile])
    return result


def _visible(mask: Array | None, causal: bool, tile: tuple[slice, ...]) -> Array | None:
    if mask is not None:
        cuts = zip(tile[-mask.ndim :], mask.shape, strict=True)
        mask = mask[tuple(cut if size > 1 else slice(None) for cut, size in cuts)]
    if not causal:
        return mask
    *_, asking, asked = tile
    past = np.tri(asking.stop - asking.start, asked.stop, asking.start, dtype=bool)
    return past if mask is None else past & mask


def _attend_tile(q: Array, k: Array, v: Array, visible: Array | None, out: Array) -> None:
    # Query heads that share a key head are stacked, so that keys and values need no repeating.
    stacked = (*k.shape[:2], -1)
    scores = q.reshape(*stacked, q.shape[3]) @ k.swapaxes(2, 3)
    by_head = scores.reshape(*q.shape[:3], -1)
    is_safe = scores.min() > -_SAFE_SCORE and scores.max() < _SAFE_SCORE
    if visible is not None:
        np.copyto(by_head, -np.inf, where=~visible)
    if not is_safe:  # Finding each short row's own maximum costs as much as the exponentials.
        scores -= scores.max(-1, keepdims=True)
    np.exp(scores, out=scores)
    # Dividing the result is less work than dividing the weights, and BLAS sums short rows faster.
    totals = by_head @ np.ones(k.shape[2], scores.dtype)
    np.divide((scores @ v).reshape(out.shape), totals[..., None], out=out)
    if visible is not None:
        np.copyto(out, 0, where=~visible.any(-1, keepdims=True))


def _zero_unseen(v: Array, visible: Array, heads: int) -> Array:
    """v without the values that no query sees: a weight of 0 does not cancel NaN or inf."""
    batch, key_heads, keys, _ = v.shape
    seen = np.broadcast_to(visible.any(-2), (batch, heads, keys))
    return np.where(seen.reshape(batch, key_heads, -1, keys, 1).any(2), v, 0)


def _split_heads(x: Array, heads: int) -> Array:
    """[B,L,E] -> [B,heads,L,E/heads]."""
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
