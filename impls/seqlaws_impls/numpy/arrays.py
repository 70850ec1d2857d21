"""Precision, layout and padding, as every family of operations needs them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Underflow, -inf and NaN all have a defined meaning here, so NumPy's warnings would be noise.
quiet = np.errstate(all="ignore")

CACHED = 2**17  # this many elements, and a temporary, fit a core's own cache


def blocks(count: int, size: int) -> list[slice]:
    """`count` items of `size` elements each, in runs that fit the cache."""
    return runs(count, max(1, CACHED // size))


def runs(count: int, length: int) -> list[slice]:
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def widen(x: Array) -> Array:
    """x in the dtype to compute in. The result may be x itself, so it must not be written to.

    C order keeps sums pairwise and products in BLAS, whatever strides the caller had.
    """
    return np.ascontiguousarray(x, np.float64 if x.itemsize == 8 else np.float32)


def narrow(result: Array, like: Array) -> Array:
    """A result in the dtype of the input `like`, unless that would cut it to integers."""
    return np.asarray(result, None if like.dtype.kind in "biu" else like.dtype)


def real_positions(lengths: Array, time: int) -> Array:
    """[B,T]: True before each row's length."""
    return np.arange(time) < np.asarray(lengths)[:, None]


def project(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """x times the transposed weight, plus any bias, as one matrix product and left wide."""
    result: Array = widen(x).reshape(-1, x.shape[-1]) @ widen(weight).T
    if bias is not None:
        result += widen(bias)
    return result.reshape(*x.shape[:-1], -1)
