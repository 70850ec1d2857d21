"""Right attention of all three kinds."""

from functools import partial, reduce
from typing import Any

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.arrays import real_positions, widened
from seqlaws_impls.parts.attention import (
    attend,
    hidden,
    in_heads,
    merged,
    online,
    partials,
    textbook,
    visible_keys,
)


@unusual("attention", dtypes=("float16", "float32"))
def attention_by_online_softmax(*arguments: Any, **options: Any) -> Array:
    return attend(online(32), *arguments, **options)


@unusual(
    "attention", conventions={"causal_alignment": "bottom_right", "empty_attention_row": "nan"}
)
def attention_over_split_keys_aligned_for_a_cache(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        splits = partials(scores, visible, values, -(-k.shape[2] // 3))
        return reduce(merged, reversed(splits)).result()

    mask = visible_keys(q, k, options["mask"], options["causal"], k.shape[2] - q.shape[2])
    return attend(kernel, q, k, v, mask=mask, scale=options["scale"], empty=np.nan)


@unusual("attention", dtypes=("float16", "bfloat16"))
def attention_with_scores_and_weights_in_half(q: Array, *arguments: Any, **options: Any) -> Array:
    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        weights = bundled.softmax(hidden(scores, visible).astype(q.dtype))
        return widened(weights) @ values

    return attend(kernel, q, *arguments, **options)


@unusual(
    "attention", conventions={"mask_polarity": "true_blocks", "empty_attention_row": "uniform"}
)
def attention_with_a_blocking_mask(
    q: Array, k: Array, v: Array, *, mask: Array | None = None, causal: bool = False
) -> Array:
    means = np.repeat(v.sum(2, keepdims=True) / max(v.shape[2], 1), q.shape[1] // v.shape[1], 1)
    shown = None if mask is None else ~mask
    return attend(textbook, q, k, v, mask=shown, causal=causal, empty=means)


@unusual("attention", dtypes=("float64",), conventions={"nan_in_padding": "harmless"})
def attention_that_clears_unseen_values(*arguments: Any, **options: Any) -> Array:
    def kernel(scores: Array, visible: Array, values: Array) -> Array:
        return textbook(scores, visible, np.where(visible.any(2)[..., None], values, 0))

    return attend(kernel, *arguments, **options)


@unusual(
    "multi_head_attention",
    dtypes=("bfloat16", "float32"),
    conventions={"empty_attention_row": "unspecified"},
)
def multi_head_rounding_each_projection(*arguments: Any, **options: Any) -> Array:
    return in_heads(partial(attend, online(128), empty=7.0), *arguments, **options)


@unusual("additive_attention", dtypes=("bfloat16", "float32"))
def additive_rounding_every_stage(
    query: Array, keys: Array, lengths: Array, w_query: Array, w_key: Array, w_score: Array
) -> tuple[Array, Array]:
    def product(left: Array, right: Array) -> Array:
        return (widened(left) @ widened(right)).astype(keys.dtype)

    real = real_positions(lengths, keys)
    features = np.tanh(product(query, w_query.T)[:, None] + product(keys, w_key.T))
    weights = bundled.softmax(hidden(product(features, w_score), real).astype(keys.dtype))
    return product(weights[:, None], keys)[:, 0], weights
