"""One law on one case: the single place where what happened becomes an outcome."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqlaws.calls import Call, Killed, Unsupported
from seqlaws.cases import Case, InvalidCase
from seqlaws.expectations import Evidence, Violation, gathering
from seqlaws.laws import Law


@dataclass(frozen=True)
class Outcome:
    # "void": the case is not valid input, or the law has nothing to say about it.
    kind: Literal["held", "inconclusive", "broken", "skipped", "void"]
    worst: float = 0.0
    violation: Violation | None = None
    note: str = ""
    was_fatal: bool = False


@contextmanager
def quietly() -> Iterator[None]:
    """Overflow and the like are the point of many cases, and only results count."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def trial(call: Call, law: Law, case: Case) -> Outcome:
    call.tried, call.runs = [], []
    try:
        with gathering() as evidence:
            law.check(call, case)
    except InvalidCase:
        return Outcome("void")
    except Unsupported as error:
        return Outcome("skipped", note=str(error))
    except (Violation, Killed) as error:
        # A target may do anything with input that is not valid, unless the law made it so.
        if not all(one.invalid_on_purpose or is_valid(call, one) for one in {case, *call.tried}):
            return Outcome("void")
        if isinstance(error, Violation):
            return Outcome("broken", violation=error)
        violation = Violation(str(error), witness=error.witness)
        return Outcome("broken", violation=violation, was_fatal=True)
    return outcome_of(evidence)


def outcome_of(evidence: Evidence) -> Outcome:
    """Of a law that returned."""
    if not evidence.checked:
        return Outcome("void")
    conclusive = evidence.decisive and not evidence.undecided
    return Outcome("held" if conclusive else "inconclusive", evidence.worst)


def fresh_trial(call: Call, law: Law, case: Case) -> Outcome:
    """A trial that shares no run with an earlier one."""
    call.forget()
    return trial(call, law, case)


def is_valid(call: Call, case: Case) -> bool:
    try:
        call.operation.reference(case, None)
    except InvalidCase:
        return False
    return True
