"""What every rendering says of a report: its causes of failure, its gaps and its verdict."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from seqlaws.errors import printable
from seqlaws.names import MODEL
from seqlaws.results import CONFORMANCE, Failure, Mismatch, Report, Result

_MOST_INPUT_LINES = 10
_LABEL_WIDTH = 10
# The dtype in which a shared failure is shown: the one whose numbers are easiest to follow.
_PREFERRED = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 3}

Tone = Literal["passed", "failed", "expected", "undecided"]


def causes(report: Report) -> list[list[Result]]:
    """The failed results, grouped by what seems to be their cause. The first is the one to show."""
    groups: list[list[Result]] = []
    failures = report.failures
    ranked = sorted(failures, key=lambda r: (_PREFERRED.get(r.dtype, 4), not _is_own(r)))
    for result in ranked:
        group = next((group for group in groups if _same_cause(group[0], result)), None)
        if group is None:
            groups.append([result])
        else:
            group.append(result)
    return sorted(groups, key=lambda group: failures.index(group[0]))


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


def failure_sections(group: Sequence[Result]) -> dict[str, list[str]]:
    """The lines that explain one cause, under their labels."""
    failure = _failure(group[0])
    shown = failure.shown_input
    if len(shown) > _MOST_INPUT_LINES:
        shown = [*shown[: _MOST_INPUT_LINES - 1], "... (the rest is in the saved file)"]
    other_laws = unique(result.law for result in group if result.law != failure.law)
    sections = {
        "law": [f"{failure.law}: {failure.statement}"],
        "input": shown,
        "result": _mismatch(failure.mismatch) if failure.mismatch else [failure.message],
        "given": failure.given,
        "boundary": failure.boundary[:5],
        "if meant": [f"declare  conventions = {failure.declare!r}".replace("'", '"')]
        if failure.declare
        else [],
        "also": [f"breaks {some(other_laws, 3)}"] if other_laws else [],
        "replay": [f"seqlaws replay {shlex.quote(failure.saved)}"]
        if failure.saved
        else [failure.unsaved] * bool(failure.unsaved),
    }
    return {label: list(map(printable, texts)) for label, texts in sections.items() if texts}


def heading(group: Sequence[Result]) -> str:
    dtypes = ", ".join(unique(result.dtype for result in group))
    return printable(f"{subject(group[0].target, group[0].op)}, in {dtypes}")


def subject(target: str, op: str) -> str:
    return target if op == MODEL else f"{op} of {target}"


def failure_lines(group: Sequence[Result]) -> list[str]:
    lines = [f"FAILED  {heading(group)}"]
    for label, texts in failure_sections(group).items():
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
        f"{distance} rounding allowances apart (one is {float(mismatch.allowance):.2g}){share}",
    ]


def unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def matrix(report: Report) -> dict[tuple[str, str], list[Result]]:
    """The results of each (target, operation)."""
    cells = defaultdict(list)
    for result in report.results:
        cells[result.target, result.op].append(result)
    return dict(cells)


def cell_summary(results: Sequence[Result], is_undecided: bool) -> tuple[str, Tone]:
    laws = len({result.law for result in results})
    if broken := {result.law for result in results if result.status == "failed"}:
        return f"FAILED {len(broken)} of {laws} laws", "failed"
    if is_undecided:
        return "no verdict", "undecided"
    if known := {result.law for result in results if result.status == "expected_failure"}:
        return f"{len(known)} of {laws} laws fail as expected", "expected"
    cases = sum(result.cases for result in results if result.law == CONFORMANCE)
    return f"ok, {cases} cases" if cases else "ok", "passed"


def notices(report: Report) -> dict[str, list[str]]:
    """What a reader must know beside the verdict, under headings."""
    known = defaultdict(list)
    for result in report.results:
        if result.status == "expected_failure":
            known[result.target, result.reason].append(result.op)
    sections = {
        "Failed as expected": [
            f"{target}: {some(unique(ops), 4)}: {reason}" for (target, reason), ops in known.items()
        ],
        "Expected to fail, but passed": [
            f"{subject(target, op)}: {reason}" for target, op, reason in report.no_longer_failing
        ],
        "Not checked": list(_not_checked(report)),
        "Misspelt?": [f"{one.target}: {one.what}" for one in report.unchecked if one.is_suspect],
    }
    return {title: list(map(printable, lines)) for title, lines in sections.items() if lines}


def _not_checked(report: Report) -> Iterator[str]:
    yield from (f"{one.target}: {one.what}" for one in report.unchecked if not one.is_suspect)
    units: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in report.results:
        if result.op != MODEL:
            units[result.target, result.op, result.dtype].append(result)
    for (target, op, dtype), results in units.items():
        where = f"{target}: {op} in {dtype}"
        most_skipped = max(results, key=lambda result: (result.skipped, bool(result.note)))
        reason = most_skipped.note[:120]
        if most_skipped.skipped:
            raised = f"{most_skipped.skipped} cases raised NotImplementedError"
            yield f"{where}: {raised}" + (f": {reason}" if reason else "")
        elif reason:
            yield f"{where}: {reason}"
        silent = [result.law for result in results if result.status in ("skipped", "inconclusive")]
        if silent and not any(result.status == "failed" for result in results):
            yield f"{where}: no case decided {some(silent, 3)}"


def verdict(report: Report) -> str:
    seeds = ", ".join(map(str, (report.seed, *report.other_seeds)))
    trials = sum(result.cases for result in report.results)
    counts = f"{trials:,} trial{'s' * (trials != 1)}, seed {seeds}"
    counts += f", shard {report.shard.index}/{report.shard.count}" if report.shard else ""
    counts += "; PARTIAL: the run was interrupted" if report.partial else ""
    if failures := report.failures:
        if all(result.op == MODEL for result in report.results):
            return f"FAILED: {len(failures)} of {len(report.results)} laws are broken ({counts})"
        broken = len({(result.target, result.op) for result in failures})
        return f"FAILED: {broken} of {len(matrix(report))} operations broke a law ({counts})"
    if report.partial:
        return f"NO VERDICT: nothing failed so far ({counts})"
    if not report.passed:
        names = some([subject(target, op) for target, op in report.undecided], 5)
        why = f"every case was skipped or inconclusive for {names}" if names else "nothing ran"
        return printable(f"NO VERDICT: {why}")
    if any(result.status == "expected_failure" for result in report.results):
        return f"PASSED: no law failed but those expected to ({counts})"
    return f"PASSED: every law that was checked held ({counts})"


def why_not_passed(result: Result) -> str:
    """For a result that neither passed nor failed."""
    if result.status == "expected_failure":
        return printable(f"expected to fail: {result.reason}")
    usual = "no case applied" if result.status == "skipped" else "no case proved anything"
    return printable(result.note or usual)
