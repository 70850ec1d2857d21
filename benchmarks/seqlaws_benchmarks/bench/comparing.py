"""Timing several targets on each workload, in rounds in which they take turns."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import log
from random import Random
from statistics import median
from time import monotonic

from msgspec.structs import replace

from seqlaws.errors import UsageError
from seqlaws.processes import Died, Process
from seqlaws.requests import Limits
from seqlaws.timings import TIMINGS_FORMAT, Direction, Timing, Timings
from seqlaws.workers import IMPORT_SECONDS, new_process
from seqlaws_benchmarks.bench import worker
from seqlaws_benchmarks.gate.deciding import interval
from seqlaws_benchmarks.suite.workloads import OPERATIONS, Workload, all_fixed, curves

_LEAST_ROUNDS, _MOST_ROUNDS = 5, 24
_SECONDS = 0.3  # for one workload, once it has had the least rounds


@dataclass
class _Contender:
    """A target in a process of its own: two may have helper modules of the same name."""

    name: str
    process: Process
    opening: tuple[str | None, int]  # the dtype asked for, and the threads
    timeout: float
    ops: list[str] = field(default_factory=list)
    dtype: str = ""
    versions: dict[str, str] = field(default_factory=dict)

    def open(self) -> None:
        try:
            self.ops, self.dtype, self.versions = self.process.call(
                worker.open_target, self.name, *self.opening, timeout=IMPORT_SECONDS
            )
        except Died as ending:
            raise UsageError(f"cannot load {self.name}: it {ending} on import") from ending

    def verify(self, workload: Workload) -> Timing:
        direction: Direction = "backward" if workload.backward else "forward"
        blank = Timing(self.name, workload.op, workload.name, direction, "skipped", workload.point)
        try:
            return self.process.call(worker.verify, workload, blank, timeout=self.timeout)
        except Died as ending:
            return self.lost(blank, str(ending))

    def lost(self, timing: Timing, how: str) -> Timing:
        self.open()
        return replace(timing, status="wrong", note=how, worst=None, peak_bytes=None)


def compare(
    names: Sequence[str],
    ops: Sequence[str],
    dtype: str | None,
    threads: int,
    timeout: float,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Timings:
    contenders = [_Contender(n, new_process(Limits()), (dtype, threads), timeout) for n in names]
    timings: list[Timing] = []
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor())
        for one in contenders:
            stack.callback(one.process.close)
        list(pool.map(_Contender.open, contenders))
        had = {op for one in contenders for op in one.ops}
        if unmet := [op for op in ops if op not in had]:
            raise UsageError(f"nothing to time for {', '.join(unmet)}: no target has it")
        plan = [w for op in OPERATIONS if op in (ops or had) for w in (*all_fixed(op), *curves(op))]
        for done, workload in enumerate(plan):
            progress(done, len(plan))
            found = _race([one for one in contenders if workload.op in one.ops], workload)
            timings += [one for one in found if one.note != "no autodiff"]
    dtypes = {one.name: one.dtype for one in contenders}
    versions = {name: number for one in contenders for name, number in one.versions.items()}
    return Timings(TIMINGS_FORMAT, threads, dtypes, versions, timings)


def _race(contenders: Sequence[_Contender], workload: Workload) -> list[Timing]:
    timings = {one.name: one.verify(workload) for one in contenders}
    running = [one for one in contenders if timings[one.name].status == "timed"]
    samples: dict[str, list[float]] = {one.name: [] for one in running}
    start, rng = monotonic(), Random()
    for rounds in range(_MOST_ROUNDS if workload.point is None else _LEAST_ROUNDS):
        if rounds >= _LEAST_ROUNDS and monotonic() - start > _SECONDS:
            break
        for one in rng.sample(running, len(running)):
            try:
                samples[one.name].append(
                    one.process.call(worker.batch, workload, timeout=one.timeout)
                )
            except (Died, RuntimeError) as ending:
                timings[one.name] = one.lost(timings[one.name], str(ending).splitlines()[-1])
                running.remove(one)
    for one in running:
        own, first = samples[one.name], samples[running[0].name]
        logs = [log(mine / theirs) for mine, theirs in zip(own, first, strict=True)]
        ratio = None if one is running[0] else interval(logs, 0.025)
        timings[one.name] = replace(timings[one.name], seconds=median(own), ratio=ratio)
    return list(timings.values())
