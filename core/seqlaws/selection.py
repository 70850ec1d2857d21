"""What a run will check of a target, and what it will not."""

from collections.abc import Sequence

from seqlaws.calls import Call
from seqlaws.dtypes import FORMATS
from seqlaws.installed import library_versions
from seqlaws.laws import laws_for, operation
from seqlaws.model_units import MODEL_DTYPES, model_law_names, why_no_models
from seqlaws.names import MODEL, OPERATION_NAMES
from seqlaws.operations import signature_of
from seqlaws.requests import Selection, Unit
from seqlaws.results import Unchecked
from seqlaws.targets import Target

_MOST_LISTED = 8
# What libraries call an option, where the protocol's name is no part of theirs.
_OTHER_NAMES = {
    "axis": ("dim",),
    "label_smoothing": ("smoothing",),
    "top_k": ("k", "topk"),
    "top_p": ("p", "topp"),
    "temperature": ("temp",),
    "length_penalty": ("alpha", "penalty"),
    "h0": ("hx", "h_0"),
    "c0": ("cx", "c_0"),
    "reverse": ("backward", "go_backwards"),
}


def select(target: Target, ops: Sequence[str] | None, dtypes: Sequence[str] | None) -> Selection:
    chosen_ops = [op for op in target.functions if ops is None or op in ops]
    chosen_dtypes = [dtype for dtype in target.dtypes if dtypes is None or dtype in dtypes]
    slips = [f"{old}: did you mean {new}?" for old, new in target.near_misses.items()]
    absent = [op for op in ops or OPERATION_NAMES if op not in (*target.functions, MODEL)]
    notes = _listed("operations that it lacks", absent)
    unasked = [op for op in target.functions if op not in chosen_ops]
    notes += _listed("operations not asked for", unasked)
    undeclared = [dtype for dtype in dtypes or FORMATS if dtype not in target.dtypes]
    notes += _listed("dtypes that it does not declare", undeclared)
    notes += _listed("dtypes not asked for", [d for d in target.dtypes if d not in chosen_dtypes])
    for op in chosen_ops:
        missing = [o for o in signature_of(op).options if o not in target.functions[op].options]
        notes += _listed(f"options that {op} lacks", missing)
        slips += [
            f"{op} is never given {own}: did you mean {option}?"
            for own in target.functions[op].own_parameters
            for option in missing
            if option in own or own in _OTHER_NAMES.get(option, ())
        ]
    if not target.library.has_autodiff and any(operation(op).gradient for op in chosen_ops):
        notes.append(f"gradients: {target.library.name} arrays have no autodiff")
    units = {
        Unit(target.name, op, dtype): [
            law.name for law in laws_for(Call(target, operation(op)), dtype)
        ]
        for op in chosen_ops
        for dtype in chosen_dtypes
    }
    # A partial backend runs in whole models only on request: most of that is not its code.
    if MODEL in ops if ops is not None else len(target.functions) == len(OPERATION_NAMES):
        full = [dtype for dtype in chosen_dtypes if dtype in MODEL_DTYPES]
        if why := why_no_models(target) if full else "they need float32 or float64":
            notes.append(f"whole models: {why}")
        else:
            units |= {Unit(target.name, MODEL, dtype): model_law_names(target) for dtype in full}
    unchecked = [Unchecked(target.name, note, note in slips) for note in (*slips, *notes)]
    return Selection(units, unchecked, library_versions())


def _listed(label: str, names: Sequence[str]) -> list[str]:
    if len(names) > _MOST_LISTED:
        return [f"the {len(names)} {label}"]
    return [f"{label}: {', '.join(names)}"] if names else []
