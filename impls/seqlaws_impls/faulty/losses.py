"""Broken sequence log-probabilities and cross-entropies."""

from typing import Any

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import (
    at_targets,
    real_positions,
    reduced_loss,
    running_sum,
    tiles,
    widened,
)


def _terms(logits: Array, targets: Array, lengths: Array) -> Array:
    """The targets' log-probabilities [B,T] in at least float32, and 0 at padding."""
    return -bundled.cross_entropy(widened(logits), targets, lengths, reduction="none")


@faulty("sequence_log_prob", "special_values")
def log_prob_multiplies_probabilities(logits: Array, targets: Array, lengths: Array) -> Array:
    probs = np.exp(_terms(logits.astype(np.float64), targets, lengths))
    return np.log(probs.prod(1)).astype(logits.dtype)


@faulty("sequence_log_prob", "padding")
def log_prob_counts_first_pad(logits: Array, targets: Array, lengths: Array) -> Array:
    has_padding = ~real_positions(lengths, targets)[:, -1]
    return bundled.sequence_log_prob(logits, targets, lengths + has_padding)


@faulty("sequence_log_prob", "padding", conventions={"nan_in_padding": "harmless"})
def log_prob_masks_nan_by_multiplying(logits: Array, targets: Array, lengths: Array) -> Array:
    real = real_positions(lengths, targets)
    return (at_targets(bundled.log_softmax(logits), targets) * real).sum(1)


@faulty("sequence_log_prob", "precision")
def log_prob_keeps_targets_in_int16(logits: Array, targets: Array, lengths: Array) -> Array:
    wrapped = targets.astype(np.int16).astype(np.int64) % logits.shape[2]
    return bundled.sequence_log_prob(logits, wrapped, lengths)


@faulty("sequence_log_prob", "precision")
def log_prob_keeps_lengths_in_uint8(logits: Array, targets: Array, lengths: Array) -> Array:
    counted = np.arange(targets.shape[1]) < lengths.astype(np.uint8)[:, None]
    return (np.where(counted, _terms(logits, targets, lengths), 0)).sum(1)


@faulty("sequence_log_prob", "precision", dtypes=("bfloat16",))
def log_prob_sums_in_bfloat16(logits: Array, targets: Array, lengths: Array) -> Array:
    return running_sum(_terms(logits, targets, lengths).astype(logits.dtype))[:, 0]


@faulty("sequence_log_prob", "padding")
def log_prob_takes_token_zero_for_padding(logits: Array, targets: Array, lengths: Array) -> Array:
    return np.where(targets == 0, 0, _terms(logits, targets, lengths)).sum(1)


@faulty("sequence_log_prob", "special_values")
def log_prob_accepts_length_zero(logits: Array, targets: Array, lengths: Array) -> Array:
    empty = lengths == 0
    return np.where(empty, 0, bundled.sequence_log_prob(logits, targets, lengths + empty))


@faulty("cross_entropy", "padding")
def loss_divides_by_padded_length(
    logits: Array, targets: Array, lengths: Array, **options: Any
) -> Array:
    if options["reduction"] != "token_mean":
        return bundled.cross_entropy(logits, targets, lengths, **options)
    options["reduction"] = "none"
    return bundled.cross_entropy(logits, targets, lengths, **options).mean()


@faulty("cross_entropy", "padding")
def loss_clamps_lengths_above_time(
    logits: Array, targets: Array, lengths: Array, **options: Any
) -> Array:
    return bundled.cross_entropy(logits, targets, np.minimum(lengths, targets.shape[1]), **options)


@faulty("cross_entropy", "threshold")
def loss_averages_means_of_64_row_chunks(
    logits: Array, targets: Array, lengths: Array, **options: Any
) -> Array:
    if options["reduction"] != "token_mean":
        return bundled.cross_entropy(logits, targets, lengths, **options)
    means = [
        bundled.cross_entropy(logits[rows], targets[rows], lengths[rows], **options)
        for rows in tiles(len(lengths), 64)
    ]
    return np.mean(means)


@faulty("cross_entropy", "special_values")
def loss_multiplies_one_hot_by_impossible_tokens(
    logits: Array, targets: Array, lengths: Array, *, reduction: str = "token_mean"
) -> Array:
    one_hot = targets[..., None] == np.arange(logits.shape[2])
    losses = -(one_hot * bundled.log_softmax(logits)).sum(-1)
    return reduced_loss(losses, real_positions(lengths, targets), reduction)


@faulty("cross_entropy", "special_values")
def loss_caps_each_token_at_100(
    logits: Array, targets: Array, lengths: Array, *, reduction: str = "token_mean"
) -> Array:
    losses = np.minimum(-_terms(logits, targets, lengths), 100)
    return reduced_loss(losses, real_positions(lengths, targets), reduction)


@faulty("cross_entropy", "formula", conventions={"smoothing_classes": "others"})
def loss_smooths_over_all_despite_declaration(*arguments: Any, **options: Any) -> Array:
    return bundled.cross_entropy(*arguments, **options)


@faulty("cross_entropy", "threshold")
def loss_forgets_smoothing_past_1024_classes(
    logits: Array, targets: Array, lengths: Array, **options: Any
) -> Array:
    if logits.shape[2] > 1024:
        options["label_smoothing"] = 0.0
    return bundled.cross_entropy(logits, targets, lengths, **options)


@faulty("cross_entropy", "indexing")
def loss_shifts_targets_again(
    logits: Array, targets: Array, lengths: Array, **options: Any
) -> Array:
    following = np.minimum(np.arange(targets.shape[1]) + 1, lengths[:, None] - 1)
    shifted = np.take_along_axis(targets, following, 1)
    return bundled.cross_entropy(logits, shifted, lengths, **options)
