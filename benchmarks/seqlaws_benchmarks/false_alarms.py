"""Hunts for false alarms: the deep profile on all that is known to be right. See `nox -s deep`."""

import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import click
from rich.console import Console
from rich.progress import track

from seqlaws.names import installed_backends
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


def _check(seed: int, unit: Unit) -> list[Result]:
    results = check_unit(_targets()[unit.target], unit.op, unit.dtype, Settings("deep", seed))
    if any(result.status == "failed" for result in results):  # said at once: the run is long
        print_report(
            Report(RESULTS_FORMAT, seed, "deep", {}, results, []), Console(), summary=False
        )
    return results


@click.command()
@click.option("--op", "ops", multiple=True, help="Only this operation; repeatable.")
@click.option("--seed", default=0)
def main(ops: Sequence[str], seed: int) -> None:
    """Exit 1 on any failure, or if 5% of some law's cases in some dtype are inconclusive."""
    units = [unit for one in _targets().values() for unit in select(one, ops or None, None).units]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        done = track(pool.map(partial(_check, seed), units), "Checking", total=len(units))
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
