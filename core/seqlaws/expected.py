"""Failures that a user knows of, and has given a reason for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from seqlaws.errors import UsageError, unknown_name
from seqlaws.names import CHECKED_NAMES, refuse_unknown, split_target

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


def refuse_unknown_in(expected: Sequence[ExpectedFailure], law_files: Iterable[str] = ()) -> None:
    for entry in expected:
        refuse_unknown(listed(entry.op), listed(entry.dtype), CHECKED_NAMES)
    if names := [name for entry in expected for name in listed(entry.law)]:
        # Imported here, since most runs need not load the laws in this process.
        from seqlaws.laws import all_laws
        from seqlaws.model_checks import model_judge
        from seqlaws.own_laws import load_laws

        load_laws(law_files)
        known = [law.name for law in all_laws()] + [law.__name__ for law in model_judge().LAWS]
        if unknown := [name for name in names if name not in known]:
            raise unknown_name("law", unknown[0], known)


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
