"""Memory layouts, as a flat buffer with strides that any array library can view."""

from dataclasses import dataclass

import numpy as np

from seqlaws.dtypes import Shape, Values

LAYOUTS = (
    "contiguous",
    "transposed",  # the last two axes are swapped in memory
    "swapped",  # the two before the last are: time-major, or heads inside time
    "fortran",
    "strided",  # every other element
    "sliced",  # part of wider rows, at an offset
    "reversed",  # negative strides
    "expanded",  # stride 0 along each axis whose values repeat
)


@dataclass(frozen=True)
class Packed:
    """An array as it lies in memory. Strides and offset count elements."""

    buffer: Values
    shape: Shape
    strides: Shape
    offset: int

    def view(self) -> Values:
        size = self.buffer.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.buffer.dtype, self.buffer, self.offset * size, strides)


def pack(values: Values, layout: str) -> Packed:
    """Lay the values out in a new buffer. Gaps hold ones, so that reading a gap shows."""
    shape, rank = values.shape, values.ndim
    order = list(range(rank))
    if layout == "transposed" and rank >= 2:
        order[-2:] = order[-1], order[-2]
    elif layout == "swapped" and rank >= 3:
        order[-3:-1] = order[-2], order[-3]
    elif layout in ("fortran", "swapped"):
        order.reverse()

    strides, extent = [0] * rank, 2 if layout == "strided" else 1
    for axis in reversed(order):
        if layout == "expanded" and _repeats(values, axis):
            continue
        strides[axis] = extent
        extent *= shape[axis] + (layout == "sliced")
    offset = 3 if layout == "sliced" else 0
    buffer = np.ones(max(extent, 1) + offset, values.dtype)
    if layout == "reversed":
        strides, offset = [-stride for stride in strides], len(buffer) - 1
    packed = Packed(buffer, shape, tuple(strides), offset)
    packed.view()[...] = values
    return packed


def _repeats(values: Values, axis: int) -> bool:
    return values.shape[axis] > 1 and bool((values == values.take([0], axis)).all())
