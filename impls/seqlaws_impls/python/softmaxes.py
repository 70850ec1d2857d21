"""Softmax and its logarithm.

`max` may pass over a NaN, but the sum that follows never does, so a NaN still fills its row.
"""

from math import exp, log

from seqlaws_impls import validation

from .lists import Nested, Vector, along_axis


def softmax(x: Nested, *, axis: int = -1) -> Nested:
    validation.check_softmax(x, axis)
    return along_axis(vector_softmax, x, axis, len(validation.shape_of(x)))


def log_softmax(x: Nested, *, axis: int = -1) -> Nested:
    validation.check_softmax(x, axis)
    return along_axis(vector_log_softmax, x, axis, len(validation.shape_of(x)))


def vector_softmax(logits: Vector) -> Vector:
    peak = max(logits)
    return normalise([exp(logit - peak) for logit in logits])


def vector_log_softmax(logits: Vector) -> Vector:
    peak = max(logits)
    shifted = [logit - peak for logit in logits]
    log_total = log(sum(map(exp, shifted)))
    return [logit - log_total for logit in shifted]


def normalise(weights: Vector) -> Vector:
    total = sum(weights)
    return [weight / total for weight in weights]
