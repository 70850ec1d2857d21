"""A report for the terminal: each cause of failure, a table, what was not checked, the verdict."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from seqlaws.errors import printable
from seqlaws.names import MODEL
from seqlaws.results import Report
from seqlaws_reports.summary import (
    causes,
    cell_summary,
    failure_lines,
    matrix,
    notices,
    unique,
    verdict,
)

_COLOURS = {"passed": "green", "failed": "red"}


def print_report(report: Report, console: Console, *, summary: bool = True) -> None:
    """Everything goes out as Text, so that a target's words are never read as markup."""
    for group in causes(report):
        heading, *details = failure_lines(group)
        console.print(Text(heading, "bold red"), soft_wrap=True)
        console.print(Text("\n".join(details) + "\n"), soft_wrap=True)
    if summary:
        is_one_model = [op for _, op in matrix(report)] == [MODEL]
        console.print(_laws(report) if is_one_model else _operations(report))
        findings = [r.note for r in report.results if r.op == MODEL and r.note and not r.failure]
        sections = {"Notes": unique(findings)} if findings else {}
        for title, lines in (sections | notices(report)).items():
            console.print(Text(title, "bold yellow" if title.endswith("?") else "bold"))
            indented = "\n".join(lines).replace("\n", "\n  ")
            console.print(Text(f"  {printable(indented)}\n"), soft_wrap=True)
    style = ("bold green", "bold red", "bold yellow")[report.exit_code]
    console.print(Text(verdict(report), style), soft_wrap=True)


def plain_table(*headings: str) -> Table:
    table = Table(box=None, padding=(0, 2, 0, 0), caption=" ")
    table.add_column(headings[0], no_wrap=True)
    for heading in headings[1:]:
        table.add_column(Text(printable(heading)), overflow="fold")
    return table


def _operations(report: Report) -> Table:
    cells, undecided = matrix(report), report.undecided
    targets = unique(target for target, _ in cells)

    def cell(key: tuple[str, str]) -> Text:
        if key not in cells:
            return Text("-", "dim")
        text, tone = cell_summary(cells[key], key in undecided)
        return Text(text, _COLOURS.get(tone, "yellow"))

    table = plain_table("operation", *targets)
    for op in unique(op for _, op in cells):
        table.add_row(Text(printable(op)), *(cell((target, op)) for target in targets))
    return table


def _laws(report: Report) -> Table:
    table = plain_table("law", "dtype", "status", "cases", "allowance used")
    for result in report.results:
        status = Text(result.status, _COLOURS.get(result.status, "yellow"))
        used = f"{result.worst:.0%}" if result.status == "passed" else ""
        table.add_row(
            Text(printable(result.law)),
            Text(printable(result.dtype)),
            status,
            str(result.cases),
            used,
        )
    return table
