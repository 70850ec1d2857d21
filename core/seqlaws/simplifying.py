"""Giving a failing case rounder numbers, and fewer that are not 0."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from seqlaws.cases import Case
from seqlaws.drawing import explore
from seqlaws.dtypes import Values, is_float

_UNTOUCHED = 4  # the level of detail at which a value is as it was; see `_forms`
_MOST_ELEMENTS = 48  # that Hypothesis shrinks one by one
_MOST_RUNS = 48  # of one array, that are tried as zeros


class _StillFails(Exception):
    pass


class _OutOfTime(BaseException):  # not an Exception, which Hypothesis would take for a failure
    pass


class _Detail:
    """A level of detail for each float of a case, lowered for as long as the case still fails."""

    def __init__(self, case: Case, fails: Callable[[Case], bool], has_time: Callable[[], bool]):
        self.case, self.fails, self.has_time = case, fails, has_time
        self.names = [name for name, value in case.args.items() if is_float(value)]
        self.ends = np.cumsum([0, *(case[name].size for name in self.names)])
        self.forms = _forms(np.concatenate([case[name].ravel() for name in self.names]), case)
        self.levels = np.full(self.ends[-1], _UNTOUCHED)

    def at(self, levels: Values) -> Case:
        arrays = zip(
            self.names, np.split(np.choose(levels, self.forms), self.ends[1:-1]), strict=True
        )
        changed = {name: flat.reshape(self.case[name].shape) for name, flat in arrays}
        return self.case.changed(**changed)

    def lower(self, where: slice | Values, to: int | Values) -> bool:
        """Whether the case still fails with less detail there. The simplest that does is kept."""
        if not self.has_time():
            raise _OutOfTime
        levels = self.levels.copy()
        levels[where] = to
        if not self.fails(self.at(levels)):
            return False
        if levels.sum() < self.levels.sum():
            self.levels = levels
        return True


def simplify_values(
    case: Case, fails: Callable[[Case], bool], has_time: Callable[[], bool]
) -> Case:
    """Whole arrays first, then runs within them; Hypothesis shrinks the elements that are left."""
    detail = _Detail(case, fails, has_time)
    arrays = [range(start, stop) for start, stop in pairwise(detail.ends)]
    with suppress(_OutOfTime):
        for array in arrays:
            any(detail.lower(slice(array.start, array.stop), level) for level in range(_UNTOUCHED))
        for array in arrays:
            _zero_runs(detail, array)
        _shrink_elements(detail)
    return detail.at(detail.levels)


def _zero_runs(detail: _Detail, array: range) -> None:
    if not detail.levels[array.start] or len(array) < 8:
        return
    runs = deque([array])
    for _ in range(_MOST_RUNS // 2):
        run = runs.popleft() if runs else range(0)
        for half in (run[: len(run) // 2], run[len(run) // 2 :]) if len(run) > 1 else ():
            if not detail.lower(slice(half.start, half.stop), 0):
                runs.append(half)


def _shrink_elements(detail: _Detail) -> None:
    places = np.flatnonzero(detail.levels)
    if not 0 < len(places) <= _MOST_ELEMENTS:
        return
    ceiling = detail.levels[places]
    verdicts: dict[bytes, bool] = {}

    def visit(choices: tuple[int, ...]) -> None:
        levels = np.minimum(choices, ceiling)
        if levels.tobytes() not in verdicts:
            verdicts[levels.tobytes()] = detail.lower(places, levels)
        if verdicts[levels.tobytes()]:
            raise _StillFails

    # Most draws are above the ceiling, so Hypothesis soon draws the failure and shrinks it.
    with suppress(_StillFails, Flaky):
        explore(st.tuples(*[st.integers(0, 63)] * len(places)), visit, 30, detail.case.seed)


def _forms(values: Values, case: Case) -> list[Values]:
    """The values as 0, as +-1, to one digit, to three digits, and as they are."""
    plain = np.isfinite(values) & (values != 0)
    scale = 10.0 ** np.floor(np.log10(np.abs(np.where(plain, values, 1.0))))
    digits = [case.format.snap(np.round(values / scale, places) * scale) for places in (0, 2)]
    return [np.zeros_like(values), np.where(plain, np.sign(values), values), *digits, values]
