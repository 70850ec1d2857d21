"""Running units in worker processes, so that a target that hangs or dies fails only itself."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

import psutil

from seqlaws.errors import UsageError
from seqlaws.processes import Died, Process, watched
from seqlaws.requests import Limits, Request, Selection, Settings, Unit
from seqlaws.results import Result

if TYPE_CHECKING:
    from seqlaws.targets import Target

T = TypeVar("T")
Item = TypeVar("Item")

IMPORT_SECONDS = 120.0  # a large library on a cold disk
_USUAL_MEMORY = 8 * 2**30
# glibc then keeps a case's freed arrays for the next, instead of mapping and zeroing new ones.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(200 * 2**20)}


def new_process(limits: Limits, **variables: str) -> Process:
    usual = min(_USUAL_MEMORY, psutil.virtual_memory().total / 2)
    return Process(limits.memory * 2**30 if limits.memory else usual, variables)


class Workers:
    """Targets are named, not passed: each worker loads them, and this process never does."""

    def __init__(self, processes: Sequence[Process], timeout: float) -> None:
        self._processes, self._timeout = processes, timeout
        self._last_target: dict[Process, str] = {}
        self._fresh_bytes: dict[str, int] = {}  # of a worker that has only loaded each target
        self._threads = ThreadPoolExecutor(len(processes))
        self._idle: SimpleQueue[Process] = SimpleQueue()
        for process in processes:
            self._idle.put(process)

    def _turn_to(self, process: Process, target: str) -> Process:
        """Targets never share a process: two may have helper modules of the same name."""
        if self._last_target.setdefault(process, target) != target:
            self._last_target[process] = target
            process.stop()
        return process

    def select(self, names: Sequence[str], request: Request) -> list[Selection]:
        """What there is to check of each target."""

        def ask(process: Process, name: str) -> Selection:
            limit = max(self._timeout, IMPORT_SECONDS)
            try:
                found = self._turn_to(process, name).call(_select, name, request, timeout=limit)
            except Died as ending:
                raise UsageError(f"cannot load {name}: it {ending} on import") from ending
            self._fresh_bytes[name] = process.used_bytes()
            return found

        # A lone target is loaded in two workers at once: it nearly always has two units.
        asked = list(names) * (2 if len(names) == 1 < len(self._processes) else 1)
        futures = [self._submit(ask, name) for name in asked]
        return [future.result() for future in futures][: len(names)]

    def start(self, unit: Unit, settings: Settings) -> Future[list[Result]]:
        """Units are taken in the order in which they are started."""
        return self._submit(lambda process, one: self._check(process, one, settings), unit)

    def run(self, units: Sequence[Unit], settings: Settings) -> Iterator[tuple[Unit, list[Result]]]:
        """Each unit's results, as they come."""
        started = {self.start(unit, settings): unit for unit in units}
        return ((started[future], future.result()) for future in as_completed(started))

    def _submit(self, work: Callable[[Process, Item], T], item: Item) -> Future[T]:
        def do() -> T:
            process = self._idle.get()
            try:
                return work(process, item)
            finally:
                self._idle.put(process)

        return self._threads.submit(do)

    def _check(self, process: Process, unit: Unit, settings: Settings) -> list[Result]:
        """After a death the unit is run again, with the fatal call reported in place of made."""
        fatal: dict[int, str] = {}
        self._turn_to(process, unit.target).stop_if_bloated(self._fresh_bytes[unit.target])
        while True:
            try:
                return process.call(_check, unit, settings, fatal, timeout=self._timeout)
            except Died as ending:
                if ending.stretch < 0 or ending.stretch in fatal:
                    where = f"{unit.op} of {unit.target} in {unit.dtype}"
                    raise UsageError(f"while checking {where}, something {ending}") from None
                # Memory that a kernel has corrupted may be fatal only to the code that follows.
                fatal[ending.stretch] = (
                    f"{ending}{'' if ending.was_inside else ', after returning'}"
                )
                settings = replace(settings, shrinks=False)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.close()


@contextmanager
def start_workers(limits: Limits) -> Iterator[Workers]:
    workers = Workers(
        [new_process(limits, **_ALLOCATOR) for _ in range(limits.jobs)], limits.timeout
    )
    try:
        yield workers
    finally:
        workers.close()


# What follows runs in the workers. Only they import the engine, so that they start sooner.


@cache
def _target(name: str, law_files: tuple[str, ...], root: Path) -> "Target":
    from seqlaws.own_laws import load_laws
    from seqlaws.targets import describe, load

    sys.path.append(str(root.resolve()))
    load_laws(law_files)
    return describe(load(name), name)


def _select(name: str, request: Request) -> Selection:
    from seqlaws.selection import select

    with watched():
        target = _target(name, request.settings.law_files, request.settings.root)
    return select(target, request.ops, request.dtypes)


def _check(unit: Unit, settings: Settings, fatal: Mapping[int, str]) -> list[Result]:
    from seqlaws.calls import Killed
    from seqlaws.runner import check_unit

    stretches = count()

    @contextmanager
    def watch() -> Iterator[None]:
        with watched():
            if ending := fatal.get(next(stretches)):
                raise Killed(ending)
            yield

    target = _target(unit.target, settings.law_files, settings.root)
    return check_unit(target, unit.op, unit.dtype, settings, watch)
