"""The numbers in a case: value regimes, spikes, runs of -inf, lengths and padding."""

from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np

from seqlaws.cases import Recipe
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat, Shape, Values
from seqlaws_properties.padding import allows_empty_rows

_ROW_REGIMES = ("ordinary", "spread", "large", "offset", "negative", "constant", "ties", "rising")
REGIMES = (
    *_ROW_REGIMES,
    *("ordinary", "tiny", "positive", "zeros", "falling", "huge", "extreme", "outliers", "mixed"),
)
SPIKES = ("none", "none", "none", "first", "last", "tall first", "tall last", "anywhere")
HOLES = (
    "none",
    "none",
    "none",
    "none",
    "none",
    "leading",
    "trailing",
    "scattered",
    "all but one",
    "few",
)
LENGTHS = ("full", "ragged", "ragged", "short", "one long", "rising", "falling", "aligned")
PADDINGS = ("ordinary", "ordinary", "large", "zeros")

LOGIT_KNOBS = {"values": (*REGIMES, "brink", "brink"), "spike": SPIKES, "holes": HOLES}
PADDING_KNOBS = {"lengths": LENGTHS, "padding": PADDINGS}
VOCABULARY_SIZES = (4097, 16_385, 50_000, 70_001)  # past float16's and int16's ranges, and uint16's


class Fill:
    """The source of one case's numbers."""

    def __init__(self, recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> None:
        self.knobs, self.format, self.conventions = recipe.knobs, fmt, conventions
        self.rng = np.random.default_rng(recipe.seed)
        self._elements = list(recipe.elements)

    def pick(self, choices: Sequence[Any]) -> Any:
        return choices[int(self.rng.integers(len(choices)))]

    def normal(self, *shape: int) -> Values:
        values = self.rng.standard_normal(shape)
        given = self._elements[: values.size]
        values.reshape(-1)[: len(given)] = given
        del self._elements[: len(given)]
        return values

    def signs(self, *shape: int) -> Values:
        return self.rng.integers(2, size=shape) * 2.0 - 1

    def within(self, half: float, other: float) -> float:
        """One magnitude for float16, whose range is short, and another for the rest."""
        return half if self.format.name == "float16" else other

    def rows(self, shape: Shape, regime: str, reach: float) -> Any:
        """Rows along the last axis in one regime, no larger than about `reach`."""
        noise, rng, column = self.normal(*shape), self.rng, (*shape[:-1], 1)
        # The largest offset leaves a few bits of the noise; the others pass exp's thresholds.
        offsets = (12.0, 100.0, 1e3, max(1e3, 1 / (64 * self.format.roundoff)))
        offset = min(self.pick(offsets), reach / 2) * rng.uniform(1, 1.5, column)
        climb = min(self.pick((3, 20, 150, 900)), reach / 2)
        match regime:
            case "ordinary":
                return noise
            case "spread":
                return noise * min(self.pick((3, 8)), reach / 4)
            case "large":
                return noise * min(self.pick((30, 300, 3000)), reach / 8)
            case "tiny":
                return noise * self.pick((1e-2, 1e-3) if self.format.is_half else (1e-3, 1e-6))
            case "positive":
                return 1 + noise / 8
            case "offset":
                return noise + offset
            case "negative":
                return np.minimum(noise, 4) - offset
            case "constant":
                level = self.pick((0.0, 1.0, 1.0, -1.0, min(40.0, reach)))
                return np.broadcast_to(level * rng.uniform(0.5, 1, column), shape).copy()
            case "ties":
                return np.round(noise)
            case "zeros":  # single elements, and whole rows
                return noise * (rng.random(shape) < 0.6) * (rng.random(column) < 0.7)
            case "rising" | "falling":
                ramp = np.linspace(-1, 1, shape[-1]) * climb
                return noise / 8 + (ramp if regime == "rising" else -ramp)
            case "huge" | "extreme":  # past the finite numbers that stand in for -inf
                top = min(self.pick((3e4, 1e7, 3e10)), reach) if regime == "huge" else reach
                return self.pick((-1, -1, 1)) * top * rng.uniform(0.55, 1, shape)
            case "outliers":
                far = -min(self.pick((1e3, 3e4, 3e10)), reach) * rng.uniform(0.5, 1, shape)
                return np.where(rng.random(shape) < 0.5, far, noise)
            case "cancelling":  # a running sum climbs far above where it ends
                rise = max(1, shape[-1] // 4)
                terms = np.where(np.arange(shape[-1]) < rise, shape[-1] / rise - 1, -1.0)
                return terms * (1 + noise / 16) * min(reach, 1e3)
            case "brink":  # every exponential fits, and their sum does not; or all but vanish
                limit = log(
                    self.pick((self.format.largest, self.within(3.4e38, self.format.largest)))
                )
                level = limit - rng.uniform(0.4, 0.95) * log(shape[-1] + 1)
                return self.pick((1, 1, 1, -1.15)) * min(level, reach / 2) + noise / 16
            case "mixed":  # neighbouring rows that have nothing in common
                options = [self.rows(shape, self.pick(_ROW_REGIMES), reach) for _ in range(3)]
                return np.choose(rng.integers(3, size=column), options)
        raise ValueError(f"unknown regime {regime!r}")

    def spiked(self, rows: Values, height: float, tall: float) -> Values:
        """One element of each row raised above all the others, as the `spike` knob says."""
        spike, width = self.knobs["spike"], rows.shape[-1]
        if spike == "none":
            return rows
        place = self.rng.integers(width, size=(*rows.shape[:-1], 1))
        if spike != "anywhere":
            place[...] = 0 if spike.endswith("first") else width - 1
        peak = rows.max(-1, keepdims=True) + (tall if spike.startswith("tall") else height)
        return np.where(np.arange(width) == place, peak, rows)

    def finite_logits(self, shape: Shape, reach: float) -> Values:
        rows = self.rows(shape, self.knobs["values"], reach)
        return self.spiked(rows, log(shape[-1]) + 1, min(self.pick((25, 120, 900)), reach))

    def logits(self, *shape: int, reach: float | None = None) -> Values:
        """Rows by the `values`, `spike` and `holes` knobs. Each keeps a finite entry."""
        extreme = self.within(6e4 if self.knobs["values"] == "extreme" else 2.4e4, 1e32)
        rows = self.finite_logits(shape, min(extreme, reach or extreme))
        holes = self.hidden(shape, self.knobs["holes"])
        return np.where(holes, -np.inf, rows)

    def hidden(self, shape: Shape, pattern: str) -> Any:
        """Which entries a pattern hides. Each row keeps at least one."""
        width, column = shape[-1], (*shape[:-1], 1)
        positions, anywhere = np.arange(width), self.rng.integers(width, size=column)
        # Runs are often nearly the whole row, so that they cover a block of any size.
        run = np.where(self.rng.random(column) < 0.4, width - 1, anywhere)
        match pattern:
            case "leading":
                return positions < run
            case "trailing":
                return positions >= width - run
            case "scattered":
                return (self.rng.random(shape) < 0.45) & (positions != anywhere)
            case "few":  # a tile may look whole from its edges
                share = min(0.2, self.pick((0.005, 2 / np.prod(shape[-2:]))))
                return (self.rng.random(shape) < max(share, 0.001)) & (positions != anywhere)
            case "all but one":
                return positions != anywhere
        return np.zeros(shape, bool)

    def ids(self, vocabulary: int, *shape: int) -> Values:
        """Token ids that favour 0 and the last, and repeat."""
        ids, sort = self.rng.integers(vocabulary, size=shape), self.rng.random(shape)
        return np.where(sort < 0.2, 0, np.where(sort < 0.45, vocabulary - 1, ids))

    def lengths(self, batch: int, time: int) -> Values:
        pattern, rng = self.knobs["lengths"], self.rng
        lengths = rng.integers(1, time + 1, size=batch)
        if pattern == "full":
            lengths[:] = time
        elif pattern == "short":  # no row is full
            lengths = np.maximum(1, np.maximum(lengths, time * rng.integers(2, size=batch)) - 1)
        else:
            if pattern == "one long":
                lengths[:] = 1
            elif pattern == "aligned":  # ending on the edge of a block, or just past it
                lengths = np.minimum(time, 2 ** np.log2(lengths).astype(int) + lengths % 2)
            if batch > 1 or rng.random() < 0.5:
                lengths[rng.integers(batch)] = time
        if pattern in ("rising", "falling"):
            lengths = np.sort(lengths)[:: 1 if pattern == "rising" else -1].copy()
        empty_allowed = allows_empty_rows(self.conventions)
        if empty_allowed and pattern != "full" and batch > 1 and rng.random() < 0.4:
            lengths[lengths.argmin()] = 0
        return lengths

    def padded(self, values: Values, real: Values, reach: float) -> Values:
        """The values with other, finite ones wherever `real`, over the leading axes, is False."""
        if real.all():
            return values
        filler = self.rng.standard_normal(values.shape)
        if self.knobs["padding"] == "large":
            sign = self.pick((1, 1, -1, np.sign(filler)))
            size = min(reach, self.pick((200, reach, reach)))
            filler = sign * size * self.rng.uniform(0.5, 1, values.shape)
        elif self.knobs["padding"] == "zeros":
            filler[...] = 0
        return np.where(real.reshape(real.shape + (1,) * (values.ndim - real.ndim)), values, filler)
