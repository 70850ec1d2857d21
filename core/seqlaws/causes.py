"""Grouping the laws that one unit broke by their cause, so that each cause is shrunk once."""

from dataclasses import replace
from functools import partial

from seqlaws.calls import Call
from seqlaws.failures import Breach, diagnose, rerun, save
from seqlaws.plans import cost, fit
from seqlaws.recipes import build
from seqlaws.requests import Settings
from seqlaws.results import CONFORMANCE, Failure

_WRONG_NUMBERS = {"value", "stale", "gradient", "search", "score", "prefix", "best", "recorded"}


def explain(
    call: Call, breaches: list[Breach], seconds: float, settings: Settings
) -> dict[str, Failure]:
    """Each broken law's failure. Laws that share a cause share one."""
    causes: list[tuple[Breach, Failure]] = []
    failures: dict[str, Failure] = {}
    if seconds and len(breaches) > 1:
        breaches = sorted(breaches, key=partial(_precedence, call, breaches))
    for breach in breaches:
        shared = (failure for cause, failure in causes if _same_cause(call, cause, breach))
        failure = next(shared, None)
        if failure is None:
            shrunk, failure = diagnose(call, breach, seconds)
            failure = save(call, shrunk, failure, settings)
            causes.append((shrunk, failure))
        failures[breach.law.name] = failure
    return failures


def _precedence(call: Call, breaches: list[Breach], breach: Breach) -> int:
    """Conformance makes the plainest report, unless the fault needs an earlier call to show."""
    if breach.law.goes_first and breach.recipe:
        # Any wrong result breaks such a law. It is the cause if, on new shapes, only it breaks.
        recipe, axis = breach.recipe, next(iter(breach.recipe.sizes))
        longer = ({**recipe.sizes, axis: recipe.sizes[axis] + extra} for extra in (35, 39, 43))
        *cases, last = (build(call, replace(recipe, sizes=n), breach.case.dtype) for n in longer)
        holds_alone = not any(rerun(call, other, last) for other in breaches if other is not breach)
        return 1 if holds_alone and all(rerun(call, breach, case) for case in cases) else 3
    if breach.law.name != CONFORMANCE:
        return 1 if len(breach.witness.cases) > 1 and breach.witness.check != "recorded" else 3
    if breach.recipe is None:
        return 2
    # No cache can be stale for shapes that it has never met.
    for extra in (10, 18):
        sizes = {name: size + extra for name, size in breach.recipe.sizes.items()}
        novel = replace(
            breach.recipe, sizes=fit(call, sizes, 2 * cost(call, breach.recipe.sizes) + 1e5)
        )
        if rerun(call, breach, build(call, novel, breach.case.dtype)):
            return 0
    return 2


def _same_cause(call: Call, cause: Breach, other: Breach) -> bool:
    if cause.witness.check == other.witness.check:
        return True
    # A wrong result breaks the laws that build on it too, such as that of the gradient.
    builds_on_it = cause.law.name == CONFORMANCE and can_follow(cause, other)
    return builds_on_it and rerun(call, cause, other.case) is not None


def can_follow(cause: Breach, other: Breach) -> bool:
    """A wrong number can lead to others, but a malformed result or an exception cannot."""
    symptoms = {cause.witness.check, other.witness.check}
    return len(symptoms) == 1 or symptoms <= _WRONG_NUMBERS
