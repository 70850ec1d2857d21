"""What a model is built from: a backend, completed by the bundled one, and its kind of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from seqlaws.conventions import CONVENTIONS, departures
from seqlaws.dtypes import Values
from seqlaws.errors import UsageError
from seqlaws.libraries.base import Library
from seqlaws.names import OPERATION_NAMES
from seqlaws.operations import signature_of
from seqlaws.protocol import Array, Backend
from seqlaws.targets import Function, Target
from seqlaws_impls.models.glue import ArrayGlue, ListGlue

Rows: TypeAlias = Sequence[Sequence[int]]  # token ids, in rows of any lengths

# The conventions that concern only input which no model gives.
_HARMLESS = ("nan_in_padding", "nan_in_input", "length_zero", "empty_attention_row", "top_k_ties")


class Padded(NamedTuple):
    tokens: Array  # [B,T]
    lengths: Array  # [B]
    mask: Array  # [B,1,1,T], True at real positions


@dataclass(frozen=True)
class Kit:
    ops: Backend
    glue: ArrayGlue
    library: Library
    dtype: str

    def array(self, values: Values) -> Array:
        return self.library.make(values, self.dtype)

    def padded(self, rows: Rows, name: str) -> Padded:
        lengths = np.array([len(row) for row in rows], np.int64)
        if not lengths.size or not lengths.all():
            raise ValueError(f"there must be {name}, and each must have at least one token")
        ids = np.array(list(chain.from_iterable(rows)))
        if ids.dtype.kind not in "iu" or ids.ndim != 1:
            raise ValueError(f"{name} must be rows of integer token ids")
        real = np.arange(lengths.max()) < lengths[:, None]
        tokens = np.zeros(real.shape, np.int64)
        tokens[real] = ids
        return Padded(*map(self.array, (tokens, lengths, real[:, None, None])))


def why_unfit(target: Target) -> str:
    """Why models cannot run on a backend; empty if they can."""
    if target.library.name == "jax":
        return "no bundled backend takes jax arrays"
    declared = [
        key
        for key in departures(target.conventions)
        if key not in _HARMLESS and target.functions.keys() & CONVENTIONS[key].ops
    ]
    return f"models need the default {', '.join(declared)}" if declared else ""


def kit_for(target: Target, dtype: str) -> Kit:
    if why := why_unfit(target):
        raise UsageError(f"cannot run a model on {target.name}: {why}")
    if dtype not in target.dtypes:
        raise UsageError(f"{target.name} has {', '.join(target.dtypes)}, and not {dtype!r}")
    name = target.library.name
    bundled = import_module(f"seqlaws_impls.{name}")
    ops = {op: getattr(bundled, op) for op in OPERATION_NAMES}
    for op, function in target.functions.items():
        if function.call is not ops[op]:
            ops[op] = _preferring(function, ops[op], op, in_lists=name == "python")
    glue = ListGlue() if name == "python" else ArrayGlue(name)
    return Kit(cast(Backend, SimpleNamespace(**ops)), glue, target.library, dtype)


def _preferring(
    own: Function, bundled: Callable[..., Any], op: str, *, in_lists: bool
) -> Callable[..., Any]:
    """The bundled function steps in for an option that `own` lacks, or a case that it declines."""
    defaults = signature_of(op).options
    lacking = defaults.keys() - own.options

    def is_default(name: str, value: Any) -> bool:
        return value is None if defaults[name] is None else bool(value == defaults[name])

    def call(*arguments: Any, **options: Any) -> Any:
        if all(is_default(name, options[name]) for name in lacking & options.keys()):
            taken = {name: value for name, value in options.items() if name not in lacking}
            try:
                result = own.call(*arguments, **{**own.always_passed, **taken})
                return _as_lists(result) if in_lists else result
            except NotImplementedError:
                pass
        return bundled(*arguments, **options)

    return call


def _as_lists(nested: Any) -> Any:
    """A backend may return arrays as tuples, which a model would take for its states."""
    return list(map(_as_lists, nested)) if isinstance(nested, list | tuple) else nested
