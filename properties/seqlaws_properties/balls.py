"""Numbers that carry their own allowance.

The spec is written in textbook form on balls: an exact float64 value, and a radius that bounds how
far a right implementation can be from it. Each operator passes its operands' radii on and adds the
rounding that the protocol allows at that point. docs/allowances.md states the rules.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import Any, TypeAlias

import numpy as np

from seqlaws.cases import Case, InvalidCase
from seqlaws.dtypes import FORMATS, Values
from seqlaws.operations import Estimate

SAFETY = 4  # every rounding counts this many times over
GRADIENT_SAFETY = 8  # backward passes come in more algebraic forms than forward ones
_BLOCK = 2**14  # elements: a few such arrays fit a core's own cache


@dataclass(frozen=True)
class Rounding:
    store: float  # relative error of a value kept in the inputs' dtype
    accumulate: float  # the same in the accumulator: float32, or float64 for float64
    product: float  # relative error of each term of a matrix product
    smallest: float  # anything below may be flushed to zero
    largest: float  # valid input keeps every intermediate value below this

    def of_sum(self, terms: Any) -> Any:
        """The error of a sum in any order, relative to the sum of its terms' magnitudes."""
        return self.accumulate * (1 + terms / 2)


@cache
def _rounding(dtype: str, safety: int, tf32: bool) -> Rounding:
    fmt, single = FORMATS[dtype], FORMATS["float32"]
    accumulator = min(fmt.roundoff, single.roundoff)
    product = 2.0**-8 if tf32 and dtype == "float32" else fmt.roundoff
    largest = min(fmt.largest, single.largest) / 2
    return Rounding(safety * fmt.roundoff, safety * accumulator, product, fmt.smallest, largest)


def rounding_for(case: Case, safety: int = SAFETY) -> Rounding:
    return _rounding(case.dtype, safety, case.conventions["matmul_precision"] == "tf32")


@cache
def _widened(rounding: Rounding) -> Rounding:
    single = FORMATS["float32"]
    smallest = min(rounding.smallest, single.smallest)
    return replace(
        rounding, store=rounding.accumulate, smallest=smallest, largest=single.largest / 2
    )


Operand: TypeAlias = "Ball | Values | float"


@dataclass(slots=True)
class Ball:
    value: Values
    radius: Values
    rounding: Rounding

    __array_ufunc__ = None  # so that `array * ball` comes here

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def map(self, move: Callable[[Values], Values]) -> "Ball":
        """Select or rearrange elements, which rounds nothing."""
        return Ball(move(self.value), move(self.radius), self.rounding)

    def __getitem__(self, index: Any) -> "Ball":
        return Ball(self.value[index], self.radius[index], self.rounding)

    def reshape(self, *shape: int) -> "Ball":
        return self.map(lambda values: values.reshape(shape))

    @property
    def transposed(self) -> "Ball":
        return self.map(lambda values: values.swapaxes(-1, -2))

    def where(self, condition: Any, otherwise: Operand = 0.0) -> "Ball":
        value, radius = _parts(otherwise)
        chosen = np.where(condition, self.value, value)
        return Ball(chosen, np.where(condition, self.radius, radius), self.rounding)

    def wide(self) -> "Ball":
        """The same numbers, to be worked on in the accumulator's precision."""
        return Ball(self.value, self.radius, _widened(self.rounding))

    def stored(self, rounding: Rounding | None = None) -> "Ball":
        """Rounded once more, in its own precision or in another."""
        return rounded(self.value, self.radius, rounding or self.rounding)

    def capped(self) -> "Ball":
        """For long loops: a radius that has outgrown all meaning stops short of overflowing."""
        return Ball(self.value, np.minimum(self.radius, 1e40), self.rounding)

    def __neg__(self) -> "Ball":
        return Ball(-self.value, self.radius, self.rounding)

    def __add__(self, other: Operand) -> "Ball":
        value, radius = _parts(other)
        return rounded(self.value + value, self.radius + radius, self.rounding)

    def __sub__(self, other: Operand) -> "Ball":
        return self + -other

    def __rsub__(self, other: float) -> "Ball":
        return -self + other

    def __mul__(self, other: Operand) -> "Ball":
        value, radius = _parts(other)
        spread = self.radius * (np.abs(value) + radius) + np.abs(self.value) * radius
        return rounded(self.value * value, spread, self.rounding)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Values | float) -> "Ball":
        return rounded(self.value / divisor, self.radius / divisor, self.rounding)

    def __matmul__(self, other: "Ball") -> "Ball":
        rounding, left, right = self.rounding, np.abs(self.value), np.abs(other.value)
        magnitude = left @ right
        if magnitude.max(initial=0.0) > rounding.largest:
            # The running sum need only fit the accumulator, but each term must fit the dtype.
            largest_term = left.max(-1, keepdims=True) * right.max(-2, keepdims=True)
            refuse_overflow(np.minimum(magnitude, largest_term), rounding)
            refuse_overflow(magnitude, _widened(rounding))
        radius = (rounding.product + rounding.of_sum(left.shape[-1])) * magnitude
        if self.radius.any():
            radius += self.radius @ (right + other.radius)
        if other.radius.any():
            radius += left @ other.radius
        return rounded(self.value @ other.value, radius, rounding)

    def sum(self, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> "Ball":
        total = np.asarray(self.value.sum(axis, keepdims=keepdims))
        error = self.rounding.of_sum(self.value.size / total.size) * np.abs(self.value)
        return rounded(total, (self.radius + error).sum(axis, keepdims=keepdims), self.rounding)

    def mean(self) -> "Ball":
        """Over the last axis, which is kept. The sum need only fit the accumulator."""
        return (self.wide().sum(-1, keepdims=True) / self.shape[-1]).stored(self.rounding)

    def through(self, monotone: Callable[[Values], Values], absolute: float = 0.0) -> "Ball":
        """Apply a function to the whole interval, since a derivative misleads where it bends."""
        value = monotone(self.value)
        below, above = monotone(self.value - self.radius), monotone(self.value + self.radius)
        radius = np.maximum(np.abs(value - below), np.abs(above - value))
        return rounded(value, radius + absolute, self.rounding)

    def tanh(self) -> "Ball":
        return self.through(np.tanh, self._activation_error)

    def sigmoid(self) -> "Ball":
        return self.through(lambda x: 0.5 + 0.5 * np.tanh(x / 2), self._activation_error)

    @property
    def _activation_error(self) -> float:
        """tanh and sigmoid need only be accurate absolutely."""
        return self.rounding.store / 2 + 2 * self.rounding.accumulate

    def estimate(self) -> Estimate:
        return Estimate(self.value, np.asarray(self.radius + self.rounding.smallest))

    def gradient_estimate(self) -> Estimate:
        """Autodiff may route a term that cancels through any element, hence a shared floor."""
        floor = self.rounding.store / GRADIENT_SAFETY * np.abs(self.value).max(initial=0.0)
        return Ball(self.value, self.radius + floor * (self.radius > 0), self.rounding).estimate()


def _parts(operand: Operand) -> tuple[Any, Any]:
    return (operand.value, operand.radius) if isinstance(operand, Ball) else (operand, 0.0)


def exact(values: Values, rounding: Rounding) -> Ball:
    return Ball(values, np.zeros(values.shape), rounding)


def inputs(case: Case, *names: str, safety: int = SAFETY) -> list[Ball]:
    """Arguments of a case that must be finite."""
    if not all(np.isfinite(case[name]).all() for name in names):
        raise InvalidCase("an input is not finite")
    return [exact(case[name], rounding_for(case, safety)) for name in names]


def rounded(value: Values, radius: Values, rounding: Rounding) -> Ball:
    """One rounding of a value that is known to within `radius`."""
    size = np.abs(value)
    if not size.max(initial=0.0) <= rounding.largest:
        finite = np.isfinite(value)  # an infinity that the operation gives is exact
        size, radius = np.where(finite, size, 0.0), np.where(finite, radius, 0.0)
        refuse_overflow(size, rounding)
    reach = size + radius
    grown = reach * rounding.store
    grown += radius
    size -= radius
    if (flushable := size < rounding.smallest).any():
        grown += flushable * np.minimum(reach, rounding.smallest)
    return Ball(value, grown, rounding)


def refuse_overflow(sizes: Values, rounding: Rounding) -> None:
    if (sizes > rounding.largest).any():
        raise InvalidCase("an intermediate value is out of range")


def joined(balls: list[Ball], join: Callable[[list[Values]], Values]) -> Ball:
    """Several balls stacked or concatenated."""
    values, radii = [ball.value for ball in balls], [ball.radius for ball in balls]
    return Ball(join(values), join(radii), balls[0].rounding)


def few_rows_at_a_time(of_rows: Callable[..., Ball]) -> Callable[..., Ball]:
    """The same function of rows, with temporaries that stay small however many rows there are.

    Its arguments and its result all have one shape, and a row is their last axis.
    """

    @wraps(of_rows)
    def in_blocks(*balls: Ball) -> Ball:
        if balls[0].value.size <= _BLOCK:
            return of_rows(*balls)
        shape = balls[0].shape
        flat, count = [ball.reshape(-1, shape[-1]) for ball in balls], max(1, _BLOCK // shape[-1])
        starts = range(0, len(flat[0].value), count)
        blocks = [of_rows(*(rows[start : start + count] for rows in flat)) for start in starts]
        return joined(blocks, np.concatenate).reshape(*shape)

    return in_blocks
