"""Making a failure small, and finding by experiment where it starts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, islice, product
from time import monotonic
from typing import Any

from seqlaws.calls import Call, Raised
from seqlaws.cases import Case, Recipe
from seqlaws.conventions import CONVENTIONS, usual_values
from seqlaws.expectations import Violation
from seqlaws.laws import Law, law_named
from seqlaws.plans import cost, planned, rungs
from seqlaws.profiles import PROFILES
from seqlaws.recipes import build, knobs_for
from seqlaws.results import CONFORMANCE
from seqlaws.simplifying import simplify_values
from seqlaws.trials import fresh_trial

_CHEAP = 12_000  # the most that a case costs if it is to be tried with many seeds
_MOST_TRIES = 200


@dataclass
class Boundary:
    findings: list[str] = field(default_factory=list)
    holds_in: list[str] = field(default_factory=list)


class Shrinker:
    """Experiments on one broken law. Each phase stops when its share of the time is spent."""

    def __init__(self, call: Call, law: Law, dtype: str, found: Violation, seconds: float) -> None:
        self.call, self.law, self.dtype = call, law, dtype
        self.knobs, self.axes = knobs_for(call), call.operation.space.axes
        self.seconds, self.deadline, self.tries = seconds, 0.0, 0
        self.sort = _sort_of(found)

    def _allow(self, share: float) -> None:
        self.deadline = monotonic() + share * self.seconds

    def _has_time(self) -> bool:
        return monotonic() < self.deadline

    def _fails(self, case: Case) -> bool:
        violation = fresh_trial(self.call, self.law, case).violation
        return violation is not None and _sort_of(violation) == self.sort

    def _reseeded(self, recipe: Recipe, at_least: int = 0) -> Iterator[Recipe]:
        """Other sizes mean other numbers, so one quiet try does not show that a recipe holds."""
        yield recipe
        for step in range(1, max(at_least, 14 if cost(self.call, recipe.sizes) < _CHEAP else 5)):
            yield replace(recipe, seed=recipe.seed + step, elements=())

    def _failing(self, recipe: Recipe) -> Recipe | None:
        for candidate in self._reseeded(recipe):
            if self._has_time() and self._fails(build(self.call, candidate, self.dtype)):
                return candidate
        return None

    def _holds(self, recipe: Recipe, dtype: str) -> bool:
        """Whether the law was seen to hold on this recipe, and never to break."""
        kinds = set()
        for candidate in self._reseeded(recipe, self.tries):
            if not self._has_time() or "broken" in kinds:
                return False
            kinds.add(fresh_trial(self.call, self.law, build(self.call, candidate, dtype)).kind)
        return "held" in kinds and "broken" not in kinds

    def _tries_to_fail(self, recipe: Recipe) -> int:
        """How many quiet tries mean something: more than this recipe needs to fail four times."""
        failures = 0
        for tries, candidate in enumerate(self._reseeded(recipe, _MOST_TRIES), 1):
            failures += self._has_time() and self._fails(build(self.call, candidate, self.dtype))
            if failures == 4:
                return 2 * tries if tries > 6 else tries
        return _MOST_TRIES

    def reduce(self, recipe: Recipe) -> Recipe:
        """A failing recipe with the smallest sizes and the simplest knobs that could be found."""
        self._allow(0.45)
        before = None
        while recipe != before and self._has_time():
            before = recipe
            longest, *others = sorted(self.axes, key=lambda name: -recipe.sizes[name])
            for name in others:  # the longest is the likeliest to matter, and the dearest to search
                recipe = self._failing(_sized(recipe, name, 1)) or recipe
            for name, values in self.knobs.items():
                if recipe.knobs[name] != values[0]:
                    recipe = self._failing(_turned(recipe, name, values[0])) or recipe
            for name in (longest, *others):
                recipe = self._shorten(recipe, name)
        return recipe

    def _shorten(self, recipe: Recipe, name: str) -> Recipe:
        """Climb the ladder to the first rung that fails, then bisect the gap below it."""
        holds = 0
        for size in rungs(self.axes[name]):
            if size >= recipe.sizes[name]:
                break
            if shorter := self._failing(_sized(recipe, name, size)):
                recipe = shorter
                break
            holds = size
        while recipe.sizes[name] - holds > 1 and self._has_time():
            middle = (recipe.sizes[name] + holds) // 2
            if shorter := self._failing(_sized(recipe, name, middle)):
                recipe = shorter
            else:
                holds = middle
        return recipe

    def boundary(self, recipe: Recipe) -> Boundary:
        """The single changes to a failing recipe that make the law hold."""
        self._allow(0.25)
        found, pairs, self.tries = Boundary(), [], self._tries_to_fail(recipe)
        for name, axis in sorted(self.axes.items(), key=lambda item: -recipe.sizes[item[0]]):
            size = recipe.sizes[name]
            if size > 1 and self._holds(_sized(recipe, name, size - 1), self.dtype):
                if size == 2:
                    pairs.append(f"2 {axis.noun}")
                else:
                    found.findings.append(f"holds with {size - 1} {axis.noun}, fails with {size}")
        for name, values in self.knobs.items():
            value = recipe.knobs[name]
            if value != values[0] and self._holds(_turned(recipe, name, values[0]), self.dtype):
                found.findings.append(self._knob_finding(name, value, values[0]))
        others = [dtype for dtype in self.call.target.dtypes if dtype != self.dtype]
        found.holds_in = [dtype for dtype in others if self._holds(recipe, dtype)]
        if others and found.holds_in == others:
            found.findings.append(f"only in {self.dtype}")
        elif found.holds_in:
            found.findings.append(f"holds in {' and '.join(found.holds_in)}")
        if pairs:
            found.findings.append(f"needs at least {', '.join(pairs)}")
        return found

    def _knob_finding(self, name: str, value: Any, simplest: Any) -> str:
        if name == "layout":
            shared = "only when the arrays are views of one buffer"
            return shared if value == "shared" else f"only when not contiguous ({value})"
        if name == "autodiff":
            return f"only with autodiff {value}"
        if simplest is None:
            return f"holds without {name}"
        return f"holds with {name}={simplest}, fails with {name}={value}"

    def simplify(self, case: Case) -> Case:
        """The failing case with only the layouts that matter, and rounder numbers."""
        self._allow(0.2)
        for name in case.layouts:
            plainer = replace(case, layouts={n: v for n, v in case.layouts.items() if n != name})
            if self._has_time() and self._fails(plainer):
                case = plainer
        return simplify_values(case, self._fails, self._has_time)

    def explaining_conventions(self, case: Case) -> dict[str, Any] | None:
        """One or two conventions under which this case holds, and so do other small ones."""
        self._allow(0.5)
        declared = self.call.target.conventions
        choices = [
            [(key, value) for value in usual_values(key) if value != declared[key]]
            for key, entry in CONVENTIONS.items()
            if case.op in entry.ops and not key.startswith("nan_")
        ]
        changes = [
            dict(change)
            for count in (1, 2)
            for keys in combinations(choices, count)
            for change in product(*keys)
        ]
        # A convention that says what happens is a better explanation than "unspecified".
        changes.sort(key=lambda change: (len(change), "unspecified" in change.values()))
        for change in changes:
            if self._has_time() and self._explains(change, case):
                return change
        return None

    def _explains(self, change: dict[str, Any], case: Case) -> bool:
        conventions = {**case.conventions, **change}
        target = replace(self.call.target, conventions=conventions)
        call = Call(target, self.call.operation, self.call.watch)
        outcome = fresh_trial(call, self.law, replace(case, conventions=conventions))
        if outcome.kind != "held" and (outcome.kind != "void" or "length_zero" not in change):
            return False
        # One small case often fits a convention by chance.
        conformance = law_named(CONFORMANCE)
        recipes = islice(planned(call, self.dtype, PROFILES["default"], case.seed), 100)
        cases = (build(call, recipe, self.dtype) for recipe in recipes)
        return not any(fresh_trial(call, conformance, other).violation for other in cases)


def _sort_of(violation: Violation) -> str:
    """These are three faults, and none may shrink into another."""
    if isinstance(violation, Raised):
        return "raised"
    return "malformed" if violation.witness and violation.witness.check == "form" else "wrong"


def _sized(recipe: Recipe, name: str, size: int) -> Recipe:
    return replace(recipe, sizes={**recipe.sizes, name: size})


def _turned(recipe: Recipe, name: str, value: Any) -> Recipe:
    return replace(recipe, knobs={**recipe.knobs, name: value})
