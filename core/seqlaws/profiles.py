"""How many cases of each sort a check tries, for one operation in one dtype."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    small: int  # every axis from 1 to 9
    ladder: int  # one axis on a rung; each rung is tried at least once, and 0 skips the ladder
    long: int  # one axis long, to meet every knob there
    longest: int  # for each axis, at its very longest
    wide: int  # several axes past their first block at once
    crossed: int  # one axis at its top, and another long
    bulk: int  # as large as one case may be
    drawn: int  # by Hypothesis
    routine_work: float  # the most for the long, wide and drawn cases, and for repeating a rung
    most_work: float  # the most for any case
    thinning: int  # divides the share of cases that laws with further calls take
    shrink_seconds: float  # for each failure
    model_batches: int  # for each of the bundled systems


PROFILES = {
    "quick": Profile(60, 0, 36, 2, 12, 4, 1, 12, 1e5, 1.5e6, 2, 1.5, 1),
    "default": Profile(200, 260, 160, 12, 70, 36, 3, 60, 1.2e5, 2e6, 1, 3.0, 4),
    "deep": Profile(3700, 640, 330, 16, 140, 50, 6, 400, 1.2e5, 2e6, 3, 10.0, 20),
}
