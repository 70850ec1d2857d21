"""The workloads under pytest-benchmark. Run them with `nox -s bench`."""

import pytest

from seqlaws.names import installed_backends
from seqlaws_benchmarks.suite.backends import call_for, quick_check
from seqlaws_benchmarks.suite.workloads import CHECKED, OPERATIONS, all_fixed, why_not

CASES = [
    pytest.param(backend, one, id=f"{op}-{one.name}{'-backward' * one.backward}-{backend}")
    for op in OPERATIONS
    for one in all_fixed(op)
    for backend in installed_backends()
    if not why_not(one, backend)
]


@pytest.mark.parametrize(("backend", "workload"), CASES)
def test_backend(benchmark, backend, workload):
    benchmark.group = f"{workload.op} {workload.name}{' backward' * workload.backward}"
    assert benchmark(call_for(backend, workload)) is not None


@pytest.mark.parametrize("op", CHECKED)
def test_harness(benchmark, op):
    benchmark.group = "quick check"
    assert benchmark.pedantic(quick_check, ("numpy", op), rounds=3).passed
