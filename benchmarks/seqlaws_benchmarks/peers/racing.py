"""Calls that take turns in one process, and the rows of the table that they make."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import log
from random import Random
from statistics import median
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from seqlaws.timings import Ratio
from seqlaws_benchmarks.gate.deciding import interval

Calls: TypeAlias = Mapping[str, Callable[[], Any]]
Times: TypeAlias = dict[str, list[float]]

_BATCH_SECONDS = 0.003


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    target: str = ""
    is_met: bool = True
    limit: str = ""  # the best that could be had, where it is known


def race(calls: Calls, rounds: int = 12) -> Times:
    """The seconds of each call, in each round."""

    def timed(call: Callable[[], Any], number: int) -> float:
        start = perf_counter()
        for _ in range(number):
            call()
        return (perf_counter() - start) / number

    numbers = {name: max(1, round(_BATCH_SECONDS / timed(call, 1))) for name, call in calls.items()}
    times: Times = {name: [] for name in calls}
    for turn in range(rounds):
        for name in Random(turn).sample(list(calls), len(calls)):
            times[name].append(timed(calls[name], numbers[name]))
    return times


def speed_up(times: Times, name: str, peer: str = "peer") -> Ratio:
    return interval([log(a / b) for a, b in zip(times[peer], times[name], strict=True)], 0.025)


def versus(work: str, times: Times, name: str, least: float) -> Row:
    """`name` against the call named "peer". One named "limit" does only what none can avoid."""
    ratio = speed_up(times, name)
    limit = f"{speed_up(times, 'limit').value:.1f}x" if "limit" in times else ""
    shown = f"{ratio.value:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
    taken = f"{median(times[name]) * 1e3:.3g} ms"
    return Row(f"{work}, {name}", f"{shown}; {taken}", f"{least:.2g}x", ratio.value >= least, limit)


def refuse_unequal(work: str, calls: Calls) -> None:
    """A ratio means nothing unless both sides do the same work."""

    def flat(result: Any) -> Any:
        if isinstance(result, tuple | list):
            return np.concatenate([flat(part) for part in result])
        return np.asarray(result, np.float64).ravel()

    expected = flat(calls["peer"]())
    for name in calls.keys() - {"peer", "limit"}:
        np.testing.assert_allclose(
            flat(calls[name]()), expected, 1e-4, 1e-4, err_msg=f"{work}, {name}"
        )
