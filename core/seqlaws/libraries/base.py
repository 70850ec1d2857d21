"""What the harness needs from an array library."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from seqlaws.dtypes import FORMATS, Values
from seqlaws.layouts import Packed, pack_all
from seqlaws.protocol import Array

# Takes an upstream gradient for each result (None: unused), and whether it will be called again.
# Gives each tracked input's gradient.
Pullback: TypeAlias = Callable[[Sequence[Array | None], bool], Mapping[str, Array | None]]
Function: TypeAlias = Callable[[Mapping[str, Array]], Any]


class Library:
    name: str
    layouts: tuple[str, ...] = ("contiguous",)
    has_autodiff = False
    is_mutable = True
    element_cost, product_cost = 1.0, 0.02  # for Work, in the time of one NumPy element
    compiles_each_shape = False

    def __init__(self, device: object) -> None:
        self.device = device

    def make_all(
        self, arrays: Mapping[str, Values], dtype: str, layouts: Mapping[str, str]
    ) -> dict[str, Array]:
        """New arrays with these values, in these layouts. Only floats take `dtype`."""
        arrays = {name: _cast(values, dtype) for name, values in arrays.items()}
        packed = pack_all(arrays, layouts) if len(self.layouts) > 1 else {}
        buffers = {id(one.buffer): one.buffer for one in packed.values()}
        placed = {key: self.place(buffer) for key, buffer in buffers.items()}
        return {
            name: self.view(placed[id(packed[name].buffer)], packed[name])
            if name in packed
            else self.place(values)
            for name, values in arrays.items()
        }

    def make(self, values: Values, dtype: str, layout: str = "contiguous") -> Array:
        if layout == "contiguous":
            return self.place(_cast(values, dtype))
        return self.make_all({"": values}, dtype, {"": layout})[""]

    def place(self, array: Values) -> Array:
        """A contiguous NumPy array that nothing else holds, as one of this library's."""
        raise NotImplementedError

    def view(self, buffer: Array, packed: Packed) -> Array:
        """The array that `packed` describes, over its buffer as placed."""
        raise NotImplementedError

    def read(self, array: Any) -> Values:
        """A copy as a NumPy array. Raises TypeError or ValueError if this is no array."""
        return np.array(array)

    def kind_of(self, array: Any) -> str:
        """The name of an array's dtype; for anything else, the name of its type."""
        raise NotImplementedError

    def overwrite(self, array: Array, values: Values, dtype: str) -> None:
        """Replace an array's values in place."""
        array[:] = self.make(values, dtype)

    def mode(self, dtype: str, autodiff: str) -> AbstractContextManager[Any]:
        """The context in which arrays are made and the target is called."""
        return nullcontext()

    def release(self) -> None:
        """Drop whatever the library has kept from the calls so far."""

    def track(self, function: Function, inputs: Mapping[str, Array]) -> tuple[Any, Pullback]:
        """Call `function(inputs)` with autodiff on."""
        raise NotImplementedError


def _cast(values: Values, dtype: str) -> Values:
    """A contiguous copy, with floats in `dtype`."""
    wanted = FORMATS[dtype].numpy if values.dtype.kind == "f" else values.dtype
    return values.astype(wanted, order="C")
