"""What the harness needs from an array library."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

from seqlaws.dtypes import FORMATS, Values
from seqlaws.protocol import Array

# Takes an upstream gradient for each result (None: unused) and gives each tracked input's gradient.
Pullback: TypeAlias = Callable[[Sequence[Array | None]], Mapping[str, Array | None]]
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

    def make(self, values: Values, dtype: str, layout: str = "contiguous") -> Array:
        """A new array with these values. Only floats take `dtype`."""
        raise NotImplementedError

    def read(self, array: Any) -> Values:
        """A copy as a NumPy array. Raises TypeError or ValueError if this is no array."""
        raise NotImplementedError

    def kind_of(self, array: Any) -> str:
        """The name of an array's dtype; for anything else, the name of its type."""
        raise NotImplementedError

    def overwrite(self, array: Array, values: Values, dtype: str) -> None:
        """Replace a contiguous array's values in place."""
        array[:] = self.make(values, dtype)

    def mode(self, dtype: str, autodiff: str) -> AbstractContextManager[Any]:
        """The context in which arrays are made and the target is called."""
        return nullcontext()

    def track(self, function: Function, inputs: Mapping[str, Array]) -> tuple[Any, Pullback]:
        """Call `function(inputs)` with autodiff on."""
        raise NotImplementedError


def cast(values: Values, dtype: str) -> Values:
    """A contiguous copy, with floats in `dtype`."""
    wanted = FORMATS[dtype].numpy if values.dtype.kind == "f" else values.dtype
    return values.astype(wanted, order="C")
