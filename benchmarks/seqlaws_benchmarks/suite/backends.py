"""The asv benchmarks of the three backends, and of the harness, on one thread."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

import seqlaws
from seqlaws.calls import Call
from seqlaws.laws import law_named, operation
from seqlaws.results import CONFORMANCE
from seqlaws.targets import describe
from seqlaws.trials import trial

from . import workloads
from .arguments import arguments
from .calling import as_case, peak_bytes, prepare

_BACKENDS = ("python", "numpy", "torch")
# Loaded here, so that asv's fork server pays for the imports once.
_TARGETS = {n: describe(seqlaws.load(n), n) for n in _BACKENDS if n == "python" or find_spec(n)}
_CHECK = seqlaws.check
_FAR = 1e3  # stands for any larger error, which would flatten the plot


def _dtype(backend: str) -> str:
    return "float64" if backend == "python" else "float32"


@cache  # asv sets up before every sample
def call_for(backend: str, workload: workloads.Workload) -> Callable[[], object]:
    if why := workloads.why_not(workload, backend) if backend in _TARGETS else "not installed":
        raise NotImplementedError(why)  # asv's way to skip
    threadpool_limits(1)
    args = arguments(workload)
    return prepare(_TARGETS[backend], workload.op, args, _dtype(backend), workload.backward)


def quick_check(backend: str, op: str) -> "seqlaws.Report":
    return _CHECK(backend, ops=[op], dtypes=[_dtype(backend)], profile="quick", seed=0, store=None)


class Forward:
    params = (workloads.OPERATIONS, ("small", "large"), _BACKENDS)
    param_names = ("op", "size", "backend")
    rounds, warmup_time = 1, 0.02

    def setup(self, op: str, size: str, backend: str) -> None:
        self.call = call_for(backend, workloads.fixed(op, size))

    def time_call(self, op: str, size: str, backend: str) -> None:
        self.call()


class Backward:
    """The forward pass and the backward one, in the PyTorch backend."""

    params = (workloads.DIFFERENTIABLE, ("small", "large"))
    param_names = ("op", "size")
    rounds, warmup_time = 1, 0.02

    def setup(self, op: str, size: str) -> None:
        self.call = call_for("torch", workloads.fixed(op, size, backward=True))

    def time_call(self, op: str, size: str) -> None:
        self.call()


class Memory:
    """What one call adds at its peak. asv's own peakmem would count the imported libraries too."""

    params = (workloads.OPERATIONS, _BACKENDS)
    param_names = ("op", "backend")
    unit = "bytes"

    def setup(self, op: str, backend: str) -> None:
        self.call = call_for(
            backend, workloads.fixed(op, "small" if backend == "python" else "large")
        )
        self.call()

    def track_peak(self, op: str, backend: str) -> int | None:
        return peak_bytes(self.call, _TARGETS[backend].library)


class Accuracy:
    """The worst error on the small workload, so that speed that was bought with accuracy shows."""

    params = (workloads.OPERATIONS, _BACKENDS)
    param_names = ("op", "backend")
    unit = "allowances"

    def setup(self, op: str, backend: str) -> None:
        call_for(backend, workloads.fixed(op, "small"))  # skips where there is none

    def track_worst_error(self, op: str, backend: str) -> float:
        target, args = _TARGETS[backend], arguments(workloads.fixed(op, "small"))
        case = as_case(target, op, args, _dtype(backend))
        outcome = trial(Call(target, operation(op)), law_named(CONFORMANCE), case)
        if not outcome.violation:
            return outcome.worst
        mismatch = outcome.violation.mismatch
        return min(_FAR, mismatch.allowances_apart) if mismatch else _FAR


class Harness:
    params, param_names = workloads.CHECKED, ("op",)
    rounds, number, repeat, warmup_time = 1, 1, 3, 0

    def time_quick_check(self, op: str) -> None:
        quick_check("numpy", op)
