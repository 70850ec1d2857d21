"""Splitting a run into shards, and joining reports."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import msgspec

from seqlaws.claims import CLAIMS_FORMAT, Claims
from seqlaws.errors import UsageError
from seqlaws.files import decode_json, decode_versioned, read_text
from seqlaws.requests import Settings, Unit
from seqlaws.results import RESULTS_FORMAT, Report, Shard
from seqlaws.timings import TIMINGS_FORMAT, Timings


def take_shard(
    units: Sequence[Unit], index: int, count: int, settings: Settings
) -> tuple[list[Unit], Shard]:
    """Every `count`-th unit, and the mark by which the other shards of this run are known."""
    run = crc32(ascii((units, settings.profile, settings.seed)).encode())
    return list(units[index - 1 :: count]), Shard(index, count, f"{run:08x}")


class _Kind(msgspec.Struct):
    timings: msgspec.Raw = msgspec.Raw()
    claims: msgspec.Raw = msgspec.Raw()


def read_results(paths: Sequence[Path]) -> tuple[list[Report], list[Timings | Claims]]:
    """Files that `check`, `model`, `bench` or the measuring of claims wrote."""
    reports, measured = [], list[Timings | Claims]()
    for path in paths:
        text, what = read_text(path), f"the results {path}"
        kind = decode_json(text, _Kind, what)
        if kind.timings:
            measured.append(decode_versioned(text, Timings, TIMINGS_FORMAT, f"the timings {path}"))
        elif kind.claims:
            measured.append(decode_versioned(text, Claims, CLAIMS_FORMAT, f"the claims {path}"))
        else:
            reports.append(decode_versioned(text, Report, RESULTS_FORMAT, what))
    return reports, measured


def merge(reports: Sequence[Report]) -> Report:
    """One report of them all. A sharded run must be there whole."""
    runs: dict[tuple[str, int], list[int]] = defaultdict(list)
    for shard in (report.shard for report in reports if report.shard):
        runs[shard.run, shard.count].append(shard.index)
    for (_, count), given in runs.items():
        if twice := [index for index in given if given.count(index) > 1]:
            raise UsageError(f"shard {twice[0]}/{count} is given twice")
        if len(given) < count:
            first = next(index for index in range(1, count + 1) if index not in given)
            more = f", and {count - len(given) - 1} more" if len(given) < count - 1 else ""
            hint = " Shards must share their targets, options and seed." if len(runs) > 1 else ""
            raise UsageError(f"shard {first}/{count} is missing{more}.{hint}")
    seeds = list(dict.fromkeys(s for report in reports for s in (report.seed, *report.other_seeds)))
    return Report(
        format=RESULTS_FORMAT,
        seed=seeds[0],
        other_seeds=seeds[1:],
        profile=", ".join(dict.fromkeys(report.profile for report in reports)),
        versions={name: one for report in reports for name, one in report.versions.items()},
        results=[result for report in reports for result in report.results],
        unchecked=list(dict.fromkeys(note for report in reports for note in report.unchecked)),
        partial=any(report.partial for report in reports),
    )
