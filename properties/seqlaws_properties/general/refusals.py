"""Input that must be refused by raising."""

from dataclasses import replace

from seqlaws.calls import Call, Raised
from seqlaws.cases import Case
from seqlaws.expectations import Violation, Witness, held
from seqlaws.laws import law
from seqlaws_properties.attention.laws import DOT_PRODUCT, key_arguments
from seqlaws_properties.general.batches import PADDED
from seqlaws_properties.search.laws import SEARCHES


def _expect_refusal(call: Call, case: Case, what: str) -> None:
    case = replace(case, invalid_on_purpose=True, layouts={})
    try:
        call(case)
    except Raised:
        return held()
    except Violation:
        pass  # it returned something, however malformed
    raise Violation(f"{what} was accepted without an error", witness=Witness("refusal", (case,)))


def _with_length(case: Case, length: int) -> Case:
    lengths = case["lengths"].copy()
    lengths[case.rng().integers(len(lengths))] = length
    return case.changed(lengths=lengths)


@law(*PADDED, *DOT_PRODUCT, every=12)
def source_length_must_be_at_least_one(call: Call, case: Case) -> None:
    """T_x >= 1: a length below 1, or attention without keys, is refused."""
    if case.op in DOT_PRODUCT:
        keyless = {name: case[name][..., :0, :] for name in key_arguments(case)}
        return _expect_refusal(call, case.changed(mask=None, **keyless), "a call with no keys")
    for length in (0, -1) if case.conventions["length_zero"] == "refused" else (-1,):
        _expect_refusal(call, _with_length(case, length), f"a length of {length}")


@law(*PADDED, every=12)
def length_must_fit_the_input(call: Call, case: Case) -> None:
    """A length above T is refused."""
    time = case[call.operation.padded[0]].shape[1]
    _expect_refusal(call, _with_length(case, time + 1), f"a length of {time + 1} with T = {time}")


@law(*SEARCHES, every=24)
def search_limits_must_be_at_least_one(call: Call, case: Case) -> None:
    """A max_length or beam_width below 1 is refused."""
    for name in ("max_length", "beam_width") if "beam_width" in case.args else ("max_length",):
        for limit in (0, -1):
            _expect_refusal(call, case.changed(**{name: limit}), f"{name}={limit}")
