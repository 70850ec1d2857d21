"""What runs in each target's own process."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from seqlaws.calls import Call, describe_error
from seqlaws.dtypes import FORMATS
from seqlaws.installed import library_versions
from seqlaws.laws import laws_for, operation
from seqlaws.processes import watched
from seqlaws.results import CONFORMANCE
from seqlaws.targets import Target, describe, load
from seqlaws.timings import Timing
from seqlaws.trials import quietly, trial
from seqlaws_benchmarks.suite.arguments import arguments
from seqlaws_benchmarks.suite.calling import as_case, peak_bytes, prepare
from seqlaws_benchmarks.suite.workloads import Workload, why_not

_BATCH_SECONDS = 0.002
_LAWS = (CONFORMANCE, "has_right_shape_and_dtype", "inputs_are_unmodified")


@dataclass
class _State:
    target: Target
    dtype: str
    call: Callable[[], object] = object
    number: int = 1


_state: _State


def open_target(
    name: str, dtype: str | None, threads: int
) -> tuple[list[str], str, dict[str, str]]:
    """Its operations, the dtype that it will be timed in, and the libraries' versions."""
    global _state
    if hasattr(os, "sched_setaffinity"):  # binds the pools that threadpoolctl does not know too
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    with watched():
        target = describe(load(name), name)
    threadpool_limits(threads)
    _state = _State(target, dtype or target.usual_dtype)
    return list(target.functions), _state.dtype, library_versions()


def verify(workload: Workload, blank: Timing) -> Timing:
    """Judge the target on this workload. If it is right, get ready to time it."""
    target, dtype, described = _state.target, _state.dtype, operation(workload.op)
    call, args = Call(target, described, watched), arguments(workload)
    lacking = [
        name for name in described.signature.options if name in args and not call.takes(name)
    ]
    wanted = {*_LAWS, *(["gradient_agrees_with_spec"] if workload.backward else [])}
    laws = [law for law in laws_for(call, dtype) if law.name in wanted]
    why = why_not(workload, target.library.name) or ", ".join(f"it lacks {n}" for n in lacking)
    if dtype not in target.dtypes:
        why = f"it does not declare {dtype}"
    elif workload.backward and not why and FORMATS[dtype].is_half:
        why = f"gradients cannot be checked in {dtype}"
    if why:
        return replace(blank, note=why)

    mode = "on" if workload.backward else "off"  # it is judged as it will be timed
    case, worst = as_case(target, workload.op, args, dtype, mode), 0.0
    with quietly():
        for law in laws:
            outcome = trial(call, law, case)
            if outcome.violation:
                return replace(blank, status="wrong", note=f"{law.name}: {outcome.violation}")
            if outcome.kind != "held":
                return replace(blank, note=outcome.note or f"{law.name} is inconclusive")
            worst = max(worst, outcome.worst)
    call.forget()
    try:
        with target.library.mode(dtype, mode):
            with watched():
                _state.call = prepare(target, workload.op, args, dtype, workload.backward)
            _state.number = 1
            _state.number = max(1, round(_BATCH_SECONDS / min(batch(workload), batch(workload))))
            peak = peak_bytes(_state.call, target.library) if workload.point is None else None
    except Exception as error:
        return replace(blank, status="wrong", note=describe_error(error))
    return replace(blank, status="timed", worst=round(worst, 4), peak_bytes=peak)


def batch(workload: Workload) -> float:
    """The mean time of a call, over a few milliseconds of them."""
    call, number = _state.call, _state.number
    with (
        _state.target.library.mode(_state.dtype, "on" if workload.backward else "off"),
        quietly(),
        watched(),
    ):
        start = perf_counter()
        for _ in range(number):
            call()
        return (perf_counter() - start) / number
