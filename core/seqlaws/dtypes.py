"""The four float formats. Cases hold float64 arrays whose values fit their format exactly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seqlaws.names import DTYPE_NAMES

# NumPy's stubs turn most arithmetic on arrays of mixed dtypes into Any, so this says as much.
Values: TypeAlias = NDArray[Any] | Any
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class FloatFormat:
    name: str
    roundoff: float  # the largest relative error of one rounding
    smallest: float  # the smallest normal number
    largest: float

    @property
    def is_half(self) -> bool:
        return self.name.endswith("16")

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name != "bfloat16":
            return np.dtype(self.name)
        import ml_dtypes  # which takes longer to load than NumPy and Hypothesis together

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16

    def snap(self, values: ArrayLike) -> Values:
        """The nearest values of this format, as float64. Subnormals become 0."""
        with np.errstate(over="ignore"):
            snapped = np.asarray(values).astype(self.numpy).astype(np.float64)
        snapped[np.abs(snapped) < self.smallest] = 0.0
        return snapped


def _format(name: str, exponent_bits: int, fraction_bits: int) -> FloatFormat:
    top, step = 2 ** (exponent_bits - 1) - 1, 2.0**-fraction_bits
    return FloatFormat(name, step / 2, 2.0 ** (1 - top), (2 - step) * 2.0**top)


FORMATS = {
    name: _format(name, *bits)
    for name, bits in zip(DTYPE_NAMES, [(5, 10), (8, 7), (8, 23), (11, 52)], strict=True)
}


def is_float(value: object) -> bool:
    """Whether an argument of a case is a float array."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"
