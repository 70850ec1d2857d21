"""Checking and replaying, for Python callers and for the command alike."""

import operator
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from seqlaws.counterexamples import library_versions, read_counterexample
from seqlaws.errors import unknown_name
from seqlaws.laws import law_named
from seqlaws.profiles import PROFILES
from seqlaws.results import CONFORMANCE, RESULTS_FORMAT, Report, Result
from seqlaws.runner import Settings, check_unit
from seqlaws.selection import Selection, Unit, refuse_unknown, refuse_unmet, select
from seqlaws.targets import Target, describe, installed_backends, load
from seqlaws.workers import start_workers

STORE = Path(".seqlaws")


@dataclass(frozen=True)
class Request:
    """A run, less its targets. None asks for every operation or dtype."""

    ops: Sequence[str] | None
    dtypes: Sequence[str] | None
    settings: Settings


def check(
    target: Any,
    *,
    ops: Sequence[str] | None = None,
    dtypes: Sequence[str] | None = None,
    profile: str = "default",
    seed: int | None = None,
    store: str | PathLike[str] | None = STORE,
) -> Report:
    """Check a TARGET, or a backend itself, in this process.

    Counterexamples are kept in the folder `store` and tried first next time; None keeps none.
    Raises UsageError if the target does not load or an argument makes no sense.
    """
    return run_here(target, check_request(ops, dtypes, profile, seed, store))


def replay(file: str | PathLike[str], target: Any = None) -> Report:
    """Run a saved counterexample again in this process, on its own target or on another."""
    name, request = replay_request(Path(file))
    return run_here(name if target is None else target, request)


def check_request(
    ops: Sequence[str] | None,
    dtypes: Sequence[str] | None,
    profile: str,
    seed: int | None,
    store: str | PathLike[str] | None,
) -> Request:
    ops, dtypes = ([names] if isinstance(names, str) else names for names in (ops, dtypes))
    refuse_unknown(ops, dtypes)
    if profile not in PROFILES:
        raise unknown_name("profile", profile, PROFILES)
    chosen = secrets.randbelow(10**6) if seed is None else operator.index(seed)
    return Request(ops, dtypes, Settings(profile, chosen, None if store is None else Path(store)))


def replay_request(path: Path) -> tuple[str, Request]:
    """The saved target, and the run that tries the saved law and conformance on the saved input."""
    saved = read_counterexample(path)
    laws = {law_named(saved.law).name, CONFORMANCE}
    settings = Settings("quick", saved.seed, laws=laws, replay=path)
    return saved.target, Request([saved.op], [saved.dtype], settings)


def run_here(target: Any, request: Request) -> Report:
    described, settings = open_target(target), request.settings
    selection = select(described, request.ops, request.dtypes)
    refuse_unmet([selection], request.ops, request.dtypes)
    results = {u: check_unit(described, u.op, u.dtype, settings) for u in selection.units}
    return _report([selection], results, settings)


def run_in_workers(
    names: Sequence[str],
    request: Request,
    *,
    jobs: int,
    timeout: float,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Check TARGETs in worker processes; with none, the bundled backends that are installed."""
    results: dict[Unit, list[Result]] = {}
    with start_workers(jobs, timeout) as workers:
        names = list(dict.fromkeys(names or installed_backends()))
        selections = [workers.select(name, request.ops, request.dtypes) for name in names]
        refuse_unmet(selections, request.ops, request.dtypes)
        units = [unit for selection in selections for unit in selection.units]
        progress(0, len(units))
        for unit, found in workers.run(units, request.settings):
            results[unit] = found
            progress(len(results), len(units))
    return _report(selections, results, request.settings)


def open_target(target: Any) -> Target:
    if isinstance(target, str | PathLike):
        return describe(load(str(target)), str(target))
    return describe(target, _name_of(target))


def _name_of(backend: Any) -> str:
    """A TARGET that loads this backend, where there is one."""
    if isinstance(backend, ModuleType):
        from_file = backend.__name__.startswith(("seqlaws_target_", "__main__"))
        return (from_file and getattr(backend, "__file__", None)) or backend.__name__
    if hasattr(backend, "__qualname__"):
        return f"{backend.__module__}:{backend.__qualname__}"
    return f"<{type(backend).__name__} object>"


def _report(
    selections: Sequence[Selection], results: Mapping[Unit, list[Result]], settings: Settings
) -> Report:
    return Report(
        format=RESULTS_FORMAT,
        seed=settings.seed,
        profile=settings.profile,
        versions=library_versions(*(selection.array_library for selection in selections)),
        results=[r for selection in selections for unit in selection.units for r in results[unit]],
        unchecked=[note for selection in selections for note in selection.unchecked],
    )
