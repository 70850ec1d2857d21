"""Agreement with the spec, and the form of results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seqlaws.calls import Call, Run
from seqlaws.cases import Case
from seqlaws.dtypes import is_float
from seqlaws.expectations import held, require
from seqlaws.laws import law
from seqlaws_properties.search.hypotheses import hypotheses, raw_rows

# For the others, the constant regime blanks their only float argument.
_OF_SEVERAL_FLOATS = (
    *("linear", "layer_norm", "rnn", "gru", "lstm"),
    *("attention", "additive_attention", "multi_head_attention"),
)


@law()
def agrees_with_spec(call: Call, case: Case) -> None:
    """The result is within rounding of the exact one."""
    call(case).judge()


@law()
def has_right_shape_and_dtype(call: Call, case: Case) -> None:
    """Results have the protocol's shapes and the inputs' dtype, and scores are Python floats."""
    run = call(case)
    if call.operation.judge:
        hypotheses(run)
        kinds = {type(score) for row in raw_rows(run) for _, score in row}
        odd = [kind.__name__ for kind in kinds if not issubclass(kind, float | int)]
        require(not odd, f"a score is of type {', '.join(odd)}, not a Python float")
        return
    expect_own_dtype(run)


def expect_own_dtype(run: Run, after: Sequence[Case] = ()) -> None:
    for name, part in run.parts.items():
        if (kind := run.library.kind_of(part)) != run.case.dtype:
            raise run.malformed(f"{name} is {kind}, not {run.case.dtype} like the inputs", after)
    held()


@law(when=lambda call: call.library.has_autodiff, every=6)
def holds_with_autodiff_on_and_off(call: Call, case: Case) -> None:
    """The result is right whether gradients are being recorded, merely possible, or disabled."""
    for mode in ("idle", "off", "on") if call.operation.gradient else ("idle", "off"):
        if mode != case.autodiff:
            call(replace(case, autodiff=mode)).judge()


@law(*_OF_SEVERAL_FLOATS, every=8)
def blank_arguments_are_no_exception(call: Call, case: Case) -> None:
    """The result is right when one argument is all zeros, or a vector all ones, as at the start."""
    rng = case.rng()
    name = str(rng.choice([name for name, value in case.args.items() if is_float(value)]))
    value = float(case[name].ndim == 1 and rng.random() < 0.3)
    call(case.changed(**{name: np.full(case[name].shape, value)})).judge()
