"""From one log ratio for each restart to a verdict, with a bound on false alarms for the whole run.

The evidence is looked at only after set numbers of restarts. The allowed rate is split evenly among
the benchmarks and the looks, so it holds however many there are of either.
"""

from collections.abc import Sequence
from math import ceil, exp, log

import numpy as np
from scipy.special import stdtrit

from seqlaws.timings import Change, Ratio

FALSE_ALARM_RATE = 0.01
_MISS_TAIL = 0.005  # "unchanged" raises no alarm, so a plain 99% interval decides it
LOOKS = (5, 6, 8, 11, 15, 21, 30, 42, 60)


def interval(log_ratios: Sequence[float], tail: float) -> Ratio:
    """Of a trimmed mean, by Tukey and McLaughlin's method: one odd process must not widen it."""
    values, cut = np.sort(log_ratios), len(log_ratios) // 8
    kept = values[cut : len(values) - cut]
    squares = np.clip(values, kept[0], kept[-1]).var() * len(values)
    error = float(np.sqrt(squares / (len(kept) * (len(kept) - 1))))
    centre, reach = float(kept.mean()), min(20.0, -float(stdtrit(len(kept) - 1, tail)) * error)
    return Ratio(exp(centre), exp(centre - reach), exp(centre + reach))


def decide(log_ratios: Sequence[float], threshold: float, benchmarks: int) -> tuple[Change, Ratio]:
    tail = FALSE_ALARM_RATE / benchmarks / (len(LOOKS) + 1)  # one more, for a run cut short
    ratio, limit = interval(log_ratios, tail), 1 + threshold
    # A process may fall into a slow mode or a fast one. Head alone is then slow in at most one
    # restart of four, and a few of those in a row would look like a very sure slowdown.
    is_enough = len(log_ratios) >= ceil(log(tail) / log(1 / 4))
    if ratio.low > 1 and ratio.value >= limit and is_enough:
        return "slower", ratio
    if ratio.high < 1 and ratio.value <= 1 / limit and is_enough:
        return "faster", ratio
    narrow = interval(log_ratios, _MISS_TAIL)
    if 1 / limit < narrow.low and narrow.high < limit:
        return "unchanged", narrow
    return "inconclusive", ratio
