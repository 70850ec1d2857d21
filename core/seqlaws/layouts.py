"""Memory layouts, as a flat buffer with strides that any array library can view."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from seqlaws.dtypes import Shape, Values

LAYOUTS = (
    "contiguous",
    "transposed",  # the last two axes are swapped in memory
    "swapped",  # the two before the last are: time-major, or heads inside time
    "time_first",  # the next-to-last axis is outermost
    "channels_last",  # the second axis is innermost
    "fortran",
    "strided",  # every other element
    "sliced",  # part of wider rows, at an offset
    "reversed",  # negative strides
    "expanded",  # stride 0 along each axis whose values repeat
    "shared",  # views of one buffer, as after a fused projection; overlapping where values allow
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
    elif layout == "time_first" and rank >= 3:
        order.insert(0, order.pop(-2))
    elif layout == "channels_last" and rank >= 3:
        order.append(order.pop(1))
    elif layout in ("fortran", "swapped", "time_first", "channels_last"):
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


def pack_all(arrays: Mapping[str, Values], layouts: Mapping[str, str]) -> dict[str, Packed]:
    """Each array that is not contiguous, laid out. The shared ones of one dtype get one buffer."""
    packed = {
        name: pack(values, layouts[name])
        for name, values in arrays.items()
        if layouts.get(name, "contiguous") != "contiguous"
    }
    shared = [name for name in packed if layouts[name] == "shared"]
    for dtype in {arrays[name].dtype for name in shared}:
        packed |= _in_one_buffer({n: arrays[n] for n in shared if arrays[n].dtype == dtype})
    return packed


def _in_one_buffer(arrays: Mapping[str, Values]) -> dict[str, Packed]:
    """Each array after the last; or over it, if it is the same memory shifted or read crosswise."""
    buffer, placed = np.ones(1, next(iter(arrays.values())).dtype), {}
    for name, values in arrays.items():
        shifted = values.size - overlap_shift(values.shape)
        layout, flat, overlap = "contiguous", values.ravel(), 0
        if np.array_equal(buffer[1:][-values.size :], values.ravel("F")):
            layout, overlap = "fortran", values.size
        elif shifted > 0 and np.array_equal(buffer[1:][-shifted:], flat[:shifted]):
            overlap = shifted
        placed[name] = replace(pack(values, layout), offset=len(buffer) - overlap)
        buffer = np.concatenate([buffer, flat[overlap:]])
    return {name: replace(one, buffer=buffer) for name, one in placed.items()}


def overlap_shift(shape: Shape) -> int:
    """How many elements apart two overlapping views start: one row, as in x[1:] and x[:-1]."""
    return shape[-1] if len(shape) > 1 else 1


def _repeats(values: Values, axis: int) -> bool:
    return values.shape[axis] > 1 and bool((values == values.take([0], axis)).all())
