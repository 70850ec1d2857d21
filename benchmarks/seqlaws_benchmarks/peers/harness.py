"""The time to a verdict. Commands start cold, in a folder of their own."""

import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

from seqlaws.names import OPERATION_NAMES
from seqlaws.profiles import PROFILES
from seqlaws.requests import Settings
from seqlaws.runner import check_unit
from seqlaws.targets import open_target
from seqlaws_benchmarks.gallery_score import results_of
from seqlaws_benchmarks.peers.racing import Row
from seqlaws_benchmarks.plain_methods import comparable, plain_hypothesis
from seqlaws_impls.gallery import faulty_entries

_SEQLAWS = str(Path(sys.executable).with_name("seqlaws"))
_CHECK = (_SEQLAWS, "check", "--seed", "0")
_SOFTMAX = """import numpy as np
def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
"""


def _cold(*command: str) -> tuple[float, int]:
    """Its seconds, and the most bytes that any of its workers was seen to hold."""
    with TemporaryDirectory() as folder:
        Path(folder, "mine.py").write_text(_SOFTMAX)
        start, most = perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                most = max([most, *(child.memory_info().rss for child in process.children())])
                process.wait(0.1)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return perf_counter() - start, most


def _within(work: str, seconds: float, most: float) -> Row:
    return Row(work, f"{seconds:.{2 if seconds < 1 else 1}f} s", f"{most:g} s", seconds <= most)


def _quick_against_plain() -> Iterator[Row]:
    ours, theirs, caught = 0.0, 0.0, 0
    for entry in faulty_entries():
        start = perf_counter()
        caught += any(result.failure for result in results_of(entry.name, "quick", 0))
        if comparable(entry):
            middle = perf_counter()
            plain_hypothesis(entry, 0)
            ours, theirs = ours + middle - start, theirs + perf_counter() - middle
    share = caught / len(faulty_entries())
    yield Row("Faults that the quick profile catches", f"{share:.0%}", "90%", share >= 0.9)
    shown = f"{theirs / ours:.1f}x; {ours:.0f} s"
    yield Row("Its speed on them against plain Hypothesis", shown, "1x, toward 2x", ours <= theirs)


def _tenfold() -> Row:
    target, seconds, peaks = open_target("numpy"), [], []
    usual = PROFILES["default"]
    counts = ("small", "ladder", "long", "longest", "wide", "crossed", "bulk", "drawn")
    PROFILES["tenfold"] = replace(usual, **{name: 10 * getattr(usual, name) for name in counts})
    for profile in ("quick", "default", "tenfold"):
        check = partial(check_unit, target, "linear", "float32", Settings(profile, 0))
        start = perf_counter()
        check()
        seconds.append(perf_counter() - start)
        tracemalloc.start()  # which is exact, where the process's size depends on what ran before
        check()
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    del PROFILES["tenfold"]
    shown = f"{seconds[2] / seconds[1]:.1f}x the time; {peaks[1]:.0f} and {peaks[2]:.0f} MiB"
    is_met = seconds[2] <= 11 * seconds[1] and peaks[2] <= 1.1 * peaks[1]
    return Row("Ten times the cases of linear", shown, "10x; no more", is_met)


def rows() -> Iterator[Row]:
    yield from _quick_against_plain()
    yield _tenfold()
    ways = {
        "the command": (*_CHECK, "mine.py"),
        "`seqlaws.check`": (
            sys.executable,
            "-c",
            "import seqlaws; assert seqlaws.check('mine.py').passed",
        ),
        "pytest": (sys.executable, "-m", "pytest", "-q", "--seqlaws", "mine.py"),
    }
    for name, command in ways.items():
        yield _within(
            f"A NumPy softmax, by {name}", median(_cold(*command)[0] for _ in range(3)), 2
        )
    yield _within("`--help`", median(_cold(_SEQLAWS, "--help")[0] for _ in range(5)), 0.3)
    some = (*_CHECK, "numpy", "--profile", "quick")
    gain = _cold(*some, "--jobs", "1")[0] / _cold(*some, "--jobs", "2")[0]
    yield Row(
        "Two jobs against one, NumPy backend, quick", f"{gain:.2f}x", "1.7x", gain >= 1.7, "2x"
    )


def whole_backend_rows() -> Iterator[Row]:
    dtypes = ("--dtype", "float32", "--dtype", "float64")
    each = {op: _cold(*_CHECK, "numpy", "--op", op, *dtypes)[0] for op in OPERATION_NAMES}
    slowest = max(each, key=each.__getitem__)
    yield _within("One NumPy operation in two dtypes: the median", median(each.values()), 5)
    yield _within(f"The slowest, {slowest}", each[slowest], 5)
    yield _within("The NumPy backend", _cold(*_CHECK, "numpy")[0], 30)
    seconds, most = _cold(*_CHECK)
    yield _within("All three backends", seconds, 90)
    yield Row("Their largest worker", f"{most / 1e9:.2f} GB", "1 GB", most < 1e9)
