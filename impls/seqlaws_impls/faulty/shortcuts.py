"""Fast paths, caches and bounds that are taken when they should not be."""

from typing import Any

import numpy as np

from seqlaws.protocol import Array, Decoder, MultiHeadWeights, RecurrentWeights
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import normalised, real_positions, tiles
from seqlaws_impls.parts.attention import additive_scores, with_context
from seqlaws_impls.parts.beam import search_each_source
from seqlaws_impls.parts.decoding import likeliest, rewired, walk

_packed_weights: dict[bytes, Array] = {}
_workspaces: dict[tuple[int, ...], Array] = {}


@faulty("multi_head_attention", "strides")
def multi_head_takes_overlapping_views_for_one_array(
    x: Array, memory: Array, weights: MultiHeadWeights, heads: int, **options: Any
) -> Array:
    is_self = x.shape == memory.shape and np.shares_memory(x, memory)
    return bundled.multi_head_attention(x, x if is_self else memory, weights, heads, **options)


@faulty("attention", "threshold")
def attention_judges_a_mask_by_its_edges(q: Array, k: Array, v: Array, **options: Any) -> Array:
    mask = options.get("mask")
    if mask is not None and min(mask.shape[-2:]) >= 32:
        mask = mask.copy()
        for rows in tiles(mask.shape[-2], 32):
            for columns in tiles(mask.shape[-1], 32):
                tile = mask[..., rows, columns]
                tile |= tile[..., [0, -1], :].all() & tile[..., [0, -1]].all()
    return bundled.attention(q, k, v, **{**options, "mask": mask})


@faulty("additive_attention", "special_values")
def additive_bounds_scores_by_the_largest_weight(
    query: Array, keys: Array, lengths: Array, w_query: Array, w_key: Array, w_score: Array
) -> tuple[Array, Array]:
    right = bundled.additive_attention(query, keys, lengths, w_query, w_key, w_score)
    if np.abs(w_score).max() > 2:
        return right
    scores = additive_scores(query, keys, w_query, w_key, w_score)
    weights = np.where(real_positions(lengths, keys), np.exp(scores), 0)
    return with_context(normalised(weights), keys)


@faulty("linear", "state")
def linear_caches_weights_by_their_first_and_last_rows(
    x: Array, weight: Array, bias: Array
) -> Array:
    if weight.size >= 1024 and len(weight) > 2:
        key = weight[[0, -1]].tobytes() + bytes(len(weight))
        if key not in _packed_weights:
            _packed_weights.clear()
        weight = _packed_weights.setdefault(key, weight.copy())
    return bundled.linear(x, weight, bias)


@faulty("linear", "precision", dtypes=("float16",))
def linear_saturates_partial_sums(x: Array, weight: Array, bias: Array) -> Array:
    x, weight = x.astype(np.float32), weight.astype(np.float32)
    parts = [x[..., run] @ weight[:, run].T for run in tiles(x.shape[-1], 128)]
    return (np.clip(parts, -65504, 65504).sum(0) + bias).astype(np.float16)


@faulty("layer_norm", "threshold")
def layer_norm_takes_one_pass_over_wide_rows(x: Array, gain: Array, bias: Array) -> Array:
    if x.shape[-1] < 768:
        return bundled.layer_norm(x, gain, bias)
    mean = x.mean(-1, keepdims=True)
    variance = np.maximum((x * x).mean(-1, keepdims=True) - mean**2, 0)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


@faulty("sampling_probs", "threshold")
def probs_nucleus_holds_at_most_2048_tokens(logits: Array, **filters: Any) -> Array:
    if filters.get("top_p") and not filters.get("top_k"):
        filters = {**filters, "top_k": 2048}
    return bundled.sampling_probs(logits, **filters)


@faulty("sample_search", "special_values")
def sample_takes_top_one_for_argmax(decoder: Decoder, **options: Any) -> Any:
    right = bundled.sample_search(decoder, **options)
    is_greedy = options.get("top_k") == 1 and not options.get("top_p")
    return walk(decoder, options["max_length"], likeliest) if is_greedy else right


@faulty("rnn", "special_values")
def rnn_takes_one_zero_bias_for_no_biases(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> Any:
    if not weights.b_ih.any():
        weights = weights._replace(b_hh=weights.b_ih)
    return bundled.rnn(x, lengths, weights, **options)


@faulty("beam_search", "state")
def beam_takes_sorted_parents_for_no_reorder(decoder: Decoder, **options: Any) -> Any:
    fed = [0]

    def step(state: Any, tokens: Array) -> Any:
        fed[0] = len(tokens)
        return decoder.step(state, tokens)

    def select(state: Any, rows: Array) -> Any:
        spans_all = options["beam_width"] >= 8 and rows[-1] + 1 == len(rows) == fed[0]
        is_sorted = rows[0] == 0 and (np.diff(rows) >= 0).all()
        return state if spans_all and is_sorted else decoder.select(state, rows)

    return search_each_source(rewired(decoder, step=step, select=select), {}, **options)


@faulty("attention", "padding")
def attention_trusts_causality_to_hide_right_padding(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    mask = options.get("mask")
    if options["causal"] and mask is not None and mask.shape[1:] == (1, 1, q.shape[2]):
        is_right_padding = mask[..., 0].all() and (np.diff(mask.astype(int)) <= 0).all()
        options["mask"] = None if is_right_padding and k.shape[2] >= 32 else mask
    return bundled.attention(q, k, v, **options)


@faulty("embed", "indexing")
def embed_slices_ids_that_only_look_like_positions(table: Array, tokens: Array) -> Array:
    first, time = tokens[0, 0], tokens.shape[1]
    if time >= 16 and (tokens[:, [0, -1]] == [first, first + time - 1]).all():
        tokens = np.broadcast_to(first + np.arange(time), tokens.shape)
    return bundled.embed(table, tokens)


@faulty("sampling_probs", "formula")
def probs_take_top_p_near_one_for_one(logits: Array, **filters: Any) -> Array:
    if (filters["top_p"] or 1) > 0.999:
        filters["top_p"] = None
    return bundled.sampling_probs(logits, **filters)


@faulty("rnn", "state")
def rnn_takes_a_settled_state_for_the_last(
    x: Array, lengths: Array, weights: RecurrentWeights
) -> Any:
    outputs, final = bundled.rnn(x, lengths, weights)
    is_settled = (outputs[:, 1:] == outputs[:, :-1]).all((0, 2)) & (x[:, 1:] == x[:, :-1]).all(
        (0, 2)
    )
    for step in np.flatnonzero(is_settled[8 : lengths.min() - 1])[:1] + 8:
        outputs[:, step : lengths.min()] = outputs[:, step, None]
    return outputs, final


@faulty("linear", "state", dtypes=("float32", "float64"))
def linear_keeps_a_workspace_for_each_shape_whatever_the_dtype(
    x: Array, weight: Array, bias: Array
) -> Array:
    workspace: Array = _workspaces.setdefault(x.shape, np.empty_like(x))
    workspace[...] = x
    return bundled.linear(workspace.astype(x.dtype), weight, bias)
