"""Sequence log-probability and cross-entropy."""

import numpy as np

from seqlaws.cases import Case, InvalidCase
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import GRADIENT_SAFETY, SAFETY, Ball, exact, rounded
from seqlaws_properties.padding import real_positions
from seqlaws_properties.softmax.spec import log_softmax, logit_ball, softmax, through_the_top


def real_tokens(case: Case) -> Values:
    return real_positions(case, "targets")


def checked_logits(case: Case, safety: int = SAFETY) -> Ball:
    real = real_tokens(case)
    if not real.any() or not np.isfinite(case["logits"][~real]).all():
        raise InvalidCase("no token is real, or padding is not finite")
    return logit_ball(case["logits"], case, safety)


def target_distribution(case: Case) -> Values:
    """[B,T,V]: the one-hot targets, smoothed."""
    classes, smoothing = case["logits"].shape[-1], case.get("label_smoothing", 0.0)
    is_target = np.arange(classes) == case["targets"][..., None]
    if case.conventions["smoothing_classes"] == "all" or not smoothing:
        return np.where(is_target, 1 - smoothing, 0.0) + smoothing / classes
    if classes == 1:
        raise InvalidCase("there is no other class to smooth toward")
    return np.where(is_target, 1 - smoothing, smoothing / (classes - 1))


def _token_losses(case: Case) -> Ball:
    log_probs = log_softmax(checked_logits(case))
    picked = log_probs.map(lambda x: np.take_along_axis(x, case["targets"][..., None], -1)[..., 0])
    losses = -picked
    if smoothing := case.get("label_smoothing", 0.0):
        losses = (-log_probs.wide() * target_distribution(case)).sum(-1)
        # The target's term may be added with all the others, and taken out again.
        losses.radius += smoothing * picked.radius
        losses = losses.stored(log_probs.rounding).stored()
    return losses.where(real_tokens(case))


def divisor(case: Case) -> float:
    reduction = case.get("reduction", "token_mean")
    return float(
        {"token_mean": case["lengths"].sum(), "sequence_mean": len(case["lengths"])}.get(
            reduction, 1
        )
    )


def reference(case: Case, got: Arrays | None) -> Estimates:
    losses = _token_losses(case)
    if case.op == "sequence_log_prob":
        return {"result": (-losses.sum(-1)).estimate()}
    if case.get("reduction") == "none":
        return {"result": losses.estimate()}
    return {"result": (losses.wide().sum() / divisor(case)).stored(losses.rounding).estimate()}


def gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    probs = softmax(checked_logits(case, GRADIENT_SAFETY))
    above = exact(upstream["result"], probs.rounding)
    per_token = -above[:, None] if case.op == "sequence_log_prob" else above / divisor(case)
    wanted = target_distribution(case)
    below = (probs - rounded(wanted, np.zeros(wanted.shape), probs.rounding)) * per_token[..., None]
    below = through_the_top(case["logits"], below)
    return {"logits": below.where(real_tokens(case)[..., None]).gradient_estimate()}
