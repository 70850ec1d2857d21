"""NumPy arrays."""

from typing import Any

import numpy as np

from seqlaws.dtypes import Values
from seqlaws.layouts import LAYOUTS, pack
from seqlaws.libraries.base import Library, cast


class Arrays(Library):
    name = "numpy"
    layouts = LAYOUTS

    def make(self, values: Values, dtype: str, layout: str = "contiguous") -> Values:
        array = cast(values, dtype)
        if layout != "contiguous":
            array = pack(array, layout).view()
            array.flags.writeable = layout != "expanded"  # as np.broadcast_to leaves it
        return array

    def read(self, array: Any) -> Values:
        return np.array(array)

    def kind_of(self, array: Any) -> str:
        is_array = isinstance(array, np.ndarray | np.generic | float)
        return np.asarray(array).dtype.name if is_array else type(array).__name__
