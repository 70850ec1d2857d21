"""The engine: every law of one operation of one target, in one dtype."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from seqlaws.calls import Call, Watch
from seqlaws.cases import Case, Recipe
from seqlaws.causes import can_follow, explain
from seqlaws.counterexamples import read_counterexample, restore_case, saved_for
from seqlaws.drawing import drawn
from seqlaws.expected import reason_for
from seqlaws.failures import Breach, breach_of, diagnose
from seqlaws.laws import law_named, laws_for, operation
from seqlaws.model_units import check_models
from seqlaws.names import MODEL, rebased
from seqlaws.plans import cost, planned
from seqlaws.profiles import PROFILES
from seqlaws.recipes import build
from seqlaws.requests import Settings
from seqlaws.results import CONFORMANCE, Failure, Result
from seqlaws.tallies import Tally
from seqlaws.targets import Target
from seqlaws.trials import quietly, trial

# Once conformance has failed, the verdict is known: the other laws get this many more cases.
_CASES_AFTER_FAILURE = 120
_MOST_DEATHS = 3  # in one unit; each costs a new process, and perhaps a time-out


@dataclass(frozen=True)
class Sample:
    case: Case
    recipe: Recipe | None = None
    saved: Failure | None = None  # what this case showed when it was saved


def samples(call: Call, dtype: str, settings: Settings) -> Iterator[Sample]:
    """Saved counterexamples, then the plan, then what Hypothesis draws."""
    target, op, profile = call.target, call.operation, PROFILES[settings.profile]
    name = rebased(target.name, Path(), settings.root)
    stored = saved_for(settings.store, name, op.name, dtype) if settings.store else []
    for path in [settings.replay] if settings.replay else stored:
        saved = read_counterexample(path)
        options = [name for name in op.signature.options if name in saved.case.args]
        if call.takes(*options):
            yield Sample(restore_case(saved, target.conventions, call.library), saved=saved.failure)
    if settings.replay:
        return
    sources = (
        planned(call, dtype, profile, settings.seed),
        drawn(call, dtype, profile, settings.seed),
    )
    for recipe in chain(*sources):
        yield Sample(build(call, recipe, dtype), recipe)


def check_unit(
    target: Target, op: str, dtype: str, settings: Settings, watch: Watch = nullcontext
) -> list[Result]:
    """One result for each law."""
    # Once glibc has freed one large block it keeps such blocks, and stops zeroing new ones.
    np.empty(2**25 - 2**13, np.uint8)
    # Cases are small, so threads only get in each other's way; and one thread sums in one order.
    with quietly(), threadpool_limits(1), _old_objects_set_aside():
        if op == MODEL:
            return check_models(target, dtype, settings, watch)
        return _check_operation(target, op, dtype, settings, watch)


@contextmanager
def _old_objects_set_aside() -> Iterator[None]:
    """A search makes many lists, and the collector would walk all of torch again and again."""
    gc.freeze()
    try:
        yield
    finally:
        gc.collect()  # or the next unit would set this one's garbage aside too
        gc.unfreeze()


def _check_operation(
    target: Target, op: str, dtype: str, settings: Settings, watch: Watch
) -> list[Result]:
    call = Call(target, operation(op), watch)
    tallies = [
        Tally(law, reason_for(settings.expected, target.name, op, law.name, dtype))
        for law in laws_for(call, dtype)
        if settings.laws is None or law.name in settings.laws
    ]
    shrinks = settings.shrinks and not settings.verdict_only
    _search(call, tallies, samples(call, dtype, settings), settings)
    new = [tally.breach for tally in tallies if tally.breach and not tally.reason]
    known = [tally.breach for tally in tallies if tally.breach and tally.reason]
    seconds = PROFILES[settings.profile].shrink_seconds if shrinks else 0.0
    failures = explain(call, new, seconds, settings)
    failures |= {breach.law.name: diagnose(call, breach, 0.0)[1] for breach in known}
    target.library.release()
    return [t.result(target.name, op, dtype, failures.get(t.law.name)) for t in tallies]


def _search(call: Call, tallies: list[Tally], stream: Iterator[Sample], settings: Settings) -> None:
    """Try the samples, until each law is broken or the verdict needs no more of them."""
    profile = PROFILES[settings.profile]
    standing = sorted(tallies, key=lambda tally: not tally.law.goes_first)
    excuse = next((t.reason for t in tallies if t.law.name == CONFORMANCE), "")
    position, last, deaths = 0, float("inf"), 0
    for sample in stream:
        call.forget()
        position += sample.recipe is not None
        is_dear = sample.recipe and cost(call, sample.recipe.sizes) > 2 * profile.routine_work
        thinning = max(profile.thinning, 3 if is_dear else 1)
        if sample.saved:  # as when it was found: only its own law may go before conformance
            due = [t for t in standing if not t.law.goes_first or t.law.name == sample.saved.law]
        else:
            due = [t for t in standing if t.is_due(position, thinning)]
        for tally in due:
            is_conformance = tally.law.name == CONFORMANCE
            outcome = trial(call, tally.law, sample.case)
            if outcome.kind == "void" and is_conformance:
                break  # not valid input
            tally.add(outcome)
            if not outcome.violation:
                continue
            breach = breach_of(call, tally.law, sample.case, outcome.violation)
            if excuse and not tally.reason and not outcome.was_fatal and _follows(call, breach):
                tally.excuse = excuse
                continue
            known = _still_known(sample, breach)
            tally.breach = replace(breach, recipe=sample.recipe, known=known)
            # A saved case that fails in a new way stands only until a recipe can be shrunk.
            if sample.recipe or known or outcome.was_fatal:
                standing.remove(tally)
                if is_conformance and not excuse:
                    last = position + _CASES_AFTER_FAILURE
            deaths += outcome.was_fatal
            if outcome.was_fatal and (is_conformance or deaths == _MOST_DEATHS):
                for other in standing:
                    other.was_cut_short = True
                return
        is_settled = settings.verdict_only and any(tally.breach for tally in tallies)
        if not standing or position >= last or is_settled:
            return


def _follows(call: Call, breach: Breach) -> bool:
    """Whether a breach is only a result that disagrees with the spec, seen by another law."""
    conformance = law_named(CONFORMANCE)
    for case in [case for case in dict.fromkeys(call.tried) if not case.invalid_on_purpose]:
        violation = trial(call, conformance, case).violation
        if violation and can_follow(breach_of(call, conformance, case, violation), breach):
            return True
    return False


def _still_known(sample: Sample, breach: Breach) -> Failure | None:
    """A saved case's diagnosis, if it fails exactly as it did then."""
    saved, violation = sample.saved, breach.violation
    symptom = breach.law.name, str(violation), violation.mismatch
    if saved and symptom == (saved.law, saved.message, saved.mismatch):
        return saved
    return None
