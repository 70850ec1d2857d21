"""From what each seed measured to means with intervals."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.special import stdtrit

from seqlaws.claims import Curves, Finding
from seqlaws.timings import Ratio

Measured: TypeAlias = dict[str, Any]  # one seed's numbers, or arrays of them
Runs: TypeAlias = Mapping[str, Any]  # the same, stacked with the seeds first


def stacked(seeds: Sequence[Measured]) -> Runs:
    return {name: np.array([one[name] for one in seeds]) for name in seeds[0]}


def mean_of(values: Any) -> Ratio:
    """With Student's 95% interval."""
    mean, count = float(np.mean(values)), len(values)
    reach = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / count**0.5)
    return Ratio(mean, mean - reach, mean + reach)


def finding(statement: str, margins: Any, unit: str = "points") -> Finding:
    """The margins are paired: each is a difference within one seed."""
    return Finding(statement, mean_of(margins), unit)


def curves(title: str, labels: tuple[str, str], x: Sequence[int], lines: Runs) -> Curves:
    points = {name: [mean_of(column) for column in line.T] for name, line in lines.items()}
    return Curves(title, *labels, list(x), points)
