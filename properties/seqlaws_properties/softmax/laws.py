"""Laws of softmax and log-softmax."""

from dataclasses import replace

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.expectations import expect, expect_at_least, expect_same
from seqlaws.laws import law
from seqlaws_properties.fills import VOCABULARY_SIZES


@law("softmax")
def softmax_sums_to_one(call: Call, case: Case) -> None:
    """Every row of a softmax is non-negative and sums to 1."""
    result, axis = call(case).result, case.get("axis", -1)
    expect(result.got.sum(axis), 1, result.allowance.sum(axis), "the sum of a row")
    expect_at_least(result.got, 0, result.allowance, "a probability")


@law("log_softmax")
def exp_of_log_softmax_sums_to_one(call: Call, case: Case) -> None:
    """The exponentials of a row of log-softmax sum to 1."""
    result, axis = call(case).result, case.get("axis", -1)
    value, allowance = result.reference()
    slack = (np.exp(value + allowance) - np.exp(value)).sum(axis)
    expect(np.exp(result.got).sum(axis), 1, slack, "the sum of a row's exponentials")


@law("log_softmax", every=64, dtypes=("float16",))
def normaliser_may_exceed_float16(call: Call, case: Case) -> None:
    """A long, nearly flat row is right, though its exponentials sum past the largest float16."""
    x = case.format.snap(case.rng().uniform(-0.02, 0, (1, max(VOCABULARY_SIZES))))
    call(replace(case, layouts={}).changed(x=x, axis=None)).judge()


@law("softmax", "log_softmax", every=5)
def shift_is_irrelevant(call: Call, case: Case) -> None:
    """Adding an exactly representable constant to a row changes nothing."""
    shift = float(case.rng().choice([-1, 1]) * 2.0 ** case.rng().integers(3, 14))
    # Rounding there and back leaves a row that takes the shift exactly.
    moved = case.format.snap(case["x"] + shift)
    start = case.format.snap(moved - shift)
    if (start + shift == moved).all() and (moved - shift == start).all():
        first, second = call(case.changed(x=start)), call(case.changed(x=moved))
        expect_same(first.result, second.result, f"after adding {shift:g}")


@law("softmax", "log_softmax", every=3)
def ranking_is_kept(call: Call, case: Case) -> None:
    """A larger logit never gets a smaller result."""
    axis = case.get("axis", -1)
    order = case["x"].argsort(axis)
    ranked = call(case).result.map(lambda x: np.take_along_axis(x, order, axis).swapaxes(axis, -1))
    lower, higher = ranked[..., :-1], ranked[..., 1:]
    if higher.got.size:
        slack = lower.allowance + higher.allowance
        expect_at_least(higher.got, lower.got, slack, "the result of the next larger logit")


@law("softmax", "log_softmax", every=5)
def permutation_carries_through(call: Call, case: Case) -> None:
    """Permuting a row permutes its result."""
    axis = case.get("axis", -1)
    order = case.rng().permutation(case["x"].shape[axis])
    permuted = call(case.changed(x=case["x"].take(order, axis)))
    expect_same(call(case).result.map(lambda x: x.take(order, axis)), permuted.result, "permuted")
