"""The reference pages that are generated from the code: operations, laws and conventions."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from seqlaws.conventions import CONVENTIONS
from seqlaws.laws import all_laws
from seqlaws.model_checks import model_judge
from seqlaws.names import OPERATION_NAMES
from seqlaws.operations import description
from seqlaws_reports.starter import bare_signature


def scope_of(ops: Sequence[str]) -> str:
    missing = [op for op in OPERATION_NAMES if op not in ops]
    if len(missing) > 5:
        return ", ".join(ops)
    return "all operations" + (f" but {', '.join(missing)}" if missing else "")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def operations() -> str:
    sections = []
    for op in OPERATION_NAMES:
        text = re.sub(r"\[[\w,.]+\]", r"`\g<0>`", description(op))
        sections.append(f"### `{op}{bare_signature(op)}`\n\n{text}\n")
    return "\n".join(sections)


def law_rows() -> list[tuple[str, str, str]]:
    """Each law's name, statement and scope."""
    judge = model_judge()
    scopes = {"whole models": judge.LAWS, "seqlaws model --against": judge.COPY_LAWS}
    return [(law.name, law.statement, scope_of(law.ops)) for law in all_laws()] + [
        (law.__name__, law.__doc__, scope) for scope, laws in scopes.items() for law in laws
    ]


def laws() -> str:
    rows = [(f"`{name}`", statement, scope) for name, statement, scope in law_rows()]
    return _table(("Law", "Statement", "Operations"), rows)


def conventions() -> str:
    sections = []
    for key, convention in CONVENTIONS.items():
        rows = [
            (
                f"`{json.dumps(value) if isinstance(value, str) else value}`"
                + (" (default)" if value == convention.default else ""),
                meaning.replace("*", r"\*"),
            )
            for value, meaning in convention.meanings.items()
        ]
        table = _table(("Value", "Meaning"), rows)
        sections.append(f"### `{key}`\n\nFor {scope_of(convention.ops)}.\n\n{table}")
    return "\n".join(sections)


_SECTIONS = {"operations": operations, "laws": laws, "conventions": conventions}


def refreshed(page: str) -> str:
    """A Markdown page with all that follows its `<!-- generated: NAME -->` line made anew."""
    marker = re.search(r"<!-- generated: (\w+) -->\n", page)
    return f"{page[: marker.end()]}\n{_SECTIONS[marker[1]]()}" if marker else page


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
