"""What the harness knows about an operation: its signature, its cases and its spec."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from seqlaws.cases import Case, Space
from seqlaws.dtypes import Shape, Values
from seqlaws.protocol import Backend

if TYPE_CHECKING:
    from seqlaws.calls import Run


class Estimate(NamedTuple):
    """The exact result, and how far from it each element may be. An infinite allowance frees it."""

    value: Values
    allowance: Values


Arrays: TypeAlias = Mapping[str, Values]
Estimates: TypeAlias = Mapping[str, Estimate]


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    required: tuple[str, ...]  # by keyword, without a default
    options: Mapping[str, Any]  # with their defaults

    @property
    def is_scripted(self) -> bool:
        """It takes a decoder, which a case holds as a script."""
        return "decoder" in self.positional


def description(op: str) -> str:
    return inspect.getdoc(getattr(Backend, op)) or ""


@cache
def signature_of(op: str) -> Signature:
    _, *parameters = inspect.signature(getattr(Backend, op)).parameters.values()
    keywords = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    return Signature(
        tuple(p.name for p in parameters if p.kind is not p.KEYWORD_ONLY),
        tuple(p.name for p in keywords if p.default is p.empty),
        {p.name: p.default for p in keywords if p.default is not p.empty},
    )


@dataclass(frozen=True)
class Operation:
    name: str
    space: Space
    # The name and shape of each array returned, in order. A search returns none.
    shapes: Callable[[Case], Mapping[str, Shape]]
    # The spec, given the case and what the target returned, if anything. Raises InvalidCase.
    reference: Callable[[Case, Arrays | None], Estimates]
    # The arguments whose first axis is the batch; none where rows are not separate.
    batched: Callable[[Case], tuple[str, ...]]
    # The gradient for each float argument, given the results and each one's upstream gradient.
    gradient: Callable[[Case, Arrays, Arrays], Estimates] | None = None
    # The [B,T,...] arguments that hold padding after `lengths`.
    padded: tuple[str, ...] = ()
    weights_type: Any = None
    # The spec picks up from the target's own earlier steps and choices among ties.
    follows_output: bool = False
    # Judges a run whose result is not arrays.
    judge: Callable[["Run"], None] | None = None

    @property
    def signature(self) -> Signature:
        return signature_of(self.name)
