"""NumPy arrays."""

from typing import Any

import numpy as np

from seqlaws.dtypes import Values
from seqlaws.layouts import LAYOUTS, Packed
from seqlaws.libraries.base import Library


class Arrays(Library):
    name = "numpy"
    layouts = LAYOUTS

    def place(self, array: Values) -> Values:
        return array

    def view(self, buffer: Values, packed: Packed) -> Values:
        array = packed.view()
        array.flags.writeable = 0 not in packed.strides  # as np.broadcast_to leaves it
        return array

    def kind_of(self, array: Any) -> str:
        is_array = isinstance(array, np.ndarray | np.generic | float)
        return np.asarray(array).dtype.name if is_array else type(array).__name__
