"""A whole run: from what is asked, through workers, to a report. The engine is not imported."""

import operator
import secrets
from collections.abc import Callable, Mapping, Sequence

from seqlaws.errors import UsageError, unknown_name
from seqlaws.merging import take_shard
from seqlaws.names import installed_backends
from seqlaws.profiles import PROFILES
from seqlaws.requests import Limits, Request, Selection, Settings, Unit
from seqlaws.results import RESULTS_FORMAT, Report, Result, Shard
from seqlaws.workers import start_workers


def chosen_seed(seed: int | None) -> int:
    return secrets.randbelow(10**6) if seed is None else operator.index(seed)


def known_profile(profile: str) -> str:
    if profile not in PROFILES:
        raise unknown_name("profile", profile, PROFILES)
    return profile


def run_in_workers(
    names: Sequence[str],
    request: Request,
    limits: Limits,
    shard: tuple[int, int] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Check TARGETs, or else the bundled backends. After Ctrl-C, the report is partial."""
    results: dict[Unit, list[Result]] = {}
    names, mark = list(dict.fromkeys(names or installed_backends())), None
    with start_workers(limits) as workers:
        selections = workers.select(names, request)
        refuse_unmet(selections, request)
        units = [unit for selection in selections for unit in selection.units]
        if shard:
            units, mark = take_shard(units, *shard, request.settings)
        try:
            progress(0, len(units))
            for unit, found in workers.run(units, request.settings):
                results[unit] = found
                progress(len(results), len(units))
        except KeyboardInterrupt:
            pass
    return report_of(selections, results, request.settings, mark, len(results) < len(units))


def refuse_unmet(selections: Sequence[Selection], request: Request) -> None:
    """An operation or dtype that was asked for by name and that no target has is an error."""
    units = [unit for selection in selections for unit in selection.units]
    met = {unit.op for unit in units} | {unit.dtype for unit in units}
    if unmet := [n for n in (*(request.ops or ()), *(request.dtypes or ())) if n not in met]:
        notes = [note for selection in selections for note in selection.unchecked]
        reasons = "".join(f"\n  {note.target}: {note.what}" for note in notes)
        raise UsageError(f"nothing to check for {', '.join(unmet)}. Not checked:{reasons}")


def report_of(
    selections: Sequence[Selection],
    results: Mapping[Unit, list[Result]],
    settings: Settings,
    shard: Shard | None = None,
    partial: bool = False,
) -> Report:
    return Report(
        format=RESULTS_FORMAT,
        seed=settings.seed,
        profile=settings.profile,
        versions={name: one for chosen in selections for name, one in chosen.versions.items()},
        results=[r for chosen in selections for u in chosen.units for r in results.get(u, ())],
        unchecked=[note for chosen in selections for note in chosen.unchecked],
        shard=shard,
        partial=partial,
    )
