"""The two promises about NaN that a backend may declare."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.conventions import CONVENTIONS
from seqlaws.dtypes import Values, is_float
from seqlaws.expectations import Witness, expect, held
from seqlaws.laws import law
from seqlaws_properties.attention.laws import DOT_PRODUCT, key_arguments
from seqlaws_properties.attention.spec import visible
from seqlaws_properties.general.batches import with_padding


def _declares(key: str) -> Callable[[Call], bool]:
    return lambda call: bool(call.target.conventions[key] != "unspecified")


def _poison_padding(call: Call, case: Case) -> Case:
    poison = case.rng().choice([np.nan, np.nan, np.inf, -np.inf])
    if case.op not in DOT_PRODUCT:
        return with_padding(call, case, lambda values: poison if is_float(values) else values)
    seen = visible(case)
    if case.conventions["empty_attention_row"] == "uniform":
        seen |= ~seen.any(-1, keepdims=True)
    unseen = np.expand_dims(~seen.any((1, 2)), -1)
    unseen = unseen[:, None] if case.op == "attention" else unseen
    return case.changed(**{n: np.where(unseen, poison, case[n]) for n in key_arguments(case)})


@law(*CONVENTIONS["nan_in_padding"].ops, when=_declares("nan_in_padding"), every=4)
def nan_in_padding_is_harmless(call: Call, case: Case) -> None:
    """NaN or inf in padding, or in a key that no query sees, changes nothing."""
    poisoned = replace(_poison_padding(call, case), invalid_on_purpose=True)
    changed = [name for name, value in poisoned.args.items() if value is not case.args.get(name)]
    if not all(np.isfinite(poisoned[name][np.isfinite(case[name])]).all() for name in changed):
        run = call(poisoned)
        run.reference = call.operation.reference(case, run.got)
        run.judge()


@law(*CONVENTIONS["nan_in_input"].ops, when=_declares("nan_in_input"), every=8)
def nan_in_input_reaches_the_output(call: Call, case: Case) -> None:
    """A NaN in real input gives NaN in each result that depends on it."""
    rng = case.rng()
    name = str(rng.choice([name for name, value in case.args.items() if is_float(value)]))
    index = tuple(rng.integers(case[name].shape))
    if not np.isfinite(value := case[name][index]):
        return

    def holding(number: float) -> Case:
        values: Values = case[name].copy()
        values[index] = case.format.snap(number)
        return case.changed(**{name: values})

    # What depends on an element is what the spec says moves with it.
    before = call.operation.reference(case, None)
    after = call.operation.reference(holding(value + 4 + abs(value) / 2), None)
    moved = {
        result: np.abs(after[result].value - exact) > allowance + after[result].allowance
        for result, (exact, allowance) in before.items()
    }
    if not any(where.any() for where in moved.values()):
        return
    poisoned = replace(holding(np.nan), invalid_on_purpose=True)
    run = call(poisoned)
    for position, (result, got) in enumerate(run.got.items()):
        if moved[result].any() and not np.isnan(got[moved[result]]).any():
            details = {"position": position if len(run.got) > 1 else None}
            wanted = np.where(moved[result], np.nan, got)
            expect(got, wanted, 0, result, Witness("value", (poisoned,), details))
    held()
