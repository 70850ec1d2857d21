"""The log-probability of padded target sequences, and the loss made from it."""

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, blocks, narrow, quiet, real_positions, widen
from .softmaxes import spend_on_log_total


@quiet
def sequence_log_prob(logits: Array, targets: Array, lengths: Array) -> Array:
    validation.check_scored_targets(logits, targets, lengths)
    return narrow(-_token_losses(logits, targets, lengths, 0.0).sum(1), logits)


@quiet
def cross_entropy(
    logits: Array,
    targets: Array,
    lengths: Array,
    *,
    reduction: str = "token_mean",
    label_smoothing: float = 0.0,
) -> Array:
    validation.check_scored_targets(logits, targets, lengths)
    validation.check_loss_options(reduction, label_smoothing)
    losses = _token_losses(logits, targets, lengths, label_smoothing)
    if reduction == "none":
        return narrow(losses, logits)
    divisors = {"token_mean": np.sum(lengths), "sequence_mean": len(lengths), "sum": 1}
    return narrow(losses.sum() / divisors[reduction], logits)


def _token_losses(logits: Array, targets: Array, lengths: Array, smoothing: float) -> Array:
    """[B,T] in float64, 0 at padding, whose logits are never read."""
    rows, steps = real_positions(lengths, logits.shape[1]).nonzero()
    losses = np.zeros(targets.shape)
    for block in blocks(len(rows), logits.shape[2]):
        real = rows[block], steps[block]
        shifted = widen(logits[real])  # Indexing has made a copy.
        shifted -= shifted.max(1, keepdims=True)
        expected = shifted[np.arange(len(shifted)), targets[real]].astype(np.float64)
        if smoothing:  # Without smoothing an impossible class must not count, and 0 * -inf is NaN.
            expected = (1 - smoothing) * expected + smoothing * shifted.mean(1, dtype=np.float64)
        losses[real] = spend_on_log_total(shifted)[:, 0] - expected
    return losses
