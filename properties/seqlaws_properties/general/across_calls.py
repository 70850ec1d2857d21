"""Laws on what one call may do to another, and to its own arguments."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from seqlaws.calls import Call, Run, Unsupported
from seqlaws.cases import Case
from seqlaws.dtypes import FORMATS, Values, is_float
from seqlaws.expectations import Violation, Witness, gathering, held, require
from seqlaws.laws import law
from seqlaws.trials import is_valid
from seqlaws_properties.general.conformance import expect_own_dtype
from seqlaws_properties.general.siblings import sibling_of
from seqlaws_properties.search.hypotheses import hypotheses, reread

_MOST_ELEMENTS = 5000  # of a case that is judged in two dtypes


def _now(run: Run, array: object) -> Values:
    try:
        return run.library.read(array)
    except ValueError:  # nested lists that were made ragged
        return np.array(None)


def expect_inputs_intact(run: Run, witness: Witness) -> None:
    for name, array in run.inputs.items():
        now = _now(run, array)
        if now.shape != run.case[name].shape or not (now == run.case[name]).all():
            raise Violation(f"the call changed its argument {name}", witness=witness)
    if run.decoder:
        run.decoder.audit()
        if run.decoder.logits_were_modified:
            raise Violation(
                "the call wrote into the logits that the decoder gave it", witness=witness
            )
    held()


@law(when=lambda call: call.library.is_mutable)
def inputs_are_unmodified(call: Call, case: Case) -> None:
    """A call leaves its arguments, and a decoder's logits, as they were."""
    expect_inputs_intact(call(case), Witness("modified", (case,)))


@law(every=3)
def earlier_results_survive_later_calls(call: Call, case: Case) -> None:
    """A result is not rewritten by the next call."""
    first, sibling = call(case), call.share(sibling_of, case)
    witness = Witness("overwritten", (case, sibling))
    if call.operation.judge:
        before = hypotheses(first)
        call(sibling)
        intact = (now := reread(first)) == before or repr(now) == repr(before)  # NaN too
        return require(intact, "the next call changed the result", witness)
    call(sibling)
    for name, part in first.parts.items():
        intact = np.array_equal(_now(first, part).astype(float), first.got[name], equal_nan=True)
        require(intact, f"the next call changed {name}", witness)


def _is_right(run: Run) -> bool:
    try:
        with gathering():  # a look, which is no evidence for the law at hand
            run.judge()
    except Violation:
        return False
    return True


@law(every=6)
def earlier_calls_are_forgotten(call: Call, case: Case) -> None:
    """After one right call, another with the same shapes that differs in any way is right too."""
    if _is_right(call(case)):
        call(call.share(sibling_of, case)).judge(after=[case])


@law(when=lambda call: call.library.is_mutable and not call.operation.judge, every=4)
def changes_in_place_take_effect(call: Call, case: Case) -> None:
    """When the same arrays are passed again with new values, the new values count."""
    writable = {
        name: how for name, how in case.layouts.items() if how not in ("expanded", "shared")
    }
    case = replace(case, layouts=writable)
    earlier = sibling_of(call, case)
    first = call.afresh(earlier)
    for name, array in first.inputs.items():
        call.library.overwrite(array, case[name], case.dtype)
    reused = call.afresh(case, reusing=first)
    try:
        reused.judge(after=[earlier], check="stale")
    except Violation:
        if _is_right(call.afresh(case)):  # or else the fault is not in the reuse
            raise


def _has_other_dtypes(call: Call) -> bool:
    is_cheap = not call.operation.signature.is_scripted and not call.library.compiles_each_shape
    return is_cheap and len(call.target.dtypes) > 1


@law(when=_has_other_dtypes, every=8, goes_first=True)
def other_dtypes_are_forgotten(call: Call, case: Case) -> None:
    """A call is right after one with the same shapes in another dtype."""
    floats = {name: value for name, value in case.args.items() if is_float(value)}
    if sum(value.size for value in floats.values()) > _MOST_ELEMENTS:
        return
    dtype = str(case.rng().choice([one for one in call.target.dtypes if one != case.dtype]))
    snapped = {name: FORMATS[dtype].snap(value) for name, value in floats.items()}
    other = replace(case, dtype=dtype, args={**case.args, **snapped})
    if not is_valid(call, other):
        return
    with suppress(Violation, Unsupported):  # that dtype is judged in its own turn
        call(other)
    run = call(case)
    run.judge(after=[other])
    expect_own_dtype(run, after=[other])
