"""What `bench` and `gate` measure, as plain typed data. The JSON formats are these structures."""

from typing import Literal

from msgspec import Struct

TIMINGS_FORMAT = 1
GATE_FORMAT = 1

Direction = Literal["forward", "backward"]  # a backward time includes the forward pass


class Ratio(Struct, frozen=True):
    """An estimate and its interval."""

    value: float
    low: float
    high: float


class Timing(Struct, frozen=True):
    """One target on one workload. Only a result that was seen to be right is timed."""

    target: str
    op: str
    workload: str  # "small" or "large"; or, along a curve, the axis that grows
    direction: Direction
    status: Literal["timed", "wrong", "skipped"]
    size: int | None = None  # of the axis that grows
    seconds: float | None = None  # the median for one call
    ratio: Ratio | None = None  # to the first target that was timed; a 95% interval
    peak_bytes: int | None = None
    worst: float | None = None  # the largest error, in allowances
    note: str = ""


class Timings(Struct, frozen=True):
    format: int
    threads: int
    dtypes: dict[str, str]  # for each target
    versions: dict[str, str]
    timings: list[Timing]

    @property
    def exit_code(self) -> int:
        statuses = {timing.status for timing in self.timings}
        return 1 if "wrong" in statuses else 0 if "timed" in statuses else 2


Change = Literal["slower", "faster", "unchanged", "inconclusive", "crashed", "not_compared"]


class Comparison(Struct, frozen=True):
    """One benchmark, with one choice of its parameters, on two versions of a project."""

    name: str
    status: Change
    ratio: Ratio | None = None  # head's time over base's, with the interval that decided
    base_seconds: float | None = None
    head_seconds: float | None = None
    restarts: int = 0
    note: str = ""


class GateReport(Struct, frozen=True):
    format: int
    base: str
    head: str
    threshold: float
    false_alarm_rate: float  # for the whole run
    benchmarks: list[Comparison]
    notes: list[str]

    @property
    def exit_code(self) -> int:
        statuses = {one.status for one in self.benchmarks}
        if statuses & {"slower", "crashed"}:
            return 1
        return 0 if statuses & {"faster", "unchanged"} else 2
