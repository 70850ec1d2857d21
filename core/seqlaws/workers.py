"""Running units in worker processes, so that a target that hangs or dies fails only itself."""

import faulthandler
import mmap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.errors import UsageError
from seqlaws.expect import Violation, Witness
from seqlaws.failures import breach_of, diagnose, save
from seqlaws.laws import Law, law_named, operation
from seqlaws.processes import Died, Process
from seqlaws.results import Result
from seqlaws.runner import Settings, check_unit, samples
from seqlaws.selection import Selection, Unit, select
from seqlaws.targets import Target, describe, load, named_backends
from seqlaws.trials import quietly

_NOTE_BYTES = 256
_IMPORT_SECONDS = 120.0  # a large library on a cold disk


class Workers:
    """Targets are named, not passed: each worker loads them, and this process never does."""

    def __init__(self, processes: Sequence[Process], scratch: Path, timeout: float) -> None:
        self._processes, self._scratch, self._timeout = processes, scratch, timeout
        self._last_target: dict[Process, str] = {}
        self._named = set(named_backends())

    def _turn_to(self, process: Process, target: str) -> Process:
        """Users' targets never share a process: two may have helper modules of the same name."""
        last, self._last_target[process] = self._last_target.get(process, target), target
        if last != target and not {last, target} <= self._named:
            process.stop()
        return process

    def select(
        self, name: str, ops: Sequence[str] | None, dtypes: Sequence[str] | None
    ) -> Selection:
        limit = max(self._timeout, _IMPORT_SECONDS)
        try:
            return self._turn_to(self._processes[0], name).call(
                _select, name, ops, dtypes, limit=limit
            )
        except Died as ending:
            raise UsageError(f"cannot load {name}: it {ending} on import") from ending

    def run(self, units: Sequence[Unit], settings: Settings) -> Iterator[tuple[Unit, list[Result]]]:
        """Each unit's results, as they come."""
        idle: SimpleQueue[Process] = SimpleQueue()
        for process in self._processes:
            idle.put(process)

        def check(number: int, unit: Unit) -> tuple[Unit, list[Result]]:
            process = self._turn_to(idle.get(), unit.target)
            try:
                return unit, self._check(process, unit, settings, self._scratch / str(number))
            finally:
                idle.put(process)

        threads = ThreadPoolExecutor(len(self._processes))
        try:
            futures = [threads.submit(check, number, unit) for number, unit in enumerate(units)]
            yield from (future.result() for future in as_completed(futures))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _check(self, process: Process, unit: Unit, settings: Settings, note: Path) -> list[Result]:
        try:
            return process.call(_check, unit, settings, self._timeout, note)
        except Died as ending:
            words = note.read_bytes().rstrip(b"\0 ").decode().split() if note.exists() else []
            if len(words) != 3 or words[0] != "in":
                raise RuntimeError(f"{unit} {ending}, outside the target") from ending
            hung = note.with_suffix(".log").read_text().startswith("Timeout")
            message = f"gave no answer within {self._timeout:g} s" if hung else str(ending)
            return [process.call(_blame, unit, settings, words[1], int(words[2]), message)]


@contextmanager
def start_workers(jobs: int, timeout: float) -> Iterator[Workers]:
    processes = [Process() for _ in range(jobs)]
    with TemporaryDirectory(prefix="seqlaws-", ignore_cleanup_errors=True) as scratch:
        try:
            yield Workers(processes, Path(scratch), timeout)
        finally:
            for process in processes:
                process.close()


@cache
def _target(name: str) -> Target:
    return describe(load(name), name)


def _select(name: str, ops: Sequence[str] | None, dtypes: Sequence[str] | None) -> Selection:
    return select(_target(name), ops, dtypes)


def _check(unit: Unit, settings: Settings, timeout: float, note_path: Path) -> list[Result]:
    """Check a unit, keeping a note of where it has got to in a file that outlives a crash."""
    note_path.write_bytes(bytes(_NOTE_BYTES))
    with (
        note_path.open("r+b") as file,
        mmap.mmap(file.fileno(), _NOTE_BYTES) as note,
        note_path.with_suffix(".log").open("w") as log,
    ):

        def announce(law: Law, case: Case) -> None:
            note[:] = f"-- {law.name} {case.seed}".encode().ljust(_NOTE_BYTES)

        @contextmanager
        def watch() -> Iterator[None]:
            note[:2] = b"in"
            faulthandler.dump_traceback_later(timeout, exit=True, file=log)
            try:
                yield
            finally:
                faulthandler.cancel_dump_traceback_later()
                note[:2] = b"--"

        return check_unit(_target(unit.target), unit.op, unit.dtype, settings, watch, announce)


def _blame(unit: Unit, settings: Settings, law_name: str, case_seed: int, message: str) -> Result:
    """The failure for a trial that killed its worker. The target is not called again."""
    call, law = Call(_target(unit.target), operation(unit.op)), law_named(law_name)
    with quietly():
        cases = enumerate((sample.case for sample in samples(call, unit.dtype, settings)), 1)
        count, case = next((n, case) for n, case in cases if case.seed == case_seed)
        violation = Violation(message, witness=Witness("raises", (case,)))
        breach, failure = diagnose(call, breach_of(call, law, case, violation), seconds=0)
        if settings.store:
            failure = save(call, breach, failure, settings.seed, settings.store)
    note = "the other laws were cut short"
    return Result(
        unit.target, unit.op, law_name, unit.dtype, "failed", count, note=note, failure=failure
    )
