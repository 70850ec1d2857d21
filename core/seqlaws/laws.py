"""The registry of operations and laws. Plugins fill it through the `seqlaws.laws` entry points."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import TypeAlias

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.dtypes import FORMATS
from seqlaws.errors import UsageError, unknown_name
from seqlaws.names import OPERATION_NAMES
from seqlaws.operations import Operation
from seqlaws.results import CONFORMANCE

Check: TypeAlias = Callable[[Call, Case], None]


@dataclass(frozen=True)
class Law:
    name: str
    statement: str
    ops: tuple[str, ...]
    check: Check
    applies: Callable[[Call], bool]
    every: int
    dtypes: tuple[str, ...]
    goes_first: bool


_operations: dict[str, Operation] = {}
_laws: dict[str, Law] = {}


def register(operation: Operation) -> Operation:
    _operations[operation.name] = operation
    return operation


def law(
    *ops: str,
    when: Callable[[Call], bool] = lambda call: True,
    every: int = 1,
    dtypes: tuple[str, ...] = tuple(FORMATS),
    goes_first: bool = False,
) -> Callable[[Check], Check]:
    """Register a function as a law of these operations, or of all if none is named.

    Its name is the law's name, and its docstring's first line the statement. `when` says which
    targets it concerns. A law that costs further calls takes one case in `every`. A case on which
    it returns without expecting anything is not counted. One that `goes_first` meets a case before
    the target has seen it.
    """

    def add(check: Check) -> Check:
        statement = (inspect.getdoc(check) or "").partition("\n")[0]
        name = check.__name__
        if name in _laws and _laws[name].check.__module__ != check.__module__:
            raise UsageError(f"there is already a law called {name}")
        _laws[name] = Law(
            name, statement, ops or OPERATION_NAMES, check, when, every, dtypes, goes_first
        )
        return check

    return add


@cache
def _load_plugins() -> None:
    for point in entry_points(group="seqlaws.laws"):
        point.load()


def operation(name: str) -> Operation:
    _load_plugins()
    return _operations[name]


def all_laws() -> list[Law]:
    """Every law, conformance first."""
    _load_plugins()
    return sorted(_laws.values(), key=lambda entry: entry.name != CONFORMANCE)


def law_named(name: str) -> Law:
    _load_plugins()
    if name not in _laws:
        raise unknown_name("law", name, _laws)
    return _laws[name]


def laws_for(call: Call, dtype: str) -> list[Law]:
    name = call.operation.name
    return [
        entry
        for entry in all_laws()
        if name in entry.ops and dtype in entry.dtypes and entry.applies(call)
    ]
