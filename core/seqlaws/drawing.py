"""Running Hypothesis, and the cases that it draws beside the planned ones.

Every draw is an integer within +-99. Hypothesis mixes larger constants from the imported modules
into its draws, which would make one seed give different cases in different processes.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

from seqlaws.calls import Call
from seqlaws.cases import Recipe
from seqlaws.plans import fit
from seqlaws.profiles import Profile
from seqlaws.recipes import knobs_for

T = TypeVar("T")

_BATCH = 200


def explore(
    strategy: st.SearchStrategy[T], visit: Callable[[T], None], examples: int, random_seed: int
) -> None:
    """Visit drawn values. If `visit` raises, shrink the value and raise that again."""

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
        explore(strategy, batch.append, min(_BATCH, profile.drawn - done), numbers.getrandbits(32))
        for sizes, knobs, elements in batch:
            allowed = {name: min(sizes[name], axis.most) for name, axis in space.axes.items()}
            fitted = fit(call, allowed, profile.routine_work)
            yield Recipe(fitted, knobs, numbers.getrandbits(31), tuple(e / 32 for e in elements))
