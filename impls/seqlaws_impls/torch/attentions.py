"""Dot-product, multi-head and additive attention.

Torch's fused kernel gets only moderate numbers: it can turn a NaN query into zeros, and it reads
hidden values.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from seqlaws_impls import validation

from .tensors import is_moderate, narrow, project, real_positions, widen

if TYPE_CHECKING:
    from seqlaws.protocol import MultiHeadWeights

_QUERIES_AT_ONCE = 256


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    validation.check_attention(q, k, v, mask, scale)
    return narrow(_attend(widen(q), widen(k), widen(v), mask, causal, scale), q)


def multi_head_attention(
    x: Tensor,
    memory: Tensor,
    weights: MultiHeadWeights,
    heads: int,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
) -> Tensor:
    validation.check_multi_head_attention(x, memory, weights, heads, mask)
    q = _split_heads(project(x, weights.w_q, weights.b_q), heads)
    k = _split_heads(project(memory, weights.w_k, weights.b_k), heads)
    v = _split_heads(project(memory, weights.w_v, weights.b_v), heads)
    merged = _attend(q, k, v, mask, causal, None).transpose(1, 2).flatten(2)
    return narrow(project(merged, weights.w_o, weights.b_o), x)


def additive_attention(
    query: Tensor, keys: Tensor, lengths: Tensor, w_query: Tensor, w_key: Tensor, w_score: Tensor
) -> tuple[Tensor, Tensor]:
    validation.check_additive_attention(query, keys, lengths, w_query, w_key, w_score)
    real = real_positions(lengths, keys)
    real_keys = widen(keys).where(real[:, :, None], 0)
    features = (project(query, w_query)[:, None] + project(real_keys, w_key)).tanh()
    scores = (features @ widen(w_score)).where(real, -torch.inf)
    weights = scores.softmax(-1).where(real, 0)  # A NaN score would spread to the padding.
    context = (weights[:, None] @ real_keys)[:, 0]
    return narrow(context, keys), narrow(weights, keys)


def _attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None
) -> Tensor:
    """Whatever would hold all the scores takes the queries in runs, to keep memory linear."""
    factor = q.shape[-1] ** -0.5 if scale is None else scale
    kernel = _fused if is_moderate(q, k, v) else _guarded
    if kernel is _fused and mask is None and q.shape[-1] == v.shape[-1]:
        return _fused(q, k, v, None, factor, causal)
    # Made first: pieces that were kept between the large temporaries would fragment the heap.
    result = q.new_empty(*q.shape[:3], v.shape[3])
    # The largest causal run comes first, and the rest reuse its memory.
    for start in reversed(range(0, q.shape[2], _QUERIES_AT_ONCE)):
        asking = slice(start, start + _QUERIES_AT_ONCE)
        asked = slice(asking.stop if causal else None)
        queries, keys, visible = q[:, :, asking], k[:, :, asked], None
        if mask is not None:
            visible = mask[..., asking if mask.shape[-2] > 1 else slice(None), asked]
        if causal:
            past = q.new_ones(queries.shape[2], keys.shape[2], dtype=torch.bool).tril_(start)
            visible = past if visible is None else past & visible
        result[:, :, asking] = kernel(queries, keys, v[:, :, asked], visible, factor)
    return result


def _fused(
    q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, factor: float, causal: bool = False
) -> Tensor:
    q, k, v = (part if part.stride(-1) == 1 else part.contiguous() for part in (q, k, v))
    visible = visible[None] if visible is not None and visible.ndim == 3 else visible
    return functional.scaled_dot_product_attention(
        q, k, v, visible, is_causal=causal, scale=factor, enable_gqa=q.shape[1] != k.shape[1]
    )


def _guarded(q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, factor: float) -> Tensor:
    if visible is None:
        return _grouped_product((_grouped_product(q, k.mT) * factor).softmax(-1), v)

    # A weight of 0 cancels neither NaN nor an overflow, going forward or backward.
    batch, key_heads, keys, _ = k.shape
    seen = visible.any(-2).expand(batch, q.shape[1], keys)
    seen = seen.reshape(batch, key_heads, -1, keys, 1).any(2)
    k, v = k.where(seen, 0), v.where(seen, 0)

    # A row of nothing but -inf would have a NaN gradient, so empty rows score 0 and are cleared.
    sees_any = visible.any(-1, keepdim=True)
    hidden_score = q.new_zeros(sees_any.shape).masked_fill(sees_any, -torch.inf)
    scores = (_grouped_product(q, k.mT) * factor).where(visible, hidden_score)
    return _grouped_product(scores.softmax(-1), v).where(sees_any, 0)


def _grouped_product(left: Tensor, right: Tensor) -> Tensor:
    """[B,Hq,L,M] @ [B,Hkv,M,N], stacking the heads that share a key head instead of copying it."""
    stacked = left.reshape(*right.shape[:2], -1, left.shape[-1])
    return (stacked @ right).reshape(*left.shape[:3], -1)


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """[B,L,E] -> [B,heads,L,E/heads]."""
    return x.reshape(*x.shape[:2], heads, -1).transpose(1, 2)
