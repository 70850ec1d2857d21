"""The gate from start to end: build, discover, and restart until every benchmark is decided."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from time import monotonic
from typing import Any
from zlib import crc32

from filelock import FileLock
from platformdirs import user_cache_path

from seqlaws.errors import UsageError
from seqlaws.timings import GATE_FORMAT, Comparison, GateReport
from seqlaws_benchmarks.gate.building import Built, build
from seqlaws_benchmarks.gate.deciding import FALSE_ALARM_RATE, LOOKS, decide
from seqlaws_benchmarks.gate.measuring import BASE, HEAD, Benchmark, Pair, Stopped, measure

_DISCOVERY_SECONDS = 600


@dataclass(frozen=True)
class Options:
    threshold: float = 0.05
    patterns: Sequence[str] = ()  # a benchmark is taken if its name and parameters match any
    environment: str | None = None
    time_limit: float = 1200.0  # for measuring, once the first look has been reached
    cache: Path | None = None


def gate(
    config: Path,
    base: str,
    head: str | None,
    options: Options,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> GateReport:
    if sys.platform == "win32":
        raise UsageError("the gate runs on Linux and macOS only")
    try:
        patterns = [re.compile(one) for one in options.patterns or [""]]
    except re.error as error:
        raise UsageError(f"--bench {error.pattern!r} is no regular expression: {error}") from None
    with _cache_for(config.resolve(), options.cache) as cache, TemporaryDirectory() as scratch:
        built, rng = build(config.resolve(), base, head, options.environment, cache), Random()
        pair = Pair((built.base, built.head), Path(scratch), rng)
        try:
            benchmarks, notes = _discover(pair, built, patterns, Path(scratch))
            _restart_until_decided(pair, benchmarks, built, options, rng, progress)
        finally:
            pair.stop()
    verdicts = [one.verdict for one in benchmarks if one.verdict]
    return GateReport(
        GATE_FORMAT,
        *built.names,
        options.threshold,
        FALSE_ALARM_RATE,
        verdicts,
        built.notes + notes,
    )


@contextmanager
def _cache_for(config: Path, root: Path | None) -> Iterator[Path]:
    """Environments and builds are kept for each project. Two runs on one project take turns."""
    name = f"{config.parent.name}-{crc32(bytes(config)):08x}"
    folder = (root or user_cache_path("seqlaws") / "gate").resolve() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}. Try --cache") from error
    with FileLock(folder / "lock"):
        yield folder


def _discover(
    pair: Pair, built: Built, patterns: Sequence[re.Pattern[str]], scratch: Path
) -> tuple[list[Benchmark], list[str]]:
    """Those of either side: one whose module no longer imports has crashed, not gone away."""
    try:
        answers = pair.ask([{"do": "discover"}] * 2, _DISCOVERY_SECONDS, at_once=True)
    except Stopped as stopped:
        if stopped.reasons[BASE]:
            raise UsageError(
                f"cannot find the base's benchmarks: {stopped.reasons[BASE]}"
            ) from None
        return [Benchmark("", [], 0, (), verdict=_uncompared("discovery", stopped))], []
    notes = [
        f"a module of benchmarks does not import on the {name}: {error}"
        for name, sampler in zip(("base", "head"), pair.samplers, strict=True)
        for error in sampler.errors()
    ]
    base, head = (answer["packages"] for answer in answers)
    shared = sorted(base.keys() & head.keys() - {built.project})
    if moved := [
        f"{name} {base[name]} to {head[name]}" for name in shared if base[name] != head[name]
    ]:
        notes.append(f"versions differ: {', '.join(moved)}")

    benchmarks: dict[str, Benchmark] = {}
    caches: dict[str | None, list[Path] | Stopped] = {}
    for found in (found for answer in reversed(answers) for found in answer["found"]):
        for choice in found["choices"]:
            one = Benchmark(found["name"], choice, found["timeout"] or built.timeout, ())
            if one.label in benchmarks or not any(p.search(one.label) for p in patterns):
                continue
            if found["cache"] not in caches:
                caches[found["cache"]] = _folders(pair, found, one.timeout, scratch)
            if isinstance(folders := caches[found["cache"]], Stopped):
                one.verdict = _uncompared(one.label, folders)
            else:
                one.folders = folders
            benchmarks[one.label] = one
    if not benchmarks:
        raise UsageError("\n  ".join(["there is no time_ benchmark to measure", *notes]))
    return list(benchmarks.values()), notes


def _folders(
    pair: Pair, found: dict[str, Any], timeout: float, scratch: Path
) -> list[Path] | Stopped:
    """A folder for each side to run a benchmark in, with whatever its setup_cache made."""
    folders = [Path(mkdtemp(dir=scratch)) for _ in (BASE, HEAD)]
    if found["cache"]:
        requests = [{"do": "cache", "name": found["name"], "folder": str(one)} for one in folders]
        try:
            pair.ask(requests, found["cache_timeout"] or timeout)
        except Stopped as stopped:
            return stopped
        pair.stop()  # it ran unforked, and may have left anything behind
    return folders


def _uncompared(label: str, stopped: Stopped) -> Comparison:
    base, head = stopped.reasons
    if base in (None, "skipped") and head not in (None, "skipped"):
        return Comparison(label, "crashed", note=head or "")
    sides = ((name, why) for name, why in (("base", base), ("head", head)) if why)
    note = (
        f"on both: {base}" if base == head else "; ".join(f"on the {n}: {why}" for n, why in sides)
    )
    return Comparison(label, "not_compared", note=note)


def _restart_until_decided(
    pair: Pair,
    benchmarks: list[Benchmark],
    built: Built,
    options: Options,
    rng: Random,
    progress: Callable[[int, int], None],
) -> None:
    deadline = monotonic() + options.time_limit
    for restarts in range(1, LOOKS[-1] + 1):
        waiting = [one for one in benchmarks if not one.verdict]
        if not waiting:
            return
        progress(len(benchmarks) - len(waiting), len(benchmarks))
        for one in rng.sample(waiting, len(waiting)):
            try:
                measure(pair, one, built.may_fork, rng)
            except Stopped as stopped:
                one.verdict = _uncompared(one.label, stopped)
        pair.stop()
        is_last = restarts == LOOKS[-1] or (restarts >= LOOKS[0] and monotonic() > deadline)
        for one in waiting if is_last or restarts in LOOKS else ():
            if not one.verdict:
                status, ratio = decide(one.log_ratios, options.threshold, len(benchmarks))
                if is_last or status != "inconclusive":
                    base, head = (median(column) for column in zip(*one.seconds, strict=True))
                    one.verdict = Comparison(one.label, status, ratio, base, head, restarts)
