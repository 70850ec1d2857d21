"""What a run will check of a target, and what it will not."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqlaws.dtypes import FORMATS
from seqlaws.errors import UsageError, unknown_name
from seqlaws.laws import operation
from seqlaws.operations import OPERATION_NAMES, signature_of
from seqlaws.results import Unchecked
from seqlaws.targets import Target

_MOST_LISTED = 8


@dataclass(frozen=True)
class Unit:
    """The piece of work that one worker takes."""

    target: str
    op: str
    dtype: str


@dataclass(frozen=True)
class Selection:
    units: list[Unit]
    unchecked: list[Unchecked]
    array_library: str


def select(target: Target, ops: Sequence[str] | None, dtypes: Sequence[str] | None) -> Selection:
    chosen_ops = [op for op in target.functions if ops is None or op in ops]
    chosen_dtypes = [dtype for dtype in target.dtypes if dtypes is None or dtype in dtypes]
    notes = [f"{old}: did you mean {new}?" for old, new in target.near_misses.items()]
    absent = [op for op in ops or OPERATION_NAMES if op not in target.functions]
    notes += _listed("operations that it lacks", absent)
    unasked = [op for op in target.functions if op not in chosen_ops]
    notes += _listed("operations not asked for", unasked)
    undeclared = [dtype for dtype in dtypes or FORMATS if dtype not in target.dtypes]
    notes += _listed("dtypes that it does not declare", undeclared)
    notes += _listed("dtypes not asked for", [d for d in target.dtypes if d not in chosen_dtypes])
    for op in chosen_ops:
        missing = [o for o in signature_of(op).options if o not in target.functions[op].options]
        notes += _listed(f"options that {op} lacks", missing)
    if not target.library.has_autodiff and any(operation(op).gradient for op in chosen_ops):
        notes.append(f"gradients: {target.library.name} arrays have no autodiff")
    units = [Unit(target.name, op, dtype) for op in chosen_ops for dtype in chosen_dtypes]
    return Selection(units, [Unchecked(target.name, note) for note in notes], target.library.name)


def _listed(label: str, names: Sequence[str]) -> list[str]:
    if len(names) > _MOST_LISTED:
        return [f"the {len(names)} {label}"]
    return [f"{label}: {', '.join(names)}"] if names else []


def refuse_unknown(ops: Sequence[str] | None, dtypes: Sequence[str] | None) -> None:
    for kind, names, known in (("operation", ops, OPERATION_NAMES), ("dtype", dtypes, FORMATS)):
        for name in names or ():
            if name not in known:
                raise unknown_name(kind, name, known)


def refuse_unmet(
    selections: Sequence[Selection], ops: Sequence[str] | None, dtypes: Sequence[str] | None
) -> None:
    """An operation or dtype that was asked for by name and that no target has is an error."""
    units = [unit for selection in selections for unit in selection.units]
    met = {unit.op for unit in units} | {unit.dtype for unit in units}
    if unmet := [name for name in (*(ops or ()), *(dtypes or ())) if name not in met]:
        notes = [note for selection in selections for note in selection.unchecked]
        reasons = "".join(f"\n  {note.target}: {note.what}" for note in notes)
        raise UsageError(f"nothing to check for {', '.join(unmet)}. Not checked:{reasons}")
