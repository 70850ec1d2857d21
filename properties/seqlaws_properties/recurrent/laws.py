"""Laws of the recurrent layers."""

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.expectations import expect_same
from seqlaws.laws import law
from seqlaws_properties.padding import real_positions
from seqlaws_properties.recurrent.spec import reversed_rows

RECURRENT = ("rnn", "gru", "lstm")


def _forward(case: Case) -> Case:
    return case.changed(reverse=None) if case.get("reverse") else case


def _can_resume(call: Call) -> bool:
    return call.takes("h0", "c0") if call.operation.name == "lstm" else call.takes("h0")


@law(*RECURRENT, when=_can_resume, every=6)
def split_and_resume(call: Call, case: Case) -> None:
    """Stopping part way and resuming from the final state equals one run."""
    case, lengths = _forward(case), case["lengths"]
    if lengths.min() < 2:
        return
    cut = int(case.rng().integers(1, lengths.min()))
    head = call(case.changed(x=case["x"][:, :cut], lengths=np.full_like(lengths, cut)))
    states = {f"{name}0": got for name, got in head.got.items() if name != "outputs"}
    tail = call(case.changed(x=case["x"][:, cut:], lengths=lengths - cut, **states))
    outputs, *finals = call(case).outputs
    expect_same(outputs[:, :cut], head["outputs"], f"when stopped after {cut} steps")
    expect_same(outputs[:, cut:], tail["outputs"], f"when resumed after {cut} steps")
    for final in finals:
        expect_same(final, tail[final.name], f"when resumed after {cut} steps")


@law(*RECURRENT, when=lambda call: call.takes("reverse"), every=6)
def reverse_equals_forward_on_reversed_rows(call: Call, case: Case) -> None:
    """Reading in reverse equals reading forward over each row's real positions reversed."""
    lengths, real = case["lengths"], real_positions(case, "x")
    other = case.changed(x=reversed_rows(case["x"], lengths), reverse=not case.get("reverse"))
    (outputs, *finals), mirrored = call(case).outputs, call(other)
    restored = mirrored["outputs"].map(lambda values: reversed_rows(values, lengths))
    expect_same(outputs[real], restored[real], "read the other way")
    for final in finals:
        expect_same(final, mirrored[final.name], "read the other way")


@law(*RECURRENT, every=6)
def future_is_irrelevant(call: Call, case: Case) -> None:
    """An output does not depend on the inputs that are read after it."""
    rng, x = case.rng(), case["x"]
    if x.shape[1] < 2:
        return
    past = np.arange(x.shape[1]) < rng.integers(1, x.shape[1])
    past = ~past if case.get("reverse") else past
    altered = np.where(past[:, None], x, case.format.snap(rng.standard_normal(x.shape)))
    if (read := past & real_positions(case, "x")).any():
        first, second = call(case)["outputs"], call(case.changed(x=altered))["outputs"]
        expect_same(first[read], second[read], "after later inputs changed")
