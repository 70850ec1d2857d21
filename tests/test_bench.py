"""`seqlaws bench`. No test here depends on how fast anything is."""

import json
from pathlib import Path

import numpy as np
import pytest

import seqlaws
from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.laws import operation
from seqlaws.names import OPERATION_NAMES
from seqlaws.targets import describe
from seqlaws_benchmarks.suite.arguments import arguments
from seqlaws_benchmarks.suite.calling import prepare
from seqlaws_benchmarks.suite.workloads import fixed


@pytest.mark.parametrize("op", OPERATION_NAMES)
def test_the_timed_call_is_the_call_that_was_checked(op):
    target, args = describe(seqlaws.load("numpy"), "numpy"), arguments(fixed(op, "small"))
    checked = Call(target, operation(op))(Case(op, "float32", args, target.conventions))
    np.testing.assert_equal(prepare(target, op, args, "float32", False)(), checked.returned)


def test_a_wrong_result_gets_no_time_and_the_others_get_a_ratio(run, write):
    source = """
    import os
    from seqlaws_impls import numpy as bundled

    def layer_norm(x, gain, bias):
        if x.shape[1] == 512:
            os._exit(0)
        return bundled.layer_norm(x, gain, bias * (x.shape[-1] < 256))
    """
    targets = ("numpy", write("fast.py", source))
    code, out, _ = run("bench", *targets, "--op", "layer_norm", "--json", "out.json")
    found = json.loads(Path("out.json").read_text())["timings"]
    mine = {one["size"] or one["workload"]: one for one in found if one["target"] == "fast.py"}
    assert (code, "WRONG" in out, "length^" in out) == (1, True, True)
    assert [key for key, one in mine.items() if one["seconds"] is None] == ["large", 512]
    ratio = mine["small"]["ratio"]
    assert ratio["low"] <= ratio["value"] <= ratio["high"]

    assert run("report", "out.json", "--html", "out.html")[0] == 1
    page = Path("out.html").read_text()
    assert ("Time ratios" in page, "Time of layer_norm against length" in page) == (True, True)
