"""The implementations that the laws are scored on: broken ones, and right but unusual ones.

To add one, decorate a function in a module of `faulty` or `unusual`. A function that takes
`**options` is offered with the protocol's whole signature, and receives every option.
"""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias

import numpy as np

from seqlaws.protocol import Backend

Kind: TypeAlias = Literal[
    "padding",  # padding or masked data leaks
    "threshold",  # a size threshold, a block tail or a change of kernel
    "special_values",  # -inf, large offsets, ties, empty rows
    "indexing",  # a wrong index, order or alignment
    "stopping",  # EOS, stopping and the cap
    "formula",  # a wrong formula, or a mishandled option
    "gradient",
    "state",  # stale state, aliased results, modified inputs
    "precision",  # half precision and narrow integers
    "strides",  # memory layout and broadcasting
]
Operation: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Entry:
    """A backend of one operation. `kind` is that of its only defect, or None if it is right."""

    name: str
    op: str
    kind: Kind | None
    backend: Any


def faulty(
    op: str,
    kind: Kind | None,
    *,
    library: str = "numpy",
    dtypes: tuple[str, ...] = ("float32",),
    conventions: Mapping[str, Any] | None = None,
) -> Callable[[Operation], Entry]:
    """Turns a function, named after its defect, into an entry."""

    def enter(function: Operation) -> Entry:
        backend = SimpleNamespace(
            array_library=library, dtypes=dtypes, conventions=dict(conventions or {})
        )
        silenced = np.errstate(all="ignore")  # results are judged, and warnings are not
        setattr(backend, op, silenced(_with_options_spelled_out(function, op)))
        return Entry(function.__name__, op, kind, backend)

    return enter


def unusual(op: str, **attributes: Any) -> Callable[[Operation], Entry]:
    """Turns a right function into an entry. Takes the same keywords as `faulty`."""
    return faulty(op, None, **attributes)


def faulty_entries() -> list[Entry]:
    """Every broken implementation whose array library is installed."""
    return _entries("seqlaws_impls.faulty")


def unusual_entries() -> list[Entry]:
    """Every right implementation whose array library is installed."""
    return _entries("seqlaws_impls.unusual")


def _entries(package: str) -> list[Entry]:
    entries: list[Entry] = []
    for found in pkgutil.iter_modules(import_module(package).__path__):
        try:
            module = import_module(f"{package}.{found.name}")
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "jax"):
                raise
        else:
            entries += [value for value in vars(module).values() if isinstance(value, Entry)]
    return entries


def _with_options_spelled_out(function: Operation, op: str) -> Operation:
    if inspect.getfullargspec(function).varkw is None:
        return function
    method = getattr(Backend, op)
    defaults = method.__kwdefaults__ or {}
    _, *parameters = inspect.signature(method).parameters.values()
    signature = inspect.Signature(parameters)

    def operation(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **(defaults | options))

    vars(operation)["__signature__"] = signature
    operation.__name__, operation.__doc__ = function.__name__, function.__doc__
    return operation
