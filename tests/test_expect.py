"""The comparison that every verdict rests on."""

from math import inf, nan

import pytest

from seqlaws.expectations import Violation, expect, gathering
from seqlaws.trials import quietly


@pytest.fixture(autouse=True)
def without_warnings():
    with quietly():
        yield


@pytest.mark.parametrize(
    ("got", "expected", "allowance"),
    [(1.2, 1, 0.1), (nan, 1, 1e9), (inf, 1, 1e9), (1, inf, 0), (-inf, inf, 0), (0, nan, 1)],
)
def test_wrong_values_are_violations(got, expected, allowance):
    with pytest.raises(Violation) as caught:
        expect([0, got], [0, expected], allowance)
    assert caught.value.mismatch.index == [1]


@pytest.mark.parametrize(
    ("got", "expected", "allowance", "is_decisive"),
    [
        (1.05, 1, 0.1, True),
        (-inf, -inf, 0, True),
        (nan, nan, 0, True),
        (0, 0, 1e-38, True),
        (0.5, 1, 0.9, False),
        (nan, 1, inf, False),
    ],
)
def test_a_pass_counts_only_if_the_allowance_is_below_the_signal(
    got, expected, allowance, is_decisive
):
    with gathering() as evidence:
        expect(got, expected, allowance)
    assert (evidence.checked, evidence.decisive) == (True, is_decisive)


def test_a_broken_allowance_is_a_fault_of_the_harness_and_no_verdict():
    with pytest.raises(FloatingPointError):
        expect(2.0, 1.0, nan)
