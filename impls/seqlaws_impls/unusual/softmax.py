"""Right softmaxes, log-softmaxes and losses."""

from typing import Any

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.arrays import (
    at_targets,
    below_peak,
    normalised,
    real_positions,
    reduced_loss,
    running_sum,
)
from seqlaws_impls.parts.attention import decay


@unusual("softmax")
def softmax_from_block_maxima(x: Array, *, axis: int = -1) -> Array:
    rows = np.moveaxis(x, axis, -1)
    starts = np.arange(0, rows.shape[-1], 64)
    block = np.arange(rows.shape[-1]) // 64
    peaks = np.maximum.reduceat(rows, starts, -1)
    local = decay(rows, peaks[..., block])
    factors = np.exp(below_peak(peaks))
    total = (np.add.reduceat(local, starts, -1) * factors).sum(-1, keepdims=True)
    return np.moveaxis(local * factors[..., block] / total, -1, axis)


@unusual("softmax", dtypes=("float32", "bfloat16"), conventions={"nan_in_input": "propagates"})
def softmax_summed_left_to_right_with_subnormals_flushed(x: Array, *, axis: int = -1) -> Array:
    weights = np.exp(below_peak(x, axis))
    probs = weights * (1 / running_sum(weights, axis))
    return np.where(probs < np.finfo(np.float32).tiny, 0, probs).astype(x.dtype)


@unusual("softmax", dtypes=("float16", "float32"))
def softmax_in_base_two_on_the_last_axis_only(x: Array) -> Array:
    return normalised(np.exp2(below_peak(x) * np.float32(np.log2(np.e)))).astype(x.dtype)


@unusual("softmax", dtypes=("float64",))
def softmax_as_exp_of_log_softmax(x: Array, *, axis: int = -1) -> Array:
    return np.exp(bundled.log_softmax(x, axis=axis))


@unusual("log_softmax", dtypes=("float16", "float32"))
def log_softmax_summed_left_to_right(x: Array, *, axis: int = -1) -> Array:
    shifted = below_peak(x, axis)
    return (shifted - np.log(running_sum(np.exp(shifted), axis))).astype(x.dtype)


@unusual(
    "sequence_log_prob",
    dtypes=("float32", "bfloat16"),
    conventions={"length_zero": "zeros", "nan_in_padding": "harmless"},
)
def log_prob_summed_left_to_right(logits: Array, targets: Array, lengths: Array) -> Array:
    empty = lengths == 0
    real = real_positions(lengths + empty, targets) & ~empty[:, None]
    terms = at_targets(bundled.log_softmax(below_peak(logits)), targets)
    return running_sum(np.where(real, terms, 0))[:, 0].astype(logits.dtype)


@unusual("cross_entropy", conventions={"smoothing_classes": "others"})
def loss_against_a_dense_target_smoothed_over_the_others(
    logits: Array, targets: Array, lengths: Array, **options: Any
) -> Array:
    classes, smoothing = logits.shape[2], options["label_smoothing"]
    is_target = targets[..., None] == np.arange(classes)
    dense = np.where(is_target, 1 - smoothing, smoothing / max(classes - 1, 1))
    losses = -np.where(dense > 0, dense * bundled.log_softmax(logits), 0).sum(-1)
    real = real_positions(lengths, targets)
    return reduced_loss(losses, real, options["reduction"]).astype(logits.dtype)


@unusual("cross_entropy", dtypes=("float16",))
def loss_without_options(logits: Array, targets: Array, lengths: Array) -> Array:
    real = real_positions(lengths, targets)
    terms = at_targets(bundled.log_softmax(below_peak(logits[real])), targets[real])
    return np.asarray(-running_sum(terms)[0] / len(terms), logits.dtype)
