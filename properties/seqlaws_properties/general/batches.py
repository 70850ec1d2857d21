"""Padding, and the independence of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from seqlaws.calls import Call, Run
from seqlaws.cases import Case
from seqlaws.dtypes import Values, is_float
from seqlaws.expectations import Violation, expect_same, held
from seqlaws.laws import law
from seqlaws_properties.padding import real_positions
from seqlaws_properties.search.hypotheses import hypotheses

PADDED = ("sequence_log_prob", "cross_entropy", "pool", "rnn", "gru", "lstm", "additive_attention")


def with_padding(call: Call, case: Case, filler: Callable[[Values], Any]) -> Case:
    """The case with `filler(argument)` at the padding of each padded argument."""
    changes = {}
    for name in call.operation.padded:
        real = real_positions(case, name)
        real = real.reshape(real.shape + (1,) * (case[name].ndim - 2))
        changes[name] = np.where(real, case[name], filler(case[name]))
    return case.changed(**changes)


@law(*PADDED, every=5)
def padding_is_irrelevant(call: Call, case: Case) -> None:
    """Neither what padding holds, nor how much of it there is, changes a result."""
    rng, time = case.rng(), case[call.operation.padded[0]].shape[1]
    extra = 0 if call.library.compiles_each_shape else int(rng.integers(3))
    if case["lengths"].min() == time + extra:
        return

    def filler(values: Values) -> Values:
        if is_float(values):
            return case.format.snap(rng.standard_normal(values.shape) * 5)
        return rng.integers(case["logits"].shape[-1], size=values.shape)

    longer = {n: case[n].take(range(time + extra), 1, mode="clip") for n in call.operation.padded}
    first, second = call(case), call(with_padding(call, case.changed(**longer), filler))
    for one, other in zip(first.outputs, second.outputs, strict=True):
        trimmed = other[tuple(map(slice, one.got.shape))]
        expect_same(one, trimmed, "with other padding")


@law(when=lambda call: call.operation.name != "sample_search", every=5)
def rows_are_independent(call: Call, case: Case) -> None:
    """A row gets the same result alone as in its batch."""
    if case.op == "cross_entropy" and call.takes("reduction") and case.get("reduction") != "none":
        case = case.changed(reduction="none")
    names = call.operation.batched(case)
    if not names or len(case[names[0]]) < 2:
        return
    row = int(case.rng().integers(len(case[names[0]])))
    alone = case.changed(**{name: case[name][[row]] for name in names})
    batch, single = call(case), call(alone)
    if call.operation.judge:
        _expect_same_hypotheses(batch, single, row)
        return
    for together, apart in zip(batch.outputs, single.outputs, strict=True):
        expect_same(together[[row]], apart, f"of row {row} alone")


def _expect_same_hypotheses(batch: Run, single: Run, row: int) -> None:
    if hypotheses(batch)[row] != hypotheses(single)[0]:
        try:  # they may differ by rounding or in a tie, and then both are right
            batch.judge()
            single.judge()
        except Violation as violation:
            violation.args = (f"row {row} differs when alone; {violation}",)
            raise
    held()
