"""Hypothesis at work: drawing the unplanned cases, and shrinking a failing case's values.

Every draw is an integer within +-99. Hypothesis mixes larger constants from the imported modules
into its draws, which would make one seed give different cases in different processes.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random
from typing import Any, TypeVar

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from seqlaws.calls import Call
from seqlaws.cases import Case, Recipe
from seqlaws.dtypes import Values, is_float
from seqlaws.plans import fit
from seqlaws.profiles import Profile
from seqlaws.recipes import knobs_for

T = TypeVar("T")

_BATCH = 200
_MOST_ELEMENTS = 48  # a case with more is simplified array by array only
_UNTOUCHED = 4  # the first level of detail that leaves a value as it is


def _explore(
    strategy: st.SearchStrategy[T], visit: Callable[[T], None], examples: int, random_seed: int
) -> None:
    # Every setting is stated, because the user's own Hypothesis profile would fill in the rest.
    @seed(random_seed)
    @settings(
        max_examples=examples,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        backend="hypothesis",
    )
    @given(strategy)
    def run(value: T) -> None:
        visit(value)

    run()


def drawn(call: Call, dtype: str, profile: Profile, run_seed: int) -> Iterator[Recipe]:
    """Recipes whose sizes, knobs and first elements Hypothesis chooses."""
    space, numbers = call.operation.space, Random(f"drawn {run_seed} {call.operation.name} {dtype}")
    size = st.integers(1, 5) | st.integers(1, 5) | st.integers(1, 99)
    if call.library.compiles_each_shape:
        size = st.just(2)
    strategy = st.tuples(
        st.fixed_dictionaries(dict.fromkeys(space.axes, size)),
        st.fixed_dictionaries({k: st.sampled_from(v) for k, v in knobs_for(call).items()}),
        st.lists(st.integers(-99, 99), max_size=16),
    )
    for done in range(0, profile.drawn, _BATCH):
        batch: list[Any] = []
        _explore(strategy, batch.append, min(_BATCH, profile.drawn - done), numbers.getrandbits(32))
        for sizes, knobs, elements in batch:
            allowed = {name: min(sizes[name], axis.most) for name, axis in space.axes.items()}
            fitted = fit(call, allowed, profile.routine_work)
            yield Recipe(fitted, knobs, numbers.getrandbits(31), tuple(e / 32 for e in elements))


class _StillFails(Exception):
    pass


class _OutOfTime(BaseException):  # not an Exception, which Hypothesis would take for a failure
    pass


def simplify_values(
    case: Case, fails: Callable[[Case], bool], has_time: Callable[[], bool]
) -> Case:
    """A failing case with rounder numbers. Each element shrinks through ever fewer digits to 0."""
    names = [name for name, value in case.args.items() if is_float(value)]
    forms = {name: _forms(case[name], case) for name in names}
    levels = dict.fromkeys(names, _UNTOUCHED)

    def at(chosen: dict[str, Any]) -> Case:
        return case.changed(**{name: np.choose(chosen[name], forms[name]) for name in names})

    for name in names:  # whole arrays first: it is quick, and leaves Hypothesis less to do
        for level in range(_UNTOUCHED):
            if has_time() and fails(at({**levels, name: level})):
                levels[name] = level
                break
    best = at(levels)
    open_names = [name for name in names if levels[name]]
    ends = np.cumsum([0, *(case[name].size for name in open_names)])
    if not 0 < ends[-1] <= _MOST_ELEMENTS:
        return best
    verdicts: dict[bytes, bool] = {}
    ceiling = np.repeat([levels[name] for name in open_names], np.diff(ends))
    simplest = ceiling.sum()

    def visit(choices: list[int]) -> None:
        nonlocal best, simplest
        if not has_time():
            raise _OutOfTime
        chosen = np.minimum(choices, ceiling)
        if chosen.tobytes() not in verdicts:
            parts = zip(open_names, np.split(chosen, ends[1:-1]), strict=True)
            candidate = at(levels | {name: part.reshape(case[name].shape) for name, part in parts})
            verdicts[chosen.tobytes()] = failed = fails(candidate)
            if failed and chosen.sum() < simplest:
                best, simplest = candidate, chosen.sum()
        if verdicts[chosen.tobytes()]:
            raise _StillFails

    strategy = st.tuples(*[st.integers(0, 63)] * int(ends[-1])).map(list)
    with suppress(_StillFails, _OutOfTime, Flaky):
        _explore(strategy, visit, 30, case.seed)
    return best


def _forms(values: Values, case: Case) -> list[Values]:
    """The values as 0, as +-1, to one digit, to three digits, and as they are."""
    plain = np.isfinite(values) & (values != 0)
    scale = 10.0 ** np.floor(np.log10(np.abs(np.where(plain, values, 1.0))))
    digits = [case.format.snap(np.round(values / scale, places) * scale) for places in (0, 2)]
    return [np.zeros_like(values), np.where(plain, np.sign(values), values), *digits, values]
