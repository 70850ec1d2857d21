"""Checking and replaying in the calling process."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from seqlaws.counterexamples import read_counterexample
from seqlaws.expected import ExpectedFailure, listed, refuse_unknown_in
from seqlaws.laws import law_named
from seqlaws.names import CHECKED_NAMES, rebased, refuse_unknown
from seqlaws.own_laws import load_laws
from seqlaws.requests import STORE, Request, Settings
from seqlaws.results import CONFORMANCE, Report
from seqlaws.runner import check_unit
from seqlaws.runs import chosen_seed, known_profile, refuse_unmet, report_of
from seqlaws.selection import select
from seqlaws.targets import open_target


def check(
    target: Any,
    *,
    ops: Sequence[str] | None = None,
    dtypes: Sequence[str] | None = None,
    profile: str = "default",
    seed: int | None = None,
    store: str | PathLike[str] | None = STORE,
    expected_failures: Sequence[ExpectedFailure] = (),
) -> Report:
    """Check a TARGET, or a backend itself, in this process.

    Counterexamples are kept in the folder `store` and tried first next time; None keeps none.
    Raises UsageError if the target does not load or an argument makes no sense.
    """
    ops, dtypes = (None if names is None else listed(names) for names in (ops, dtypes))
    refuse_unknown(ops, dtypes, CHECKED_NAMES)
    refuse_unknown_in(expected_failures)
    folder = None if store is None else Path(store)
    settings = Settings(
        known_profile(profile), chosen_seed(seed), folder, expected=expected_failures
    )
    return run_here(target, Request(ops, dtypes, settings))


def replay(file: str | PathLike[str], target: Any = None) -> Report:
    """Run a saved counterexample again in this process, on its own target or on another."""
    name, request = replay_request(Path(file))
    return run_here(name if target is None else target, request)


def replay_request(
    path: Path, law_files: tuple[str, ...] = (), root: Path = Path()
) -> tuple[str, Request]:
    """The saved target, and the run that tries the saved law and conformance on the saved input."""
    saved = read_counterexample(path)
    load_laws(law_files)
    laws = {law_named(saved.law).name, CONFORMANCE}
    settings = Settings("quick", saved.seed, laws=laws, replay=path, law_files=law_files, root=root)
    return rebased(saved.target, root, Path()), Request([saved.op], [saved.dtype], settings)


def run_here(target: Any, request: Request) -> Report:
    described, settings = open_target(target), request.settings
    selection = select(described, request.ops, request.dtypes)
    refuse_unmet([selection], request)
    results = {u: check_unit(described, u.op, u.dtype, settings) for u in selection.units}
    return report_of([selection], results, settings)
