"""The names that users type, and the checks of them. Nothing heavy is imported."""

import os
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from seqlaws.errors import unknown_name
from seqlaws.protocol import Backend

OPERATION_NAMES = tuple(name for name in vars(Backend) if not name.startswith("_"))
MODEL = "model"  # a whole model's results go under this operation
CHECKED_NAMES = (*OPERATION_NAMES, MODEL)
DTYPE_NAMES = ("float16", "bfloat16", "float32", "float64")


def refuse_unknown(
    ops: Iterable[str] | None,
    dtypes: Iterable[str] | None,
    known_ops: Sequence[str] = OPERATION_NAMES,
) -> None:
    for kind, names, known in (("operation", ops, known_ops), ("dtype", dtypes, DTYPE_NAMES)):
        for name in names or ():
            if name not in known:
                raise unknown_name(kind, name, known)


def named_backends() -> dict[str, str]:
    """The modules behind the names of bundled backends, adapters and plugins."""
    groups = ("seqlaws.backends", "seqlaws.adapters")
    return {point.name: point.value for group in groups for point in entry_points(group=group)}


def installed_backends() -> list[str]:
    """The bundled backends whose array library is installed."""
    names = [point.name for point in entry_points(group="seqlaws.backends")]
    return [name for name in names if name == "python" or find_spec(name)]


def rebased(target: str, old: Path, new: Path) -> str:
    """A TARGET that is typed in one folder, as it would be typed in another."""
    source, _ = split_target(target)
    if not source.endswith(".py") or old.resolve() == new.resolve():
        return target
    return os.path.relpath(old / Path(source).expanduser(), new) + target[len(source) :]


def split_target(target: str) -> tuple[str, str]:
    """A TARGET's file or module, and its attribute, if any."""
    source, _, attribute = target.rpartition(":")
    is_attribute = source and all(part.isidentifier() for part in attribute.split("."))
    return (source, attribute) if is_attribute and not target.endswith(".py") else (target, "")
