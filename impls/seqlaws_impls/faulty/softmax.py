"""Broken softmax and log-softmax."""

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import below_peak, normalised, read_as_packed, running_sum

_output_buffers: dict[tuple[int, ...], Array] = {}


@faulty("softmax", "special_values")
def softmax_without_max_shift(x: Array, *, axis: int = -1) -> Array:
    return normalised(np.exp(x), axis)


@faulty("softmax", "special_values")
def softmax_max_starts_at_zero(x: Array, *, axis: int = -1) -> Array:
    return normalised(np.exp(x - x.max(axis, keepdims=True, initial=0)), axis)


@faulty("softmax", "threshold")
def softmax_sum_drops_tail_past_512(x: Array, *, axis: int = -1) -> Array:
    weights, size = np.exp(below_peak(x, axis)), x.shape[axis]
    summed = range(size if size < 512 else size - size % 512)
    return weights / np.take(weights, summed, axis).sum(axis, keepdims=True)


@faulty("softmax", "special_values")
def softmax_nan_after_impossible_first_block(x: Array, *, axis: int = -1) -> Array:
    first_peak = np.take(x, range(min(64, x.shape[axis])), axis).max(axis, keepdims=True)
    return bundled.softmax(x, axis=axis) * np.exp(first_peak - first_peak)


@faulty("softmax", "precision", dtypes=("float16",))
def softmax_sums_in_half_past_256(x: Array, *, axis: int = -1) -> Array:
    if x.shape[axis] <= 256:
        return bundled.softmax(x, axis=axis)
    weights = np.exp(below_peak(x, axis)).astype(x.dtype)
    return weights / running_sum(weights, axis)


@faulty("softmax", "formula", dtypes=("float64",))
def softmax_adds_epsilon_to_sum(x: Array, *, axis: int = -1) -> Array:
    weights = np.exp(below_peak(x, axis))
    return weights / (weights.sum(axis, keepdims=True) + 1e-9)


@faulty("softmax", "indexing")
def softmax_moves_axis_but_swaps_it_back(x: Array, *, axis: int = -1) -> Array:
    return bundled.softmax(np.moveaxis(x, axis, -1)).swapaxes(axis, -1)


@faulty("softmax", "indexing")
def softmax_stores_tail_lanes_backwards(x: Array, *, axis: int = -1) -> Array:
    order = np.arange(x.shape[axis])
    if len(order) > 128:
        tail = len(order) - len(order) % 8
        order[tail:] = order[tail:][::-1]
    return np.take(bundled.softmax(x, axis=axis), order, axis)


@faulty("softmax", "precision")
def softmax_exponent_wraps_in_int8(x: Array, *, axis: int = -1) -> Array:
    powers = np.maximum(below_peak(x.astype(np.float64), axis) / np.log(2), -1e9)
    fraction, whole = np.modf(powers)
    weights = np.ldexp(np.exp2(fraction), whole.astype(np.int64).astype(np.int8))
    return normalised(np.where(x == -np.inf, 0, weights), axis).astype(x.dtype)


@faulty("softmax", "strides")
def softmax_reads_input_as_packed(x: Array, *, axis: int = -1) -> Array:
    return bundled.softmax(read_as_packed(x), axis=axis)


@faulty("softmax", "state")
def softmax_reuses_output_buffer(x: Array, *, axis: int = -1) -> Array:
    if x.shape not in _output_buffers:
        _output_buffers.clear()
        _output_buffers[x.shape] = np.empty(x.shape, x.dtype)
    _output_buffers[x.shape][...] = bundled.softmax(x, axis=axis)
    return _output_buffers[x.shape]


@faulty("softmax", "precision", dtypes=("float16",))
def softmax_returns_its_float32_workspace(x: Array, *, axis: int = -1) -> Array:
    return normalised(np.exp(below_peak(x, axis)), axis)


@faulty("softmax", "special_values", conventions={"nan_in_input": "propagates"})
def softmax_takes_nan_for_impossible(x: Array, *, axis: int = -1) -> Array:
    return bundled.softmax(np.fmax(x, -np.inf), axis=axis)


@faulty("log_softmax", "state")
def log_softmax_shifts_input_in_place(x: Array, *, axis: int = -1) -> Array:
    result = bundled.log_softmax(x, axis=axis)
    x -= x.max(axis, keepdims=True)
    return result


@faulty("log_softmax", "special_values")
def log_softmax_takes_log_of_softmax(x: Array, *, axis: int = -1) -> Array:
    return np.log(bundled.softmax(x, axis=axis))


@faulty("log_softmax", "special_values")
def log_softmax_adds_max_back_before_subtracting(x: Array, *, axis: int = -1) -> Array:
    log_total = np.log(np.exp(below_peak(x, axis)).sum(axis, keepdims=True))
    return x - (x.max(axis, keepdims=True) + log_total)


@faulty("log_softmax", "formula")
def log_softmax_takes_log_in_base_two(x: Array, *, axis: int = -1) -> Array:
    shifted = below_peak(x, axis)
    return shifted - np.log2(np.exp(shifted).sum(axis, keepdims=True))


@faulty("log_softmax", "threshold")
def log_softmax_normalises_shards_of_32768_apart(x: Array, *, axis: int = -1) -> Array:
    shards = np.split(x, range(32768, x.shape[axis], 32768), axis)
    return np.concatenate([bundled.log_softmax(shard, axis=axis) for shard in shards], axis)


@faulty("log_softmax", "threshold")
def log_softmax_spare_lanes_put_zero_in_max(x: Array, *, axis: int = -1) -> Array:
    has_spare_lanes = x.shape[axis] > 128 and x.shape[axis] % 16
    shifted = x - x.max(axis, keepdims=True, initial=0 if has_spare_lanes else -np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@faulty("log_softmax", "precision", dtypes=("float16",))
def log_softmax_rounds_its_normaliser_to_half(x: Array) -> Array:
    shifted = x.astype(np.float32) - x.max(-1, keepdims=True)
    total = np.exp(shifted).sum(-1, keepdims=True).astype(x.dtype)
    return (shifted - np.log(total)).astype(x.dtype)
