"""The engine: every law of one operation of one target, in one dtype."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from zlib import crc32

from threadpoolctl import threadpool_limits

from seqlaws.calls import Call, Watch
from seqlaws.cases import Case, Recipe
from seqlaws.causes import explain
from seqlaws.counterexamples import read_counterexample, restore_case, saved_for
from seqlaws.drawing import drawn
from seqlaws.failures import Breach, breach_of
from seqlaws.laws import Law, laws_for, operation
from seqlaws.plans import cost, planned
from seqlaws.profiles import PROFILES
from seqlaws.recipes import build
from seqlaws.results import CONFORMANCE, Failure, Result, Status
from seqlaws.shrinking import Boundary
from seqlaws.targets import Target
from seqlaws.trials import Outcome, quietly, trial

# Once conformance has failed, the verdict is known: the other laws get this many more cases.
_CASES_AFTER_FAILURE = 120


@dataclass(frozen=True)
class Settings:
    profile: str
    seed: int
    store: Path | None = None  # where counterexamples are kept
    laws: Collection[str] | None = None  # None: all
    replay: Path | None = None  # a counterexample to try, and nothing else
    verdict_only: bool = False  # stop at the first failure, and do not shrink it


@dataclass(frozen=True)
class Sample:
    case: Case
    recipe: Recipe | None = None
    saved: Failure | None = None  # what this case showed when it was saved


@dataclass
class _Tally:
    law: Law
    kinds: Counter[str] = field(default_factory=Counter)
    worst: float = 0.0
    note: str = ""

    def add(self, outcome: Outcome) -> None:
        self.kinds[outcome.kind] += 1
        self.worst = max(self.worst, outcome.worst)
        self.note = self.note or outcome.note

    def is_due(self, position: int, thinning: int) -> bool:
        """A law with few cases so far takes every one; later, a scattered share of them."""
        every = self.law.every
        if every == 1 or self.kinds["held"] < min(8, 64 // every):
            return True
        return crc32(f"{self.law.name} {position}".encode()) % 9973 % (every * thinning) == 0

    def result(self, target: str, op: str, dtype: str, failure: Failure | None) -> Result:
        held, inconclusive = self.kinds["held"], self.kinds["inconclusive"]
        status: Status = "passed" if held else "inconclusive" if inconclusive else "skipped"
        return Result(
            target=target,
            op=op,
            law=self.law.name,
            dtype=dtype,
            status="failed" if failure else status,
            cases=held + inconclusive + self.kinds["broken"],
            inconclusive=inconclusive,
            skipped=self.kinds["skipped"],
            worst=round(self.worst, 4),
            note=self.note,
            failure=failure,
        )


def samples(call: Call, dtype: str, settings: Settings) -> Iterator[Sample]:
    """Saved counterexamples, then the plan, then what Hypothesis draws."""
    target, op, profile = call.target, call.operation, PROFILES[settings.profile]
    stored = saved_for(settings.store, target.name, op.name, dtype) if settings.store else []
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
    target: Target,
    op: str,
    dtype: str,
    settings: Settings,
    watch: Watch = nullcontext,
    announce: Callable[[Law, Case], None] = lambda law, case: None,
) -> list[Result]:
    """One result for each law. `announce` hears of each trial before it starts."""
    call = Call(target, operation(op), watch)
    laws = [
        law for law in laws_for(call, dtype) if settings.laws is None or law.name in settings.laws
    ]
    tallies = [_Tally(law) for law in laws]
    # Cases are small, so threads only get in each other's way; and one thread sums in one order.
    with quietly(), threadpool_limits(1):
        breaches = _search(call, tallies, samples(call, dtype, settings), settings, announce)
        seconds = 0.0 if settings.verdict_only else PROFILES[settings.profile].shrink_seconds
        failures = explain(call, breaches, seconds, settings.seed, settings.store)
    return [t.result(target.name, op, dtype, failures.get(t.law.name)) for t in tallies]


def _search(
    call: Call,
    tallies: list[_Tally],
    stream: Iterator[Sample],
    settings: Settings,
    announce: Callable[[Law, Case], None],
) -> list[Breach]:
    profile, breaches = PROFILES[settings.profile], {}
    standing, position, last = list(tallies), 0, float("inf")
    for sample in stream:
        call.forget()
        position += sample.recipe is not None
        is_dear = sample.recipe and cost(call, sample.recipe.sizes) > 2 * profile.routine_work
        thinning = max(profile.thinning, 3 if is_dear else 1)
        for tally in [t for t in standing if not sample.recipe or t.is_due(position, thinning)]:
            announce(tally.law, sample.case)
            outcome = trial(call, tally.law, sample.case)
            if outcome.kind == "void" and tally.law.name == CONFORMANCE:
                break  # not valid input
            tally.add(outcome)
            if not outcome.violation:
                continue
            breach = breach_of(call, tally.law, sample.case, outcome.violation)
            breach = replace(breach, recipe=sample.recipe, boundary=_still_known(sample, breach))
            breaches[tally.law.name] = breach
            # A saved case that fails in a new way stands only until a recipe can be shrunk.
            if breach.recipe or breach.boundary:
                standing.remove(tally)
                if tally.law.name == CONFORMANCE:
                    last = position + _CASES_AFTER_FAILURE
        if not standing or position >= last or (breaches and settings.verdict_only):
            break
    return list(breaches.values())


def _still_known(sample: Sample, breach: Breach) -> Boundary | None:
    """A saved case's boundary, if it fails exactly as it did when that was found."""
    saved, violation = sample.saved, breach.violation
    symptom = breach.law.name, str(violation), violation.mismatch
    if saved and symptom == (saved.law, saved.message, saved.mismatch):
        return Boundary(saved.boundary, saved.holds_in)
    return None
