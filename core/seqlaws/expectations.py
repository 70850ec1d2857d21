"""How a law states what must hold, and what it raises when it does not."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.operations import Estimate
from seqlaws.results import Mismatch, Symptom


@dataclass(frozen=True)
class Witness:
    """The calls that show a fault by themselves, and which check shows it."""

    check: Symptom
    cases: tuple[Case, ...]
    details: Mapping[str, Any] = field(default_factory=dict)


class Violation(Exception):
    """A law is broken."""

    def __init__(
        self,
        message: str,
        *,
        mismatch: Mismatch | None = None,
        witness: Witness | None = None,
        apart: Values | None = None,  # for each element, in allowances; 0 where it is right
    ) -> None:
        super().__init__(message)
        self.mismatch, self.witness, self.apart = mismatch, witness, apart


@dataclass
class Evidence:
    """What a law's expectations amounted to on one case."""

    checked: bool = False
    decisive: bool = False
    undecided: bool = False
    worst: float = 0.0  # the largest error seen, in allowances


_evidence: ContextVar[Evidence] = ContextVar("evidence")


@contextmanager
def gathering() -> Iterator[Evidence]:
    evidence = Evidence()
    token = _evidence.set(evidence)
    try:
        yield evidence
    finally:
        _evidence.reset(token)


def _record(decisive: bool, worst: float = 0.0) -> None:
    evidence = _evidence.get(Evidence())
    evidence.checked = True
    evidence.decisive |= decisive
    evidence.worst = max(evidence.worst, worst)


def was_checked() -> bool:
    return _evidence.get(Evidence()).checked


def held() -> None:
    """Count this case as passed: the law has looked at it in its own way, and found no fault."""
    _record(True)


def undecided() -> None:
    """Count this case as inconclusive, whatever else held."""
    _record(False)
    _evidence.get(Evidence()).undecided = True


def require(condition: object, message: str, witness: Witness | None = None) -> None:
    """Something that holds exactly."""
    if not condition:
        raise Violation(message, witness=witness)
    _record(True)


def expect(
    got: ArrayLike,
    expected: ArrayLike,
    allowance: ArrayLike,
    what: str = "result",
    witness: Witness | None = None,
    signal: float = 0.0,
) -> None:
    """Each element is within its allowance of what is expected. NaN and infinities must match.

    The case is decisive if halving some element would have been noticed, or if all should be 0.
    A value smaller than `signal` counts as that large.
    """
    got, expected, allowance = np.asarray(got), np.asarray(expected), np.asarray(allowance)
    error = np.abs(got - expected)
    within = error <= allowance
    if not within.all():
        same = (got == expected) | (np.isnan(got) & np.isnan(expected))
        error = np.where(same | (allowance == np.inf), 0.0, error)
        wrong = ~(within | (error == 0))
        if wrong.any():
            raise _mismatch(wrong, got, expected, allowance, what, witness)
    size = np.maximum(np.abs(expected), signal)
    decisive = (2 * allowance < size).any() or not (size.any() or np.isinf(allowance).all())
    with np.errstate(invalid="ignore"):  # 0 of an allowance of 0 is NaN, which fmax passes over
        used = np.fmax.reduce(error / allowance, None, initial=0.0)
    _record(bool(decisive or np.isnan(expected).any()), float(used))


def _mismatch(
    wrong: Values,
    got: Values,
    expected: Values,
    allowance: Values,
    what: str,
    witness: Witness | None,
) -> Violation:
    got, expected, allowance = np.broadcast_arrays(got, expected, allowance)
    if np.isnan(allowance[wrong & ~np.isnan(expected)]).any():
        raise FloatingPointError(f"the spec's allowance for {what} is NaN")
    apart = np.nan_to_num(np.abs(got - expected) / allowance, nan=np.inf, posinf=np.inf)
    index = np.unravel_index(np.where(wrong, apart, -1).argmax(), wrong.shape)
    mismatch = Mismatch(
        what=what,
        index=[int(i) for i in index],
        got=repr(float(got[index])),
        expected=repr(float(expected[index])),
        allowance=repr(float(allowance[index])),
        wrong=int(wrong.sum()),
        size=wrong.size,
    )
    return Violation(
        f"{what} is wrong", mismatch=mismatch, witness=witness, apart=np.where(wrong, apart, 0)
    )


@dataclass(frozen=True)
class Output:
    """An array that the target returned. Its reference is worked out only if it is needed."""

    name: str
    got: Values
    reference: Callable[[], Estimate]
    follows_output: bool

    @property
    def allowance(self) -> Values:
        return self.reference().allowance

    def map(self, move: Callable[[Values], Values]) -> "Output":
        """The same output after `move`, which only selects and rearranges elements."""

        @cache
        def moved() -> Estimate:
            return Estimate(*(move(part) for part in self.reference()))

        return Output(self.name, move(self.got), moved, self.follows_output)

    def __getitem__(self, index: Any) -> "Output":
        return self.map(lambda values: values[index])


def expect_same(first: Output, second: Output, what: str) -> None:
    """Two outputs of the target agree, as closely as two right ones must."""
    if np.array_equal(first.got, second.got, equal_nan=True):
        _record(True)
        return
    one, other = first.reference(), second.reference()
    allowance = one.allowance + other.allowance
    if first.follows_output:  # each run may have drifted, or broken a tie, in its own way
        allowance = allowance + np.nan_to_num(np.abs(one.value - other.value))
    expect(second.got, first.got, allowance, f"{first.name} {what}")


def expect_at_least(got: ArrayLike, bound: ArrayLike, allowance: ArrayLike, what: str) -> None:
    """No element is below its bound by more than its allowance."""
    got, bound, allowance = np.broadcast_arrays(got, bound, allowance)
    below = ~(got >= bound - allowance) & (allowance != np.inf)
    if below.any():
        raise _mismatch(below, got, bound, allowance, what, None)
    _record(bool((2 * allowance < np.abs(bound)).any() or not bound.any() or (got > bound).any()))
