"""Dot-product, multi-head and additive attention."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, narrow, project, quiet, real_positions, widen
from .softmaxes import wide_softmax

if TYPE_CHECKING:
    from seqlaws.protocol import MultiHeadWeights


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
    batch, heads, queries, depth = q.shape
    _, key_heads, keys, _ = k.shape
    # Query heads that share a key head are stacked, so that keys and values need no repeating.
    stacked = (batch, key_heads, heads // key_heads * queries, -1)
    scores = (q.reshape(stacked) @ k.swapaxes(2, 3)).reshape(batch, heads, queries, keys)
    scores *= depth**-0.5 if scale is None else scale

    visible = mask
    if causal:
        past = np.tri(queries, keys, dtype=bool)
        visible = past if mask is None else past & mask
    if visible is not None:
        np.copyto(scores, -np.inf, where=~visible)
        v = _zero_unseen(v, visible, heads)

    scores -= scores.max(-1, keepdims=True)
    np.exp(scores, out=scores)
    # Dividing the result is less work than dividing the weights.
    result: Array = (scores.reshape(stacked) @ v).reshape(batch, heads, queries, -1)
    result /= scores.sum(-1, keepdims=True)
    if visible is not None:
        np.copyto(result, 0, where=~visible.any(-1, keepdims=True))
    return result


def _zero_unseen(v: Array, visible: Array, heads: int) -> Array:
    """v without the values that no query sees: a weight of 0 does not cancel NaN or inf."""
    batch, key_heads, keys, _ = v.shape
    seen = np.broadcast_to(visible.any(-2), (batch, heads, keys))
    return np.where(seen.reshape(batch, key_heads, -1, keys, 1).any(2), v, 0)


def _split_heads(x: Array, heads: int) -> Array:
    """[B,L,E] -> [B,heads,L,E/heads]."""
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
