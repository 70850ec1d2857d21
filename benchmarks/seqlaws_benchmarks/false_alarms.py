"""Hunts for false alarms: the deep profile on all that is known to be right. See `nox -s deep`."""

import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from seqlaws.files import as_json, write_atomically
from seqlaws.merging import read_results
from seqlaws.names import MODEL, installed_backends
from seqlaws.requests import Settings, Unit
from seqlaws.results import CONFORMANCE, RESULTS_FORMAT, Report, Result
from seqlaws.runner import check_unit
from seqlaws.selection import select
from seqlaws.targets import Target, describe, load
from seqlaws_impls.gallery import unusual_entries
from seqlaws_reports.terminal import print_report

_MOST_INCONCLUSIVE = 0.05


@cache
def _targets() -> dict[str, Target]:
    backends = {name: load(name) for name in installed_backends()}
    backends |= {entry.name: entry.backend for entry in unusual_entries()}
    return {name: describe(backend, name) for name, backend in backends.items()}


def _check(seed: int, folder: Path | None, unit: Unit) -> list[Result]:
    kept = folder and folder / f"{unit.target}-{unit.op}-{unit.dtype}-{seed}.json"
    if kept and kept.exists():
        return read_results([kept])[0][0].results
    results = check_unit(_targets()[unit.target], unit.op, unit.dtype, Settings("deep", seed))
    report = Report(RESULTS_FORMAT, seed, "deep", {}, results, [])
    if report.failures:  # said at once: the run is long
        print_report(report, Console(), summary=False)
    elif kept:
        write_atomically(kept, as_json(report))
    return results


@click.command()
@click.option("--op", "ops", multiple=True, help="Only this operation; repeatable.")
@click.option("--seed", default=0)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep each unit that holds in this folder, and do not run those that are there.",
)
def main(ops: Sequence[str], seed: int, keep: Path | None) -> None:
    """Exit 1 on any failure, or if 5% of some law's cases in some dtype are inconclusive."""
    units = [unit for one in _targets().values() for unit in select(one, ops or None, None).units]
    units = [unit for unit in units if unit.op != MODEL or unit.target in installed_backends()]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        done = track(pool.map(partial(_check, seed, keep), units), "Checking", total=len(units))
        results = [result for found in done for result in found]

    cases: Counter[tuple[str, str, str]] = Counter()
    inconclusive: Counter[tuple[str, str, str]] = Counter()
    for result in results:
        cases[result.law, result.op, result.dtype] += result.cases
        inconclusive[result.law, result.op, result.dtype] += result.inconclusive
    shares = {key: inconclusive[key] / count for key, count in cases.items() if count}
    vaguest = sorted(shares, key=shares.__getitem__, reverse=True)[:8]
    counts = [result.cases for result in results if result.law == CONFORMANCE]
    failed = sum(result.status == "failed" for result in results)
    click.echo(f"{failed} failures in {sum(counts):,} cases, over {len(units)} units")
    click.echo(f"fewest cases for one target, operation and dtype: {min(counts):,}")
    for key in vaguest:
        click.echo(f"inconclusive: {shares[key]:.1%} of {' '.join(key)}")
    sys.exit(bool(failed) or shares[vaguest[0]] >= _MOST_INCONCLUSIVE)


if __name__ == "__main__":
    main()
