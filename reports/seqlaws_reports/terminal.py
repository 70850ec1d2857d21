"""A report for the terminal: each cause of failure, a table, what was not checked, the verdict."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from seqlaws.results import CONFORMANCE, Failure, Mismatch, Report, Result

_MOST_INPUT_LINES = 10
_LABEL_WIDTH = 10
# The dtype in which a shared failure is shown: the one whose numbers are easiest to follow.
_PREFERRED = ("float32", "float64", "float16", "bfloat16")


def print_report(report: Report, console: Console, *, summary: bool = True) -> None:
    """Everything goes out as Text, so that a target's words are never read as markup."""
    for group in causes(report):
        heading, *details = failure_lines(group)
        console.print(Text(heading, "bold red"), soft_wrap=True)
        console.print(Text("\n".join(details) + "\n"), soft_wrap=True)
    if summary:
        console.print(_table(report))
        if notes := list(_not_checked(report)):
            console.print(Text("Not checked", "bold"))
            console.print(Text("\n".join(notes) + "\n"), soft_wrap=True)
    style = ("bold green", "bold red", "bold yellow")[report.exit_code]
    console.print(Text(verdict(report), style), soft_wrap=True)


def causes(report: Report) -> list[list[Result]]:
    """The failed results, grouped by what seems to be their cause. The first is the one to show."""
    groups: list[list[Result]] = []
    ranked = sorted(report.failures, key=lambda r: (_PREFERRED.index(r.dtype), not _is_own(r)))
    for result in ranked:
        group = next((group for group in groups if _same_cause(group[0], result)), None)
        if group is None:
            groups.append([result])
        else:
            group.append(result)
    return sorted(groups, key=lambda group: report.results.index(group[0]))


def _failure(result: Result) -> Failure:
    assert result.failure is not None
    return result.failure


def _is_own(result: Result) -> bool:
    return _failure(result).law == result.law


def _same_cause(shown: Result, other: Result) -> bool:
    if (shown.target, shown.op) != (other.target, other.op):
        return False
    one, two = _failure(shown), _failure(other)
    if shown.dtype == other.dtype:
        return one == two
    return (one.check == two.check or one.law == two.law) and shown.dtype not in two.holds_in


def failure_lines(group: Sequence[Result]) -> list[str]:
    first, failure = group[0], _failure(group[0])
    shown = failure.shown_input
    if len(shown) > _MOST_INPUT_LINES:
        shown = [*shown[: _MOST_INPUT_LINES - 1], "... (the rest is in the saved file)"]
    other_laws = _unique(result.law for result in group if result.law != failure.law)
    sections = {
        "law": [f"{failure.law}: {failure.statement}"],
        "input": shown,
        "result": _mismatch(failure.mismatch) if failure.mismatch else [failure.message],
        "boundary": failure.boundary[:5],
        "if meant": [f"declare  conventions = {failure.declare!r}".replace("'", '"')]
        if failure.declare
        else [],
        "also": [f"breaks {_some(other_laws, 3)}"] if other_laws else [],
        "replay": [f"seqlaws replay {shlex.quote(failure.saved)}"]
        if failure.saved
        else [failure.unsaved] * bool(failure.unsaved),
    }
    dtypes = ", ".join(_unique(result.dtype for result in group))
    lines = [f"FAILED  {first.op} of {first.target}, in {dtypes}"]
    for label, texts in sections.items():
        lines += [f"  {label if not n else '':<{_LABEL_WIDTH}}{t}" for n, t in enumerate(texts)]
    return lines


def _mismatch(mismatch: Mismatch) -> list[str]:
    got, expected, apart = float(mismatch.got), float(mismatch.expected), mismatch.allowances_apart
    digits = next((n for n in range(6, 18) if f"{got:.{n - 2}g}" != f"{expected:.{n - 2}g}"), 17)
    place = f" at {mismatch.index}" if mismatch.index else ""
    share = f"; {mismatch.wrong} of {mismatch.size} elements are wrong" if mismatch.size > 1 else ""
    distance = "infinitely many" if apart == float("inf") else f"{apart:.3g}"
    return [
        f"{mismatch.what}{place}: got {got:.{digits}g}, expected {expected:.{digits}g}",
        f"{distance} allowances apart (one is {float(mismatch.allowance):.2g}){share}",
    ]


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _table(report: Report) -> Table:
    cells: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in report.results:
        cells[result.op, result.target].append(result)
    targets, undecided = _unique(r.target for r in report.results), report.undecided
    table = Table(box=None, padding=(0, 2, 0, 0), caption=" ")
    table.add_column("operation", no_wrap=True)
    for name in targets:
        table.add_column(Text(name), overflow="fold")
    for op in _unique(result.op for result in report.results):
        table.add_row(op, *(_cell(cells[op, name], (name, op) in undecided) for name in targets))
    return table


def _cell(results: Sequence[Result], is_undecided: bool) -> Text:
    if not results:
        return Text("-", "dim")
    laws = len({result.law for result in results})
    if broken := {result.law for result in results if result.status == "failed"}:
        return Text(f"FAILED {len(broken)} of {laws} laws", "red")
    if is_undecided:
        return Text("no verdict", "yellow")
    cases = sum(result.cases for result in results if result.law == CONFORMANCE)
    return Text(f"ok, {cases} cases", "green")


def _not_checked(report: Report) -> Iterator[str]:
    for note in report.unchecked:
        yield f"  {note.target}: {note.what}"
    units: dict[str, list[Result]] = defaultdict(list)
    for result in report.results:
        units[f"  {result.target}: {result.op} in {result.dtype}"].append(result)
    for where, results in units.items():
        most_skipped = max(results, key=lambda result: result.skipped)
        reason = " ".join(most_skipped.note.split())[:120]
        if most_skipped.skipped:
            raised = f"{most_skipped.skipped} cases raised NotImplementedError"
            yield f"{where}: {raised}" + (f": {reason}" if reason else "")
        elif reason:
            yield f"{where}: {reason}"
        silent = [result.law for result in results if result.status in ("skipped", "inconclusive")]
        if silent and not any(result.status == "failed" for result in results):
            yield f"{where}: no case decided {_some(silent, 3)}"


def verdict(report: Report) -> str:
    counts = f"{sum(result.cases for result in report.results):,} trials, seed {report.seed}"
    if report.failures:
        broken = len({(result.target, result.op) for result in report.failures})
        total = len({(result.target, result.op) for result in report.results})
        return f"FAILED: {broken} of {total} operations broke a law ({counts})"
    if not report.passed:
        names = _some([f"{op} of {target}" for target, op in report.undecided], 5)
        return f"NO VERDICT: every case was skipped or inconclusive for {names or 'this run'}"
    return f"PASSED: every law that was checked held ({counts})"
