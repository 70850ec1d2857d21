"""Broken additive and multi-head attention."""

from functools import partial
from typing import Any

import numpy as np

from seqlaws.protocol import Array, MultiHeadWeights
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import normalised, real_positions
from seqlaws_impls.parts.attention import additive_scores, in_heads, visible_keys, with_context


@faulty("additive_attention", "padding")
def additive_softmax_includes_padding(
    query: Array, keys: Array, lengths: Array, *weights: Array, **_: Any
) -> tuple[Array, Array]:
    real = real_positions(lengths, keys)
    return with_context(bundled.softmax(additive_scores(query, keys, *weights)) * real, keys)


@faulty("additive_attention", "padding")
def additive_max_includes_padding(
    query: Array, keys: Array, lengths: Array, *weights: Array, **_: Any
) -> tuple[Array, Array]:
    real = real_positions(lengths, keys)
    probs = bundled.softmax(additive_scores(query, keys, *weights))
    return with_context(normalised(probs * real), keys)


@faulty("additive_attention", "special_values")
def additive_without_max_shift(
    query: Array, keys: Array, lengths: Array, *weights: Array, **_: Any
) -> tuple[Array, Array]:
    unnormalised = np.exp(additive_scores(query, keys, *weights))
    real = real_positions(lengths, keys)
    return with_context(normalised(np.where(real, unnormalised, 0)), keys)


@faulty("additive_attention", "threshold")
def additive_context_stops_at_512_channels(*arguments: Any, **_: Any) -> tuple[Array, Array]:
    context, weights = bundled.additive_attention(*arguments)
    context[:, 512:] = 0
    return context, weights


@faulty("multi_head_attention", "indexing")
def multi_head_interleaves_channels(
    x: Array, memory: Array, weights: MultiHeadWeights, heads: int, **options: Any
) -> Array:
    order = np.arange(x.shape[2]).reshape(-1, heads).T.ravel()
    dealt = MultiHeadWeights(*(part[order] for part in weights))
    dealt = dealt._replace(w_o=weights.w_o[:, order], b_o=weights.b_o)
    return bundled.multi_head_attention(x, memory, dealt, heads, **options)


@faulty("multi_head_attention", "formula")
def multi_head_scales_by_model_width(x: Array, *arguments: Any, **options: Any) -> Array:
    attention = partial(bundled.attention, scale=x.shape[2] ** -0.5)
    return in_heads(attention, x, *arguments, **options)


@faulty("multi_head_attention", "special_values")
def multi_head_zeroes_empty_row_after_projection(
    x: Array, memory: Array, *arguments: Any, **options: Any
) -> Array:
    outputs = bundled.multi_head_attention(x, memory, *arguments, **options)
    return outputs * visible_keys(x, memory, **options).any((1, 3))[..., None]


@faulty("multi_head_attention", "formula")
def multi_head_takes_equal_shapes_for_self_attention(
    x: Array, memory: Array, *arguments: Any, **options: Any
) -> Array:
    source = x if x.shape == memory.shape else memory
    return bundled.multi_head_attention(x, source, *arguments, **options)


@faulty("multi_head_attention", "threshold")
def multi_head_repeats_first_32_masks(
    x: Array, memory: Array, *arguments: Any, **options: Any
) -> Array:
    mask = visible_keys(x, memory, options["mask"], False)
    options["mask"] = mask[np.arange(len(mask)) % 32]
    return bundled.multi_head_attention(x, memory, *arguments, **options)
