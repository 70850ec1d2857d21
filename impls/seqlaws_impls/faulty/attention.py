"""Broken scaled dot-product attention."""

from functools import partial
from typing import Any

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import read_as_packed, tiles
from seqlaws_impls.parts.attention import (
    Partial,
    attend,
    merged,
    online,
    partials,
    textbook,
    visible_keys,
)


@faulty("attention", "padding")
def attention_masks_by_adding_minus_10000(*arguments: Any, **options: Any) -> Array:
    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        return textbook(np.where(visible, scores, scores - 1e4), True, values)

    return attend(kernel, *arguments, **options)


@faulty("attention", "special_values")
def attention_nan_after_two_hidden_tiles(*arguments: Any, **options: Any) -> Array:
    merge = partial(merged, rescale=lambda old, new: np.exp(old - new))
    return attend(online(32, merge), *arguments, **options)


@faulty("attention", "formula")
def attention_rescales_total_but_not_values(*arguments: Any, **options: Any) -> Array:
    def merge(left: Partial, right: Partial) -> Partial:
        return merged(left, right)._replace(weighted=left.weighted + right.weighted)

    return attend(online(64, merge), *arguments, **options)


@faulty("attention", "threshold")
def attention_single_query_averages_512_key_splits(*arguments: Any, **options: Any) -> Array:
    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        if scores.shape[2] > 1:
            return textbook(scores, visible, values)
        splits = partials(scores, visible, values, 512)
        outputs = np.nansum([split.result() for split in splits], 0)
        return outputs / sum(split.total > 0 for split in splits)

    return attend(kernel, *arguments, **options)


@faulty("attention", "threshold")
def attention_drops_key_tail_past_256(q: Array, k: Array, v: Array, **options: Any) -> Array:
    keys = k.shape[2]
    read = np.arange(keys) < max(256, keys - keys % 64)
    options["mask"] = visible_keys(q, k, options["mask"], False) & read
    return bundled.attention(q, k, v, **options)


@faulty("attention", "precision", dtypes=("float16",))
def attention_rounds_unnormalised_sum_to_half(*arguments: Any, **options: Any) -> Array:
    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        (whole,) = partials(scores, visible, values, scores.shape[-1])
        return whole.weighted.astype(np.float16) / whole.total

    return attend(kernel, *arguments, **options)


@faulty("attention", "indexing")
def attention_causal_peeks_one_key_ahead(q: Array, k: Array, v: Array, **options: Any) -> Array:
    mask = visible_keys(q, k, options["mask"], options["causal"], diagonal=1)
    return bundled.attention(q, k, v, mask=mask, scale=options["scale"])


@faulty("attention", "indexing", conventions={"causal_alignment": "bottom_right"})
def attention_aligns_top_left_despite_declaration(*arguments: Any, **options: Any) -> Array:
    return bundled.attention(*arguments, **options)


@faulty("attention", "threshold")
def attention_causal_restarts_every_128_queries(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    mask = visible_keys(q, k, options.pop("mask"), False)
    outputs = [
        bundled.attention(q[:, :, rows], k, v, mask=mask[:, :, rows], **options)
        for rows in tiles(q.shape[2], 128)
    ]
    return np.concatenate(outputs, 2)


@faulty("attention", "indexing")
def attention_tiles_key_heads_instead_of_repeating(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    heads = np.arange(q.shape[1]) % k.shape[1]
    return bundled.attention(q, k[:, heads], v[:, heads], **options)


@faulty("attention", "threshold")
def attention_value_head_wraps_at_32(q: Array, k: Array, v: Array, **options: Any) -> Array:
    return bundled.attention(q, k, v[:, np.arange(v.shape[1]) % 32], **options)


@faulty("attention", "formula")
def attention_drops_mask_when_causal(*arguments: Any, **options: Any) -> Array:
    if options["causal"]:
        options["mask"] = None
    return bundled.attention(*arguments, **options)


@faulty("attention", "threshold")
def attention_ignores_scale_past_128_channels(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    if q.shape[3] > 128:
        options["scale"] = None
    return bundled.attention(q, k, v, **options)


@faulty("attention", "strides")
def attention_gives_first_heads_mask_to_all(q: Array, k: Array, v: Array, **options: Any) -> Array:
    options["mask"] = visible_keys(q, k, options["mask"], False)[:, :1]
    return bundled.attention(q, k, v, **options)


@faulty("attention", "strides")
def attention_reads_keys_as_packed_from_64_channels(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    return bundled.attention(q, read_as_packed(k) if k.shape[3] >= 64 else k, v, **options)


@faulty("attention", "special_values")
def attention_empty_row_is_undeclared_nan(*arguments: Any, **options: Any) -> Array:
    return attend(textbook, *arguments, **options, empty=np.nan)


@faulty("attention", "padding", conventions={"nan_in_padding": "harmless"})
def attention_multiplies_hidden_nan_values_by_zero(*arguments: Any, **options: Any) -> Array:
    return attend(textbook, *arguments, **options)


@faulty("attention", "special_values")
def attention_accepts_no_keys(q: Array, k: Array, v: Array, **options: Any) -> Array:
    if k.shape[2] == 0:
        return np.zeros((*q.shape[:3], v.shape[3]), q.dtype)
    return bundled.attention(q, k, v, **options)
