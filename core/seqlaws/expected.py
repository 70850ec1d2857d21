"""Failures that a user knows of, and has given a reason for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from seqlaws.errors import UsageError
from seqlaws.names import split_target

Names = str | Sequence[str]


class ExpectedFailure(Struct, frozen=True, kw_only=True):
    """Each field but the reason holds a name or a list of them. One left out matches any."""

    reason: str
    target: Names = ()
    op: Names = ()
    law: Names = ()
    dtype: Names = ()

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise UsageError("an expected failure needs a reason")
        if not self.op and not self.law:
            raise UsageError("an expected failure needs an op or a law")


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def reason_for(
    expected: Iterable[ExpectedFailure], target: str, op: str, law: str, dtype: str
) -> str:
    """Why this law is expected to fail; empty if it is not."""
    for entry in expected:
        fields = ((entry.op, op), (entry.law, law), (entry.dtype, dtype))
        if all(not names or name in listed(names) for names, name in fields) and (
            not entry.target or _identity(target) in map(_identity, listed(entry.target))
        ):
            return entry.reason
    return ""


def _identity(target: str) -> tuple[Path | str, str]:
    """One file may be typed in many ways."""
    source, attribute = split_target(target)
    return Path(source).expanduser().resolve() if source.endswith(".py") else source, attribute
