"""The gate's report, for the terminal and as Markdown for a pull request."""

import re
from collections import Counter

from rich.console import Console
from rich.text import Text

from seqlaws.errors import one_line
from seqlaws.timings import Comparison, GateReport
from seqlaws_reports.quantities import duration, times
from seqlaws_reports.terminal import plain_table

_COLUMNS = ("verdict", "benchmark", "base", "head", "head / base", "restarts")
# In the order in which they are listed.
_STYLES = {
    "crashed": "red",
    "slower": "red",
    "inconclusive": "yellow",
    "not_compared": "yellow",
    "faster": "green",
    "unchanged": "",
}


def _ordered(report: GateReport) -> list[Comparison]:
    return sorted(report.benchmarks, key=lambda one: list(_STYLES).index(one.status))


def _cells(one: Comparison) -> list[str]:
    cells = [one.status.replace("_", " "), one_line(one.name)]
    if not (one.ratio and one.base_seconds and one.head_seconds):
        return [*cells, "", "", one.note, ""]
    measured = duration(one.base_seconds), duration(one.head_seconds), times(one.ratio)
    return [*cells, *measured, str(one.restarts)]


def _verdict(report: GateReport) -> str:
    counts = Counter(one.status.replace("_", " ") for one in _ordered(report))
    listed = ", ".join(f"{count} {status}" for status, count in counts.items())
    word = ("PASSED", "FAILED", "NO VERDICT")[report.exit_code]
    return f"{word}: {listed} (threshold {report.threshold * 100:g}%)"


def print_gate(report: GateReport, console: Console) -> None:
    console.print(Text(one_line(f"{report.head} against {report.base}"), "bold"))
    table = plain_table(*_COLUMNS)
    for one in _ordered(report):
        table.add_row(*map(Text, _cells(one)), style=_STYLES[one.status])
    console.print(table)
    for note in report.notes:
        console.print(Text(f"Note: {one_line(note)}"), soft_wrap=True)
    style = ("bold green", "bold red", "bold yellow")[report.exit_code]
    console.print(Text(_verdict(report), style), soft_wrap=True)


def _code(text: str) -> str:
    """A code span is the one place where Markdown takes no text for a link, tag or mention."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {one_line(text)} {fence}" if text else ""


def markdown(report: GateReport) -> bytes:
    rows = [list(_COLUMNS), ["---"] * len(_COLUMNS)]
    for one in _ordered(report):
        status, name, base, head, outcome, restarts = _cells(one)
        status = f"**{status}**" if _STYLES[one.status] in ("red", "yellow") else status
        rows.append([status, _code(name), base, head, _code(one.note) or outcome, restarts])
    lines = [
        f"### Speed gate: {_verdict(report)}\n",
        f"{_code(report.head)} against {_code(report.base)}. With nothing changed, at most "
        f"{report.false_alarm_rate:.0%} of runs should fail.\n",
        *("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows),
        "",
        *(f"- {_code(note)}" for note in report.notes),
    ]
    return "\n".join(lines).encode() + b"\n"
