"""The log-probability of padded target sequences, and the loss made from it."""

from torch import Tensor

from seqlaws_impls import validation

from .tensors import narrow, real_positions, widen, widest


def sequence_log_prob(logits: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    validation.check_scored_targets(logits, targets, lengths)
    return narrow(-_token_losses(logits, targets, lengths, 0.0).sum(1), logits)


def cross_entropy(
    logits: Tensor,
    targets: Tensor,
    lengths: Tensor,
    *,
    reduction: str = "token_mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    validation.check_scored_targets(logits, targets, lengths)
    validation.check_loss_options(reduction, label_smoothing)
    losses = _token_losses(logits, targets, lengths, label_smoothing)
    if reduction == "none":
        return narrow(losses, logits)
    divisors = {"token_mean": sum(lengths.tolist()), "sequence_mean": len(lengths), "sum": 1}
    return narrow(losses.sum() / divisors[reduction], logits)


def _token_losses(logits: Tensor, targets: Tensor, lengths: Tensor, smoothing: float) -> Tensor:
    """[B,T], 0 at padding, whose logits are never read and so get no gradient."""
    real = real_positions(lengths, logits)
    rows = real.flatten().nonzero()[:, 0]  # index_select copies whole rows, and a mask each element
    log_probs = widen(logits.flatten(0, 1).index_select(0, rows)).log_softmax(-1)
    expected = widest(log_probs.gather(-1, targets.take(rows).long()[:, None])[:, 0])
    if smoothing:  # Without smoothing an impossible class must not count, and 0 * -inf is NaN.
        expected = (1 - smoothing) * expected + smoothing * widest(log_probs.mean(-1))
    return expected.new_zeros(real.shape).index_put((real,), -expected)
