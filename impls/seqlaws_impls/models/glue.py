"""What joins the protocol's operations into a model: sums, activations and rearrangements."""

import math
import operator
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from seqlaws.protocol import Array


class ArrayGlue:
    """For NumPy and PyTorch, which spell all of this alike."""

    def __init__(self, library: str) -> None:
        self._module = import_module(library)

    def add(self, first: Array, second: Array) -> Array:
        return first + second

    def tanh(self, x: Array) -> Array:
        return self._module.tanh(x)

    def relu(self, x: Array) -> Array:
        return x.clip(0)

    def join(self, parts: Sequence[Array], axis: int) -> Array:
        return self._module.concatenate(parts, axis)

    def rows(self, x: Array, index: Array) -> Array:
        return x[index]

    def at(self, x: Array, time: int | slice) -> Array:
        """x[:, time]."""
        return x[:, time]

    def lifted(self, x: Array) -> Array:
        """x[:, None]."""
        return x[:, None]

    def split_heads(self, x: Array, heads: int) -> Array:
        """[B,L,E] -> [B,heads,L,E/heads]."""
        return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)

    def merge_heads(self, x: Array) -> Array:
        return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


class ListGlue(ArrayGlue):
    """The same for nested lists."""

    def __init__(self) -> None:
        pass

    def add(self, first: Array, second: Array) -> Array:
        return _each(operator.add, first, second)

    def tanh(self, x: Array) -> Array:
        return _each(math.tanh, x)

    def relu(self, x: Array) -> Array:
        return _each(lambda value: max(value, 0.0), x)

    def join(self, parts: Sequence[Array], axis: int) -> Array:
        if axis == 0:
            return [item for part in parts for item in part]
        return [self.join(items, axis - 1) for items in zip(*parts, strict=True)]

    def rows(self, x: Array, index: Array) -> Array:
        return [x[row] for row in index]

    def at(self, x: Array, time: int | slice) -> Array:
        return [row[time] for row in x]

    def lifted(self, x: Array) -> Array:
        return [[row] for row in x]

    def split_heads(self, x: Array, heads: int) -> Array:
        size = len(x[0][0]) // heads
        starts = range(0, heads * size, size)
        return [[[step[at : at + size] for step in row] for at in starts] for row in x]

    def merge_heads(self, x: Array) -> Array:
        return [self.join(heads, 1) for heads in x]


def _each(function: Callable[..., float], *arrays: Any) -> Array:
    if isinstance(arrays[0][0], list | tuple):
        return [_each(function, *parts) for parts in zip(*arrays, strict=True)]
    return list(map(function, *arrays))
