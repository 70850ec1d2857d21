"""A law of one's own. List this file under `laws` in [tool.seqlaws]."""

import seqlaws


@seqlaws.law("attention", every=5)
def negated_values_negate_the_result(call: seqlaws.Call, case: seqlaws.Case) -> None:
    """Attention is odd in its values."""
    plain, negated = call(case).result, call(case.changed(v=-case["v"])).result
    seqlaws.expect(negated.got, -plain.got, plain.allowance + negated.allowance)
