"""Nested Python lists."""

from typing import Any

from seqlaws.dtypes import Values
from seqlaws.libraries.base import Library


class Arrays(Library):
    name = "python"
    element_cost, product_cost = 6.0, 0.8

    def place(self, array: Values) -> Any:
        return array.tolist()

    def kind_of(self, array: Any) -> str:
        # An int 0 among Python floats is the same number, so only the container is held to a type.
        return "float64" if isinstance(array, list | tuple | float | int) else type(array).__name__

    def overwrite(self, array: Any, values: Values, dtype: str) -> None:
        if values.ndim == 1:
            array[:] = values.tolist()
        else:  # keep the inner lists too: a cache may be keyed on any of them
            for row, new_row in zip(array, values, strict=True):
                self.overwrite(row, new_row, dtype)
