"""Reading what a search returned."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from seqlaws.calls import Run
from seqlaws.expectations import Violation, Witness


class Found(NamedTuple):
    tokens: tuple[int, ...]
    score: float


def raw_rows(run: Run) -> list[list[Any]]:
    """For each source, its pairs as the target gave them."""
    if run.case.op == "beam_search":
        return [_listed(row) for row in _listed(run.returned)]
    return [[pair] for pair in _listed(run.returned)]


def _listed(items: Any) -> list[Any]:
    if not isinstance(items, Sequence):  # a generator would run the target's code unguarded
        raise TypeError(f"got {type(items).__name__}, which is not a sequence")
    return list(items)


def reread(run: Run, most: int | None = None) -> list[tuple[Found, ...]]:
    """The first `most` hypotheses of each row, as the returned objects hold them now."""
    try:
        rows = [
            tuple(Found(_ids(tokens), float(score)) for tokens, score in row[:most])
            for row in raw_rows(run)
        ]
    except (TypeError, ValueError, RuntimeError) as error:
        form = "a list of pairs" if run.case.op == "beam_search" else "a pair"
        raise Violation(f"expected {form} (int tokens, score) for each source: {error}") from error
    if len(rows) != len(run.case["sources"]):
        raise Violation(f"{len(rows)} rows came back for {len(run.case['sources'])} sources")
    vocabulary = run.case["table"].shape[1]
    for number, row in enumerate(rows):
        for tokens, score in row:
            if not tokens or not 0 <= min(tokens) <= max(tokens) < vocabulary:
                message = (
                    f"row {number}: {show(tokens)} at {score:.5g} is empty or holds an unknown id"
                )
                raise Violation(message, witness=Witness("form", (run.case,), {"row": number}))
    return rows


def _ids(tokens: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, tokens.tolist() if hasattr(tokens, "tolist") else tokens))


def hypotheses(run: Run) -> list[tuple[Found, ...]]:
    """Each row's hypotheses. Breaks the law at hand if they are malformed."""
    return run.share(reread)


def distinct_rows(run: Run) -> list[tuple[int, int, tuple[Found, ...]]]:
    """(row, source, hypotheses), once for each answer that a source got."""
    return run.share(_distinct_rows)


def _distinct_rows(run: Run) -> list[tuple[int, int, tuple[Found, ...]]]:
    first_rows: dict[tuple[int, tuple[Found, ...]], int] = {}
    for row, key in enumerate(zip(run.case["sources"].tolist(), hypotheses(run), strict=True)):
        first_rows.setdefault(key, row)
    return [(row, source, found) for (source, found), row in first_rows.items()]


def show(tokens: tuple[int, ...]) -> str:
    if len(tokens) <= 8:
        return str(list(tokens))
    return f"[{', '.join(map(str, tokens[:3]))}, ..., {tokens[-2]}, {tokens[-1]}] ({len(tokens)})"
