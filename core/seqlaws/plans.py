"""The planned cases: sizes that walk past each threshold, with knobs that meet in every pair.

A plan depends on the operation, dtype and profile alone. The seed chooses only the numbers, so
which kinds of input are reached is never luck.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, combinations, cycle, islice, permutations
from random import Random
from typing import Any, TypeAlias

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Axis, Recipe, Sizes
from seqlaws.dtypes import Values
from seqlaws.profiles import Profile
from seqlaws.recipes import PASS_NONE, knobs_for

# Some sizes, and a label for the part of the plan that they belong to.
Sized: TypeAlias = tuple[str, Sizes]

_BETWEEN_POWERS = (6, 12, 24, 48, 96, 100, 192)  # tiles are not always a power of two
_SMALL = (1, 2, 2, 2, 3, 3, 3, 4)
_BLOCKS = (16, 33, 64, 65, 70, 128, 129, 140, 257, 300)
_STEP_COST = 1000


def rungs(axis: Axis) -> list[int]:
    around_powers = {2**k + step for k in range(1, 12) for step in (-1, 0, 1)}
    climbed = {n for n in (*around_powers, *_BETWEEN_POWERS) if n <= axis.most}
    return sorted({*climbed, *axis.beyond})


def cost(call: Call, sizes: Sizes) -> float:
    elements, products, steps = call.operation.space.work(sizes)
    library = call.library
    return elements * library.element_cost + products * library.product_cost + steps * _STEP_COST


def fit(call: Call, sizes: Sizes, budget: float, keep: str = "") -> dict[str, int]:
    """The sizes, with the largest but `keep` halved until they are within the budget.

    Sizes of 2 are spared: most faults need two of something to show.
    """
    fitted = dict(sizes)
    while cost(call, fitted) > budget and (
        free := [name for name, size in fitted.items() if name != keep and size > 2]
    ):
        name = max(free, key=fitted.__getitem__)
        fitted[name] = (fitted[name] + 1) // 2
    return fitted


def planned(call: Call, dtype: str, profile: Profile, seed: int) -> Iterator[Recipe]:
    """Recipes from small to large, so that the first failure is cheap to shrink."""
    rng = Random(f"{call.operation.name} {dtype}")
    numbers = Random(f"{seed} {call.operation.name} {dtype}")
    sizer, knobs = _Sizer(call, profile, rng), _Knobs(knobs_for(call), rng)
    for label, sizes in sizer.few() if call.library.compiles_each_shape else sizer.all():
        yield Recipe(sizes, knobs.next(label), numbers.getrandbits(31))
    if profile.ladder and not call.library.compiles_each_shape:
        for alone in _options_alone(call):
            for sizes in sizer.each_axis_far():
                yield Recipe(sizes, knobs.next("alone") | alone, numbers.getrandbits(31))


def _options_alone(call: Call) -> Iterator[dict[str, Any]]:
    """Each value of each option, with no other option and no value regime to hide what it does."""
    knobs, options = knobs_for(call), call.operation.signature.options
    quiet = [name for name in knobs if name in (*options, *call.operation.space.loud)]
    plain = {name: knobs[name][0] for name in quiet}
    yield plain
    for name in options:
        for value in dict.fromkeys(knobs[name]):
            if value not in (None, PASS_NONE, options[name]):
                yield plain | {name: value}


class _Sizer:
    def __init__(self, call: Call, profile: Profile, rng: Random) -> None:
        self.call, self.axes, self.profile, self.rng = call, call.operation.space.axes, profile, rng
        self.routine, self.most = profile.routine_work, profile.most_work

    def all(self) -> Iterator[Sized]:
        for turn in range(self.profile.small):
            yield "small", self._small(_SMALL if turn < 40 or turn % 3 else range(2, 10))
        if self.profile.ladder:
            yield from self._ladder()
        yield from islice(self._long(), self.profile.long)
        yield from islice(self._wide(), self.profile.wide)
        yield from islice(self._crossed(), self.profile.crossed)
        yield from self._longest()
        yield from self._together()
        yield from islice(self._bulk(), self.profile.bulk)

    def few(self) -> Iterator[Sized]:
        """For a library that compiles each shape anew: few shapes, and many cases for each."""
        uneven = {name: 2 + place % 2 for place, name in enumerate(self.axes)}
        small = [uneven, dict.fromkeys(self.axes, 1), dict.fromkeys(self.axes, 2)]
        small += [self._small() for _ in range(self.profile.small // 300)]
        for sizes in islice(cycle([uneven, *small]), self.profile.small):
            yield "small", sizes
        large = [("wide", fit(self.call, dict.fromkeys(self.axes, 64), self.routine))]
        for name in self.axes:
            size = self._affordable(name, 8 * self.routine)[-1]
            large.append((name, {**dict.fromkeys(self.axes, 2), name: size}))
        yield from islice(cycle(large), 2 * self.profile.longest * len(large))

    def each_axis_far(self) -> Iterator[Sizes]:
        for name in self.axes:
            yield self._with(name, self._affordable(name, 1.2 * self.routine)[-1], self.routine)
        if names := self.call.operation.space.together:
            n = max([9, *self._side_lengths(1.2 * self.routine)])
            yield dict.fromkeys(self.axes, 1) | dict.fromkeys(names, n)

    def _small(self, choices: Sequence[int] = _SMALL) -> dict[str, int]:
        return {name: self.rng.choice(choices) for name in self.axes}

    def _affordable(self, name: str, budget: float) -> list[int]:
        twos = dict.fromkeys(self.axes, 2)
        sizes = rungs(self.axes[name])
        return [n for n in sizes if n < 5 or cost(self.call, {**twos, name: n}) <= budget]

    def _with(self, name: str, size: int, budget: float) -> dict[str, int]:
        others = self._small(_SMALL if self.rng.random() < 0.3 else _SMALL[1:])
        return fit(self.call, {**others, name: size}, budget, keep=name)

    def _ladder(self) -> Iterator[Sized]:
        """Every rung of every axis, and the cheap ones several times."""
        steps = sorted(
            (size, name)
            for name in self.axes
            for size in self._affordable(name, 2 * self.most)
            if size > max(_SMALL)
        )
        repeats = max(1, round(self.profile.ladder / len(steps)))
        for size, name in steps:
            spent = 0.0
            for _ in range(repeats):
                sizes = self._with(name, size, 2 * self.routine)
                yield name, sizes
                spent += cost(self.call, sizes)
                if spent > repeats * self.routine / 2:
                    break

    def _long(self) -> Iterator[Sized]:
        """Each axis in turn as long as is cheap, or at some size off the ladder."""
        tops = {name: self._affordable(name, self.routine)[-1] for name in self.axes}
        for name in cycle(self.axes):
            top = min(tops[name], self.axes[name].most)
            size = self.rng.choice([top, top, top - 1, self.rng.randint(top // 8 + 1, top)])
            yield f"long {name}", self._with(name, size, self.routine)

    def _longest(self) -> Iterator[Sized]:
        for name, axis in self.axes.items():
            affordable = self._affordable(name, self.most)
            top = max(size for size in affordable if size <= axis.most)
            beyond = [size for size in affordable if size > top]
            # Where the top of the ladder is cheap, the long cases have been there already.
            is_dear = top > self._affordable(name, self.routine)[-1]
            sizes = [top, top, top, *beyond] if is_dear else beyond or [top]
            for size in islice(cycle(sizes), self.profile.longest):
                yield f"longest {name}", self._with(name, size, 2 * self.routine)

    def _side_lengths(self, budget: float) -> list[int]:
        """The lengths at which the axes that grow together can all be afforded at once."""
        names, ones = self.call.operation.space.together, dict.fromkeys(self.axes, 1)
        return [
            n
            for n in (17, 33, 65, 129, 257, 513, 1025)
            if all(n <= self.axes[name].most for name in names)
            and cost(self.call, ones | dict.fromkeys(names, n)) <= budget
        ]

    def _together(self) -> Iterator[Sized]:
        """The axes that grow together, as long as can be afforded: equal, and each the longer."""
        names, ones = self.call.operation.space.together, dict.fromkeys(self.axes, 1)
        lengths = self._side_lengths(1.2 * self.most)
        for longer in ("", *names) if names else ():
            turns = cycle(lengths[-3:-1] if longer else lengths[-3:])
            for n in islice(turns, self.profile.longest * 2 // len(names)):
                sizes = {
                    name: n + (name == longer) * self.rng.choice((7, n // 2)) for name in names
                }
                yield f"together {longer}", ones | sizes

    def _wide(self) -> Iterator[Sized]:
        """Each pair of axes, and all of them, past a block or two. Often they are equal."""
        groups = [*combinations(self.axes, 2), *[tuple(self.axes)] * max(1, len(self.axes) // 2)]
        self.rng.shuffle(groups)
        for group in cycle(groups):
            shared = self.rng.choice(_BLOCKS) if self.rng.random() < 0.3 else 0
            sizes = {n: min(self.axes[n].most, shared or self.rng.choice(_BLOCKS)) for n in group}
            others = self._small((1,) if self.rng.random() < 0.3 else _SMALL)
            yield "wide", fit(self.call, others | sizes, 3 * self.routine)

    def _crossed(self) -> Iterator[Sized]:
        """One axis at the top of its ladder, while another is as long as that leaves room for."""
        pairs = list(permutations(self.axes, 2))
        self.rng.shuffle(pairs)
        for first, second in cycle(pairs):
            top = min(self.axes[first].most, self._affordable(first, self.most)[-1])
            sizes = {**self._small((1, 2)), first: top, second: min(65, self.axes[second].most)}
            yield "crossed", fit(self.call, sizes, 4 * self.routine, keep=first)

    def _bulk(self) -> Iterator[Sized]:
        while True:
            sizes = {n: self.rng.randint(a.most // 8 + 1, a.most) for n, a in self.axes.items()}
            yield "bulk", fit(self.call, sizes, self.most)


class _Knobs:
    """Sets each knob to the value that has least often met the others and the part of the plan."""

    def __init__(self, knobs: Mapping[str, tuple[Any, ...]], rng: Random) -> None:
        self.knobs, self.rng = knobs, rng
        # Every value of every knob has a slot in one row.
        self.starts = dict(
            zip(knobs, accumulate(map(len, knobs.values()), initial=0), strict=False)
        )
        slots = sum(map(len, knobs.values()))
        self.met: dict[str, Values] = defaultdict(lambda: np.zeros((slots, slots), np.int64))
        self.never_met = np.ones((slots, slots), np.int64)

    def next(self, label: str) -> dict[str, Any]:
        met, chosen = self.met[label], {}
        crowding, pairs = met.diagonal().copy(), 2 * (met - self.never_met)
        for name in self.rng.sample(list(self.knobs), len(self.knobs)):
            slots = list(range(self.starts[name], self.starts[name] + len(self.knobs[name])))
            self.rng.shuffle(slots)
            chosen[name] = min(slots, key=crowding.tolist().__getitem__)
            crowding += pairs[chosen[name]]
        taken = np.array(list(chosen.values()))
        met[taken[:, None], taken] += 1
        self.never_met[taken[:, None], taken] = 0
        return {
            name: values[chosen[name] - self.starts[name]] for name, values in self.knobs.items()
        }
