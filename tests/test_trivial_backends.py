"""A constant, an all-zero and an identity result must fail in every operation and dtype.

Each has the right shape and dtype, so that only its values give it away.
"""

from functools import wraps
from types import SimpleNamespace

import numpy as np
import pytest

from seqlaws.dtypes import FORMATS
from seqlaws.names import OPERATION_NAMES
from seqlaws.requests import Settings
from seqlaws.runner import check_unit
from seqlaws.targets import describe
from seqlaws_impls import numpy as bundled


def trivial_array(kind, right, first_input):
    if kind == "identity":
        return np.resize(first_input, right.shape).astype(right.dtype)
    return np.full_like(right, 0.5 if kind == "constant" else 0)


def trivial_hypothesis(kind, decoder, cap):
    token = {"zero": 0, "constant": decoder.vocab_size - 1, "identity": decoder.bos}[kind]
    return [token] * (1 if token == decoder.eos else cap), -0.5 if kind == "constant" else 0.0


def trivial(kind, op):
    right = getattr(bundled, op)

    @wraps(right)
    def function(*arguments, **options):
        if op.endswith("search"):
            pair = trivial_hypothesis(kind, arguments[0], options["max_length"])
            return [[pair] if op == "beam_search" else pair] * arguments[0].batch_size
        result, source = right(*arguments, **options), arguments[op == "unroll"]
        if isinstance(result, tuple):
            return tuple(trivial_array(kind, part, source) for part in result)
        return trivial_array(kind, np.asarray(result), source)

    return SimpleNamespace(**{op: function}, dtypes=tuple(FORMATS))


@pytest.mark.parametrize("kind", ["constant", "zero", "identity"])
@pytest.mark.parametrize("op", OPERATION_NAMES)
def test_it_disagrees_with_the_spec(op, kind):
    target = describe(trivial(kind, op), kind)
    settings = Settings("quick", 0, laws=["agrees_with_spec"], verdict_only=True)
    for dtype in FORMATS:
        (result,) = check_unit(target, op, dtype, settings)
        assert result.status == "failed", dtype
        assert not result.failure.message.startswith("raised")
