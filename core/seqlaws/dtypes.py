"""The four float formats. Cases hold float64 arrays whose values fit their format exactly."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

# NumPy's stubs turn most arithmetic on arrays of mixed dtypes into Any, so this says as much.
Values: TypeAlias = NDArray[Any] | Any
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class FloatFormat:
    name: str
    numpy: np.dtype[Any]
    roundoff: float  # the largest relative error of one rounding
    smallest: float  # the smallest normal number
    largest: float

    @property
    def is_half(self) -> bool:
        return self.numpy.itemsize == 2

    def snap(self, values: ArrayLike) -> Values:
        """The nearest values of this format, as float64. Subnormals become 0."""
        with np.errstate(over="ignore"):
            snapped = np.asarray(values).astype(self.numpy).astype(np.float64)
        snapped[np.abs(snapped) < self.smallest] = 0.0
        return snapped


def _describe(scalar_type: Any) -> FloatFormat:
    info, dtype = ml_dtypes.finfo(scalar_type), np.dtype(scalar_type)
    return FloatFormat(dtype.name, dtype, float(info.eps) / 2, float(info.tiny), float(info.max))


FORMATS = {
    entry.name: entry
    for entry in map(_describe, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
}


def is_float(value: object) -> bool:
    """Whether an argument of a case is a float array."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"
