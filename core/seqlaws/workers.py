"""Running units in worker processes, so that a target that hangs or dies fails only itself."""

import faulthandler
import mmap
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from pebble import ProcessExpired, ProcessPool

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.errors import UsageError
from seqlaws.expect import Violation, Witness
from seqlaws.failures import breach_of, diagnose, save
from seqlaws.laws import Law, law_named, operation
from seqlaws.results import Result
from seqlaws.runner import Settings, check_unit, samples
from seqlaws.selection import Selection, Unit, select
from seqlaws.targets import Target, describe, load
from seqlaws.trials import quietly

_NOTE_BYTES = 256
_IMPORT_SECONDS = 120.0  # a large library on a cold disk


@dataclass(frozen=True)
class Workers:
    """Targets are named, not passed: each worker loads them, and this process never does."""

    pool: ProcessPool
    scratch: Path
    timeout: float

    def select(
        self, name: str, ops: Sequence[str] | None, dtypes: Sequence[str] | None
    ) -> Selection:
        limit = max(self.timeout, _IMPORT_SECONDS)
        try:
            selection: Selection = self.pool.schedule(
                _select, [name, ops, dtypes], timeout=limit
            ).result()
        except ProcessExpired as error:
            raise UsageError(f"cannot load {name}: it {_ending(error)} on import") from error
        except TimeoutError as error:
            raise UsageError(f"cannot load {name}: its import took over {limit:g} s") from error
        return selection

    def run(self, units: Sequence[Unit], settings: Settings) -> Iterator[tuple[Unit, list[Result]]]:
        """Each unit's results, as they come."""
        notes = {unit: self.scratch / str(number) for number, unit in enumerate(units)}
        futures: dict[Future[list[Result]], Unit] = {
            self.pool.schedule(_check, [unit, settings, self.timeout, notes[unit]]): unit
            for unit in units
        }
        for future in as_completed(futures):
            unit = futures[future]
            try:
                yield unit, future.result()
            except ProcessExpired as error:
                yield unit, [self._post_mortem(unit, settings, notes[unit], error)]

    def _post_mortem(
        self, unit: Unit, settings: Settings, note: Path, error: ProcessExpired
    ) -> Result:
        words = note.read_bytes().rstrip(b"\0 ").decode().split() if note.exists() else []
        if len(words) != 3 or words[0] != "in":
            raise RuntimeError(f"the worker for {unit} {_ending(error)} outside the target")
        hung = note.with_suffix(".log").read_text().startswith("Timeout")
        message = f"gave no answer within {self.timeout:g} s" if hung else _ending(error)
        task = [unit, settings, words[1], int(words[2]), message]
        result: Result = self.pool.schedule(_blame, task).result()
        return result


@contextmanager
def start_workers(jobs: int, timeout: float) -> Iterator[Workers]:
    pool = ProcessPool(jobs, initializer=_prepare, context=get_context("spawn"))
    with TemporaryDirectory(prefix="seqlaws-") as scratch:
        try:
            yield Workers(pool, Path(scratch), timeout)
        finally:
            pool.stop()
            pool.join()


def _ending(error: ProcessExpired) -> str:
    code = error.exitcode
    how = f"signal {-code}" if code < 0 else f"exit code {code}"
    return f"ended the process with {how}"


def _prepare() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a target prints is not the report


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
