"""Laws of the sampling distribution."""

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.expectations import expect
from seqlaws.laws import law


@law("sampling_probs")
def filtered_probabilities_sum_to_one(call: Call, case: Case) -> None:
    """Whatever is cut, each row is renormalised to sum to 1."""
    result = call(case).result
    expect(result.got.sum(-1), 1, result.allowance.sum(-1), "the sum of a row")
