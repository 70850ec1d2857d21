"""Softmax and log-softmax, over the last axis."""

import numpy as np

from seqlaws.cases import Case, InvalidCase
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import (
    GRADIENT_SAFETY,
    SAFETY,
    Ball,
    exact,
    few_rows_at_a_time,
    refuse_overflow,
    rounded,
    rounding_for,
)


def logit_ball(values: Values, case: Case, safety: int = SAFETY) -> Ball:
    """Logits, which may hold -inf so long as each row has a finite entry."""
    if not (np.isfinite(values).all() or np.isfinite(values.max(-1)).all()):
        raise InvalidCase("a row of logits has no finite maximum")
    return exact(values, rounding_for(case, safety))


def refuse_wide_rows(logits: Ball) -> None:
    """Each finite logit's distance below its row's top must be in range."""
    least = logits.value.min(-1, where=logits.value > -np.inf, initial=np.inf)
    refuse_overflow(logits.value.max(-1) - least, logits.rounding)


def below_top(scores: Ball) -> tuple[Values, Values, Values]:
    """Each score's distance below its row's top, that distance's error, and the top's own error.

    The distance to -inf is infinite, and exact. Nothing here grows with an offset common to a row
    of exact scores, which is what rules out avoidable cancellation.
    """
    best = (*np.indices(scores.shape[:-1], sparse=True), scores.value.argmax(-1), None)
    top, top_error = scores.value[best], scores.radius[best]
    distance = np.where(top == -np.inf, np.inf, top) - scores.value
    error = rounded(distance, scores.radius + top_error, scores.rounding).radius
    error[best] = 0.0
    return distance, error, top_error


def _error_of_total(scores: Ball) -> float:
    rounding, terms = scores.rounding, scores.shape[-1]
    return float(rounding.of_sum(terms) + terms * rounding.smallest * rounding.store)


@few_rows_at_a_time
def softmax(scores: Ball) -> Ball:
    """The weights of scores that may themselves be uncertain. A row of -inf gives zeros."""
    distance, error, top_error = below_top(scores)
    terms = np.exp(-distance)
    least, most = np.exp(-distance - error), np.exp(np.minimum(error - distance, 300))

    def total(values: Values) -> Values:
        return np.maximum(values.sum(-1, keepdims=True), 1.0)  # the top term is 1, if there is one

    weights, largest_total = terms / total(terms), total(most)
    upper, lower = np.minimum(most / total(least), 1.0), least / largest_total
    # Weights rebuilt from a log-sum-exp share its error, which cannot exceed the other terms.
    shared = np.minimum(top_error, SAFETY * (1 - 1 / largest_total))
    relative = shared + scores.rounding.store + _error_of_total(scores)
    radius = np.maximum(upper - weights, weights - lower) + upper * relative
    return rounded(weights, radius, scores.rounding)


@few_rows_at_a_time
def log_softmax(logits: Ball) -> Ball:
    distance, error, _ = below_top(logits)
    terms = np.exp(-distance)
    total = terms.sum(-1, keepdims=True)
    total_error = (terms * error).sum(-1, keepdims=True) / total + _error_of_total(logits)
    radius = error + total_error + logits.rounding.store
    return rounded(-distance - np.log(total), radius, logits.rounding)


def softmax_backward(weights: Ball, upstream: Ball) -> Ball:
    return weights * (upstream - (weights * upstream).sum(-1, keepdims=True))


def through_the_top(logits: Values, gradient: Ball) -> Ball:
    """A row's maximum may be subtracted undetached. It then gets the row's gradient summed: 0."""
    sizes = np.abs(gradient.value).sum(-1, keepdims=True)
    leftover = gradient.rounding.of_sum(logits.shape[-1]) * sizes
    is_top = logits == logits.max(-1, keepdims=True)
    return Ball(gradient.value, gradient.radius + is_top * leftover, gradient.rounding)


def _rows(case: Case, values: Values) -> Values:
    return values.swapaxes(case.get("axis", -1), -1)


def reference(case: Case, got: Arrays | None) -> Estimates:
    function = softmax if case.op == "softmax" else log_softmax
    result = function(logit_ball(_rows(case, case["x"]), case))
    return {"result": result.map(lambda rows: _rows(case, rows)).estimate()}


def gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    @few_rows_at_a_time
    def back(logits: Ball, above: Ball) -> Ball:
        weights = softmax(logits)
        if case.op == "softmax":
            below = softmax_backward(weights, above)
        else:
            below = above - weights * above.sum(-1, keepdims=True)
        return through_the_top(logits.value, below)

    logits = logit_ball(_rows(case, case["x"]), case, GRADIENT_SAFETY)
    below = back(logits, exact(_rows(case, upstream["result"]), logits.rounding))
    return {"x": below.map(lambda rows: _rows(case, rows)).gradient_estimate()}
