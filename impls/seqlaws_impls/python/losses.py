"""The log-probability of padded target sequences, and the loss made from it."""

from seqlaws_impls import validation

from .lists import Matrix, Vector
from .softmaxes import vector_log_softmax


def sequence_log_prob(logits: list[Matrix], targets: list[list[int]], lengths: list[int]) -> Vector:
    validation.check_scored_targets(logits, targets, lengths)
    return [-sum(row) for row in _real_losses(logits, targets, lengths, 0.0)]


def cross_entropy(
    logits: list[Matrix],
    targets: list[list[int]],
    lengths: list[int],
    *,
    reduction: str = "token_mean",
    label_smoothing: float = 0.0,
) -> float | Matrix:
    validation.check_scored_targets(logits, targets, lengths)
    validation.check_loss_options(reduction, label_smoothing)
    losses = _real_losses(logits, targets, lengths, label_smoothing)
    if reduction == "none":
        return [row + [0.0] * (len(targets[0]) - len(row)) for row in losses]
    divisors = {"token_mean": sum(lengths), "sequence_mean": len(lengths), "sum": 1}
    return sum(map(sum, losses)) / divisors[reduction]


def _real_losses(
    logits: list[Matrix], targets: list[list[int]], lengths: list[int], smoothing: float
) -> Matrix:
    """Each row's losses, stopping at its length."""
    return [
        [_token_loss(steps[t], tokens[t], smoothing) for t in range(length)]
        for steps, tokens, length in zip(logits, targets, lengths, strict=True)
    ]


def _token_loss(logits: Vector, target: int, smoothing: float) -> float:
    log_probs = vector_log_softmax(logits)
    if not smoothing:  # An impossible class must not count then, and 0 * -inf is NaN.
        return -log_probs[target]
    return -(1 - smoothing) * log_probs[target] - smoothing * (sum(log_probs) / len(log_probs))
