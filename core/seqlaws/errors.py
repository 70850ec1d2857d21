"""Errors that leave a run without a verdict, and the wording of messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """A bad argument, target or file. The message names the cause and needs no traceback."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = {str(choice): choice for choice in known}
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {choices[nearest[0]]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(choices)}" if len(choices) < 30 or not hint else ""
    return UsageError(f"unknown {kind}: {name!r}.{hint}{listing}")


def printable(text: str) -> str:
    """Foreign text, with whatever could steer a terminal or break XML spelt out as an escape."""
    return "".join(one if one.isprintable() or one == "\n" else ascii(one)[1:-1] for one in text)


def one_line(text: str, most: int = 300) -> str:
    return printable(" ".join(text[: 10 * most].split())[:most])
