"""From a broken law to a failure that a person can act on, and the file that replays it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case, InvalidCase, Recipe
from seqlaws.conventions import departures
from seqlaws.counterexamples import (
    path_for,
    store_array,
    store_case,
)
from seqlaws.errors import UsageError
from seqlaws.expectations import Violation, Witness
from seqlaws.files import write_atomically
from seqlaws.heat_maps import heat_map
from seqlaws.installed import library_versions
from seqlaws.laws import Law
from seqlaws.names import rebased
from seqlaws.operations import description
from seqlaws.previews import preview
from seqlaws.recipes import build
from seqlaws.requests import Settings
from seqlaws.results import COUNTEREXAMPLE_FORMAT, Counterexample, Failure, Reproduction
from seqlaws.shrinking import Boundary, Shrinker
from seqlaws.trials import fresh_trial

_MOST_RECORDED_CALLS = 4


@dataclass(frozen=True)
class Breach:
    """A law broken on a case. A saved case has no recipe, but may have been diagnosed before."""

    law: Law
    case: Case
    violation: Violation
    witness: Witness
    witnessed: Violation  # the violation that the witness shows
    shown_input: list[str]
    recipe: Recipe | None = None
    known: Failure | None = None


def breach_of(call: Call, law: Law, case: Case, violation: Violation) -> Breach:
    """Record a violation, while `call` still holds the runs that led to it."""
    witness, witnessed = _witness(call, violation)
    shown = (witness.cases or (case,))[-1] if witness is violation.witness else case
    if call.runs and (len(call.runs) == 1 or witness.check == "recorded"):
        shown = call.runs[-1].case
    decoder = next((run.decoder for run in call.runs if run.case is shown), None)
    lines = preview(shown, decoder) + _upstream_lines(call, shown, witness)
    lines += [f"after a call in {one.dtype}" for one in witness.cases if one.dtype != shown.dtype]
    return Breach(law, case, violation, witness, witnessed, lines)


def _upstream_lines(call: Call, case: Case, witness: Witness) -> list[str]:
    if "upstream" not in witness.details:
        return []
    given = zip(call.operation.shapes(case), witness.details["upstream"], strict=True)
    args = {f"upstream of {name}": values for name, values in given if values is not None}
    layouts = dict.fromkeys(args, witness.details["layout"])
    return preview(Case(case.op, case.dtype, args, case.conventions, layouts=layouts))


def _witness(call: Call, violation: Violation) -> tuple[Witness, Violation]:
    """Where two runs contradict each other, one of them contradicts the spec: find it."""
    if violation.witness:
        return violation.witness, violation
    for run in call.runs:
        try:
            run.judge()
        except InvalidCase:
            continue
        except Violation as alone:
            if alone.witness:
                return alone.witness, alone
    last = list(dict.fromkeys(call.runs))[-_MOST_RECORDED_CALLS:]
    returned = [repr(_plain(call, run.returned)) for run in last]
    return Witness("recorded", tuple(run.case for run in last), {"returned": returned}), violation


def _plain(call: Call, returned: Any) -> Any:
    if isinstance(returned, tuple | list):
        return [_plain(call, part) for part in returned]
    return call.library.read(returned).tolist() if hasattr(returned, "tolist") else returned


def rerun(call: Call, breach: Breach, case: Case) -> Breach | None:
    """The same law broken on another case, if it is."""
    violation = fresh_trial(call, breach.law, case).violation
    return breach_of(call, breach.law, case, violation) if violation else None


def diagnose(call: Call, breach: Breach, seconds: float) -> tuple[Breach, Failure]:
    """Shrink a breach, and say where it starts and what might explain it."""
    shrinker = Shrinker(call, breach.law, breach.case.dtype, breach.violation, seconds)
    known, first, declare = breach.known, breach.violation, None
    boundary = Boundary(known.boundary, known.holds_in) if known else Boundary()
    if seconds and rerun(call, breach, breach.case) is None:
        boundary.findings = ["did not fail again on this input: earlier calls or chance matter"]
    elif seconds:
        case = breach.case
        if breach.recipe:
            recipe = shrinker.reduce(breach.recipe)
            boundary = shrinker.boundary(recipe)
            case = shrinker.simplify(build(call, recipe, case.dtype))
        declare = shrinker.explaining_conventions(case)
        breach = rerun(call, breach, case) or breach
    failure = Failure(
        law=breach.law.name,
        statement=breach.law.statement,
        message=str(breach.violation),
        mismatch=breach.violation.mismatch,
        check=breach.witness.check,
        shown_input=breach.shown_input,
        boundary=boundary.findings,
        holds_in=boundary.holds_in,
        declare=declare and departures(call.target.conventions) | declare,
        saved=None,
        given=_given(call) if breach.witness.check in ("raises", "form") else [],
        heat_map=known.heat_map
        if known
        else heat_map(breach.violation) or heat_map(first, shrunk=False),
    )
    return breach, failure


def _given(call: Call) -> list[str]:
    """A reminder of the contract, since a slip in wiring a function up shows as an exception."""
    op = call.operation
    kind = "nested lists" if call.library.name == "python" else f"{call.library.name} arrays"
    shapes = re.findall(r"^\[.*?(?= -> )", description(op.name))
    return [
        f"{kind} (see array_library), as {op.name}({', '.join(op.signature.positional)})",
        *shapes,
    ]


def save(call: Call, breach: Breach, failure: Failure, settings: Settings) -> Failure:
    """Write the counterexample, and return the failure with its path."""
    target, case, witness = call.target, breach.case, breach.witness
    if settings.store is None:
        return failure
    name = rebased(target.name, Path(), settings.root)
    path = path_for(settings.store, name, case.op, case.dtype, breach.law.name)
    failure = msgspec.structs.replace(failure, saved=str(path))
    details = msgspec.to_builtins(dict(witness.details), enc_hook=_encode_detail)
    details["follows_output"] = call.operation.follows_output
    details["always_passed"] = dict(call.function.always_passed)
    calls = [store_case(called, case.dtype) for called in witness.cases]
    saved = Counterexample(
        format=COUNTEREXAMPLE_FORMAT,
        target=name,
        op=case.op,
        law=breach.law.name,
        dtype=case.dtype,
        seed=settings.seed,
        versions=library_versions(),
        array_library=target.library.name,
        device=str(target.library.device),
        conventions=departures(target.conventions),
        case=store_case(case, case.dtype),
        failure=failure,
        reproduction=Reproduction(witness.check, calls, breach.witnessed.mismatch, details),
    )
    try:
        write_atomically(path, msgspec.json.encode(saved))
    except UsageError as error:  # the verdict stands without the file
        return msgspec.structs.replace(failure, saved=None, unsaved=str(error))
    return failure


def _encode_detail(value: object) -> Any:
    if isinstance(value, np.ndarray):
        return store_array(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a witness cannot hold {value!r}")
