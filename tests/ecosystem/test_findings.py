"""Faults of released libraries: confirmed without the harness, and found by it unaided."""

import re

import pytest
from samples import DOCS, blocks

import seqlaws
from seqlaws_reports.summary import causes


@pytest.mark.parametrize(
    "block", blocks(DOCS / "findings.md", "python"), ids=lambda b: b.split()[1]
)
def test_a_reproduction_shows_its_faults(block):
    assert "seqlaws" not in block
    exec(block, {})


@pytest.mark.parametrize(
    ("target", "op", "law", "message"),
    [
        (
            "transformers:early_stopping",
            "beam_search",
            "first_hypothesis_is_the_best",
            "the best is",
        ),
        ("ctranslate2", "beam_search", "first_hypothesis_is_the_best", "the best is"),
        ("transformers", "beam_search", "agrees_with_spec", r"at -\de\+0[89]"),
        ("onnx-reference", "rnn", "agrees_with_spec", "outputs"),
        ("onnx-reference", "gru", "agrees_with_spec", "outputs"),
        ("onnx-reference", "lstm", "agrees_with_spec", "outputs"),
        ("torch-native", "attention", "nan_in_input_reaches_the_output", "result"),
        ("onnxruntime", "gru", "nan_in_input_reaches_the_output", "outputs"),
        ("onnxruntime", "lstm", "nan_in_input_reaches_the_output", "outputs"),
    ],
)
def test_the_laws_find_it_as_a_cause_of_its_own(target, op, law, message):
    report = seqlaws.check(target, ops=[op], dtypes=["float32"], seed=0, store=None)
    shown = {group[0].failure.law: group[0].failure.message for group in causes(report)}
    assert re.search(message, shown[law])
