"""Gradients, where the array library has autodiff."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqlaws.calls import Call, Raised, Run
from seqlaws.cases import Case
from seqlaws.dtypes import Values, is_float
from seqlaws.expectations import Witness, expect, held, require
from seqlaws.laws import law
from seqlaws.operations import Estimate, Estimates
from seqlaws.results import Symptom
from seqlaws_properties.balls import GRADIENT_SAFETY, rounding_for
from seqlaws_properties.general.across_calls import expect_inputs_intact
from seqlaws_properties.general.batches import PADDED
from seqlaws_properties.padding import real_positions

_DTYPES = ("float32", "float64")


@dataclass(frozen=True)
class Backward:
    run: Run
    got: Mapping[str, Values]
    expected: Estimates
    upstream: Mapping[str, Values]
    given: Mapping[str, Any]  # the upstream gradients as the target got them
    details: Mapping[str, Any]

    def witness(self, name: str, check: Symptom = "gradient") -> Witness:
        return Witness(check, (self.run.case,), {**self.details, "input": name})


def _has_gradients(call: Call) -> bool:
    return call.library.has_autodiff and call.operation.gradient is not None


def _upstream(run: Run, layout: str, rng: np.random.Generator) -> dict[str, Values]:
    """An upstream gradient for every result, or for one alone."""
    names = list(run.got)
    if rng.random() < 0.6:
        names = [names[rng.integers(len(names))]]
    size, upstream = rng.choice([1.0, 1.0, 1.0, 1e-4, 1e4]), {}
    is_coarse = rng.random() < 0.2  # as from picking and subtracting results: zeros, and sums of 0
    for name in names:
        shape = run.got[name].shape
        repeated = [1 if layout == "expanded" and rng.random() < 0.6 else n for n in shape]
        drawn = rng.integers(-1, 2, repeated) if is_coarse else rng.standard_normal(repeated)
        values = np.broadcast_to(drawn * size, shape)
        # A result that is rightly infinite has no slope, and one that may be anything has any.
        exact, allowance = run.reference[name]
        values = values * (np.isfinite(exact) & np.isfinite(allowance))
        if name == "outputs" and run.case.conventions["outputs_at_padding"] == "carried":
            values *= real_positions(run.case, "x")[..., None]  # mere copies, detached or not
        upstream[name] = run.case.format.snap(values)
    return upstream


def _backward(call: Call, case: Case, passes: int = 1) -> Backward:
    assert call.operation.gradient is not None
    rng, library = case.rng(), call.library
    tracked = [name for name, value in case.args.items() if is_float(value)]
    if rng.random() < 0.3:  # a backward pass may skip work for inputs that need no gradient
        tracked = [name for name in tracked if rng.random() < 0.5] or tracked[-1:]
    run = call.afresh(replace(case, autodiff="on"), tracked=tracked)
    assert run.pullback is not None
    layout = str(rng.choice(["contiguous", "contiguous", "expanded", *library.layouts]))
    upstream = _upstream(run, layout, rng)
    everywhere = {name: upstream.get(name, np.zeros(got.shape)) for name, got in run.got.items()}
    expected = dict(call.operation.gradient(case, run.got, everywhere))
    for name, same in case.aliases.items():  # one array in two roles gets both gradients
        expected[same] = Estimate(*map(np.add, expected[same], expected[name]))
    details = {"tracked": tracked, "upstream": [upstream.get(n) for n in run.got], "layout": layout}
    details["passes"] = passes
    with library.mode(case.dtype, "on"):
        given = {
            name: library.make(values, case.dtype, layout) for name, values in upstream.items()
        }
        for left in reversed(range(passes)):
            with call.guard(Witness("gradient", (run.case,), details)):
                raw = run.pullback([given.get(name) for name in run.got], left > 0)
    got = {
        name: np.zeros(case[name].shape)
        if raw[name] is None
        else run.read(raw[name], f"the gradient of {name}", case[name].shape)
        for name in tracked
    }
    return Backward(run, got, expected, upstream, given, details)


@law(when=_has_gradients, dtypes=_DTYPES)
def gradient_agrees_with_spec(call: Call, case: Case) -> None:
    """Each input's gradient is within rounding of the exact one, for any upstream gradient."""
    _expect_right(call.share(_backward, case))


def _expect_right(backward: Backward) -> None:
    backward.run.judge()
    for name, got in backward.got.items():
        expect(got, *backward.expected[name], f"the gradient of {name}", backward.witness(name))


@law(when=lambda call: _has_gradients(call) and call.library.is_mutable, dtypes=_DTYPES, every=24)
def second_backward_pass_is_right_or_refused(call: Call, case: Case) -> None:
    """Going back through a retained graph again gives the right gradient, unless it raises."""
    try:
        backward = _backward(call, case, passes=2)
    except Raised:
        return held()
    _expect_right(backward)


@law(when=_has_gradients, dtypes=_DTYPES)
def gradient_is_finite(call: Call, case: Case) -> None:
    """Gradients are finite, under masks and -inf too."""
    backward = call.share(_backward, case)
    for name, got in backward.got.items():
        finite = np.isfinite(got)
        if not finite.all():
            exact = np.where(finite, got, backward.expected[name].value)
            expect(got, exact, 0, f"the gradient of {name}", backward.witness(name))
    held()


@law(*PADDED, when=_has_gradients, dtypes=_DTYPES)
def gradient_is_zero_at_padding(call: Call, case: Case) -> None:
    """No gradient flows into padding."""
    name = call.operation.padded[0]
    real = real_positions(case, name)[..., None]
    if not real.all() and name in (backward := call.share(_backward, case)).got:
        at_padding = np.where(real, 0.0, backward.got[name])
        what = f"the gradient of {name}"
        expect(at_padding, 0, case.format.smallest, what, backward.witness(name))


@law(when=lambda call: _has_gradients(call) and call.library.is_mutable, dtypes=_DTYPES)
def backward_modifies_nothing(call: Call, case: Case) -> None:
    """A backward pass leaves the inputs and the upstream gradient as they were."""
    backward = call.share(_backward, case)
    witness = backward.witness("", "backward_modified")
    expect_inputs_intact(backward.run, witness)
    for name, array in backward.given.items():
        intact = (call.library.read(array) == backward.upstream[name]).all()
        require(intact, f"the backward pass changed the upstream gradient of {name}", witness)


@law("pool", when=lambda call: _has_gradients(call) and call.takes("mode"), dtypes=_DTYPES)
def tied_maxima_share_one_gradient(call: Call, case: Case) -> None:
    """However tied maxima split the upstream gradient, their shares add up to it."""
    if case.get("mode") == "max":
        backward = call.share(_backward, case)
        upstream = backward.upstream["result"] * (case["lengths"] > 0)[:, None]
        error = rounding_for(case, GRADIENT_SAFETY).of_sum(case["states"].shape[1])
        allowance = error * np.abs(upstream) + case.format.smallest
        what, witness = "the gradient summed over time", backward.witness("states", "gradient_sum")
        expect(backward.got["states"].sum(1), upstream, allowance, what, witness)
