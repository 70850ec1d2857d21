"""What a check finds, as plain typed data. The JSON formats are these structures as they stand."""

from collections import defaultdict
from typing import Any, Literal, TypeAlias

from msgspec import Struct

RESULTS_FORMAT = 1
COUNTEREXAMPLE_FORMAT = 1

# The law without which an operation has no verdict.
CONFORMANCE = "agrees_with_spec"
# A whole model has none without one of these.
BACKENDS_AGREE = "backends_agree"
_DECISIVE = (
    *(CONFORMANCE, BACKENDS_AGREE),
    *("cached_steps_equal_full_pass", "copy_agrees_with_original"),
)

Status: TypeAlias = Literal["passed", "failed", "skipped", "expected_failure", "inconclusive"]

# How a fault shows in a few calls, without the laws.
Symptom: TypeAlias = Literal[
    "value",  # an element of the last call's result is off
    "stale",  # the same, when the first call's arrays are overwritten for the second
    "gradient",  # an element of a gradient is off
    "gradient_sum",  # its sum over time is
    "raises",
    "refusal",  # the call does not raise, and should
    "form",  # a result's shape or dtype is wrong
    "modified",  # an input changes
    "backward_modified",  # an input or an upstream gradient changes in the backward pass
    "overwritten",  # the second call changes the first one's result
    "repeatable",  # equal calls differ
    "search",  # a row's hypotheses are not the only right ones
    "score",  # a hypothesis has the wrong score
    "prefix",  # a hypothesis starts as no right one does
    "best",  # a row's first hypothesis is not the only right one
    "recorded",  # the calls give results that only the law can judge
]


class Mismatch(Struct, frozen=True):
    """The worst wrong element. Numbers are text, because JSON has no NaN or infinity."""

    what: str
    index: list[int]
    got: str
    expected: str
    allowance: str
    wrong: int  # how many elements are wrong, out of `size`
    size: int

    def __post_init__(self) -> None:
        for number in (self.got, self.expected, self.allowance):
            float(number)  # refuses a corrupt file

    @property
    def allowances_apart(self) -> float:
        error, allowance = abs(float(self.got) - float(self.expected)), float(self.allowance)
        return error / allowance if allowance and error == error else float("inf")


class HeatMap(Struct, frozen=True):
    """How many allowances off each part of a wrong output is; 0 where it is right.

    Columns run along the last axis that is longer than 1, and rows along the others. A cell that
    covers several elements holds the worst.
    """

    shape: list[int]
    cells: list[list[float]]
    shrunk: bool  # False where the shrunk output has one element, and the first found is mapped

    def __post_init__(self) -> None:
        if (
            len(set(map(len, self.cells))) != 1
            or not self.cells[0]
            or min(self.shape, default=0) < 1
        ):
            raise ValueError("a heat map must be a grid")


class StoredArray(Struct, frozen=True):
    """Values in row-major order; those that are not finite are "nan", "inf" or "-inf"."""

    kind: Literal["float", "int", "bool"]
    shape: list[int]
    values: list[bool | int | float | Literal["nan", "inf", "-inf"]]
    layout: str = "contiguous"


class StoredCase(Struct, frozen=True):
    args: dict[str, StoredArray | bool | int | float | str | None]
    seed: int
    aliases: dict[str, str]
    autodiff: Literal["idle", "on", "off"]
    dtype: str | None = None  # where it is not the counterexample's own


class Reproduction(Struct, frozen=True):
    """Calls that show a fault without the laws, and the check that shows it."""

    check: Symptom
    calls: list[StoredCase]
    mismatch: Mismatch | None
    details: dict[str, Any]


class Failure(Struct, frozen=True):
    """Why a law failed, in brief. The whole input is in the saved file."""

    law: str  # the law that was shrunk; others with the same cause share this failure
    statement: str
    message: str
    mismatch: Mismatch | None
    check: Symptom
    shown_input: list[str]
    boundary: list[str]
    holds_in: list[str]  # the dtypes in which the same recipe holds
    declare: dict[str, Any] | None  # conventions under which it would hold
    saved: str | None  # the counterexample's file
    unsaved: str = ""  # or why it could not be written
    heat_map: HeatMap | None = None
    given: list[str] = []


class Counterexample(Struct, frozen=True):
    """A saved failure: all that is needed to run it again."""

    format: int
    target: str
    op: str
    law: str
    dtype: str
    seed: int  # of the check that found it
    versions: dict[str, str]
    array_library: str
    device: str
    conventions: dict[str, Any]  # the departures that were declared
    case: StoredCase
    failure: Failure
    reproduction: Reproduction


class Result(Struct, frozen=True):
    target: str
    op: str
    law: str
    dtype: str
    status: Status
    cases: int  # judged, the inconclusive ones included
    inconclusive: int = 0
    skipped: int = 0
    worst: float = 0.0  # the largest error that passed, in allowances
    note: str = ""
    failure: Failure | None = None
    reason: str = ""  # why it was expected to fail, whether or not it did

    def __post_init__(self) -> None:
        if self.status == "failed" and self.failure is None:
            raise ValueError("a failed result must hold its failure")


class Unchecked(Struct, frozen=True):
    """Something that a run says nothing about."""

    target: str
    what: str
    is_suspect: bool = False  # it is likely to be a slip, not a choice


class Shard(Struct, frozen=True):
    index: int  # from 1
    count: int
    run: str  # equal among the shards of one run

    def __post_init__(self) -> None:
        if not 1 <= self.index <= self.count:
            raise ValueError(f"there is no shard {self.index}/{self.count}")


class Report(Struct, frozen=True):
    format: int
    seed: int
    profile: str
    versions: dict[str, str]
    results: list[Result]
    unchecked: list[Unchecked]
    shard: Shard | None = None
    partial: bool = False  # the run was interrupted
    other_seeds: list[int] = []

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status == "failed"]

    @property
    def undecided(self) -> list[tuple[str, str]]:
        """Each (target, operation) that neither failed nor was ever seen to give a right result."""
        decided: dict[tuple[str, str], bool] = defaultdict(bool)
        for result in self.results:
            is_judged = result.status in ("passed", "expected_failure")
            decided[result.target, result.op] |= result.status == "failed" or (
                is_judged and result.law in _DECISIVE
            )
        return [key for key, has_verdict in decided.items() if not has_verdict]

    @property
    def no_longer_failing(self) -> list[tuple[str, str, str]]:
        """Each (target, operation, reason) that was expected to fail, and held."""
        statuses: dict[tuple[str, str, str], set[Status]] = defaultdict(set)
        for result in self.results:
            if result.reason and not self.shard and not self.partial:
                statuses[result.target, result.op, result.reason].add(result.status)
        return [
            k for k, seen in statuses.items() if "passed" in seen and "expected_failure" not in seen
        ]

    @property
    def exit_code(self) -> int:
        if self.failures:
            return 1
        return 2 if self.partial or self.undecided or not self.results else 0

    @property
    def passed(self) -> bool:
        """Something was checked, and all of it held."""
        return self.exit_code == 0
