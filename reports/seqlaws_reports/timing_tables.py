"""What every rendering says of `seqlaws bench`'s timings."""

from collections import defaultdict
from math import log
from statistics import linear_regression

from rich.console import Console
from rich.text import Text

from seqlaws.errors import printable
from seqlaws.timings import Timing, Timings
from seqlaws_reports.quantities import amount, duration, times
from seqlaws_reports.terminal import plain_table

COLUMNS = ("workload", "target", "time", "time / the first's (95%)", "peak memory", "error")
GROWTH_COLUMNS = ("operation", "target", "axis", "time grows as")

Curves = dict[tuple[str, str], dict[str, list[Timing]]]


def label(timing: Timing) -> str:
    size = "" if timing.size is None else f" {timing.size}"
    backward = ", backward" if timing.direction == "backward" else ""
    return f"{timing.op}, {timing.workload}{size}{backward}"


def rows(measured: Timings) -> list[tuple[str, ...]]:
    """The workloads of fixed size, and any point of a curve that was wrong."""
    return [_row(one) for one in measured.timings if one.size is None or one.status == "wrong"]


def _row(one: Timing) -> tuple[str, ...]:
    if one.seconds is None:
        return label(one), one.target, "WRONG" if one.status == "wrong" else "-", one.note, "", ""
    return (
        label(one),
        one.target,
        duration(one.seconds),
        times(one.ratio) if one.ratio else "",
        "" if one.peak_bytes is None else amount(one.peak_bytes),
        "" if one.worst is None else f"{one.worst:.1%}",
    )


def curves(measured: Timings) -> Curves:
    """For each operation and axis, each target's timed points."""
    found: Curves = defaultdict(lambda: defaultdict(list))
    for one in measured.timings:
        if one.size and one.seconds:
            found[one.op, one.workload][one.target].append(one)
    return found


def growth_rows(measured: Timings) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = []
    for (op, axis), lines in curves(measured).items():
        for target, points in lines.items():
            last = points[-3:]  # overhead hides the growth among the first
            if len({one.size for one in last}) > 1:
                span = f"{axis} {last[0].size} to {last[-1].size}"
                found.append((op, target, span, f"{axis}^{_exponent(last):.2f}"))
    return found


def _exponent(points: list[Timing]) -> float:
    sizes, seconds = zip(*((log(p.size or 1), log(p.seconds or 1)) for p in points), strict=True)
    return linear_regression(sizes, seconds).slope


def setting(measured: Timings) -> str:
    dtypes = ", ".join(f"{target} in {dtype}" for target, dtype in measured.dtypes.items())
    return f"{measured.threads} thread(s); {dtypes}. The error is a share of the allowance."


def print_timings(measured: Timings, console: Console) -> None:
    for columns, lines in ((COLUMNS, rows(measured)), (GROWTH_COLUMNS, growth_rows(measured))):
        table, previous = plain_table(*columns), None
        for first, *others in lines:
            style = "red" if "WRONG" in others else ""
            cells = ("" if first == previous else first, *others)
            table.add_row(*(Text(printable(cell)) for cell in cells), style=style)
            previous = first
        if lines:
            console.print(table)
    console.print(Text(printable(setting(measured))), soft_wrap=True)
    if measured.exit_code:
        ending = ("", "FAILED: a wrong result was given no time", "NO VERDICT: nothing was timed")
        console.print(Text(ending[measured.exit_code], "bold red"))
