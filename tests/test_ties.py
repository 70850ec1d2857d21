"""Choices within rounding of a tie."""

import numpy as np

from seqlaws.cases import Case
from seqlaws.conventions import resolve
from seqlaws.laws import operation
from seqlaws.trials import quietly


def test_logits_that_a_temperature_merges_keep_their_own_ranking():
    logits = 205589380562381.75 - np.array([[0.59375, 0.59375, 0, 0.5625]])
    options = {"temperature": 20.0, "top_k": 2, "top_p": 0.5}
    case = Case("sampling_probs", "float64", {"logits": logits, **options}, resolve({}))
    right = np.array([[0.0, 0, 1, 0]])  # of the two that top-k keeps, the first holds 0.507
    with quietly():
        expected = operation("sampling_probs").reference(case, {"result": right})["result"]
    assert np.array_equal(expected.value, right)
