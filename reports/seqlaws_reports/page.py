"""Results, timings and claims as one HTML page that needs no script, font or network."""

from collections.abc import Sequence
from typing import Any

from seqlaws.claims import Claims
from seqlaws.errors import printable
from seqlaws.results import Report, Result
from seqlaws.timings import Timings
from seqlaws_reports import charts, claim_charts, claim_tables, summary, timing_tables
from seqlaws_reports.templating import new_environment


def html_page(report: Report | None, measured: Sequence[Timings | Claims] = ()) -> bytes:
    environment = new_environment()
    environment.filters["printable"] = printable
    sources: list[Report | Timings | Claims] = [*([report] if report else []), *measured]
    page = environment.get_template("page.html.jinja").render(
        check=report and _check(report),
        benches=[_bench(one) for one in measured if isinstance(one, Timings)],
        studies=[_study(one) for one in measured if isinstance(one, Claims)],
        versions={name: one for source in sources for name, one in source.versions.items()},
    )
    return page.encode(errors="backslashreplace")


def _check(report: Report) -> dict[str, Any]:
    matrix, undecided, groups = summary.matrix(report), report.undecided, summary.causes(report)
    cause_of = {id(result): number for number, group in enumerate(groups) for result in group}
    cells = {
        key: {
            "id": f"laws-{number}",
            "subject": summary.subject(*key),
            "summary": summary.cell_summary(results, key in undecided),
            "dtypes": summary.unique(result.dtype for result in results),
            "laws": _laws(results, cause_of),
        }
        for number, (key, results) in enumerate(matrix.items())
    }
    return {
        "verdict": summary.verdict(report),
        "tone": ("passed", "failed", "undecided")[report.exit_code],
        "profile": report.profile,
        "targets": summary.unique(target for target, _ in matrix),
        "ops": summary.unique(op for _, op in matrix),
        "cells": cells,
        "causes": [_cause(group) for group in groups],
        "allowance": charts.allowance_used(report.results),
        "notices": summary.notices(report),
    }


def _laws(results: Sequence[Result], cause_of: dict[int, int]) -> dict[str, dict[str, Any]]:
    """For each law and dtype: the result, the number of its cause, and a word on it."""
    laws: dict[str, dict[str, Any]] = {}
    for result in results:
        is_plain = result.status in ("passed", "failed")
        remark = result.note if is_plain else summary.why_not_passed(result)
        laws.setdefault(result.law, {})[result.dtype] = result, cause_of.get(id(result)), remark
    return laws


def _cause(group: Sequence[Result]) -> dict[str, Any]:
    found = group[0].failure and group[0].failure.heat_map
    return {
        "heading": summary.heading(group),
        "sections": summary.failure_sections(group),
        "heat_map": found and charts.heat_map(found),
    }


def _bench(measured: Timings) -> dict[str, Any]:
    targets = summary.unique(one.target for one in measured.timings)
    return {
        "setting": timing_tables.setting(measured),
        "ratios": charts.ratios(measured.timings),
        "tables": [
            (timing_tables.COLUMNS, timing_tables.rows(measured)),
            (timing_tables.GROWTH_COLUMNS, timing_tables.growth_rows(measured)),
        ],
        "curves": [
            charts.curve(op, axis, lines, targets)
            for (op, axis), lines in timing_tables.curves(measured).items()
        ],
    }


def _study(measured: Claims) -> dict[str, Any]:
    claims = [
        {
            "claim": claim,
            "rows": claim_tables.rows(claim),
            "charts": [
                *map(claim_charts.curves, claim.curves),
                *map(claim_charts.grid, claim.grids),
            ],
        }
        for claim in measured.claims
    ]
    return {"setting": claim_tables.setting(measured), "claims": claims}
