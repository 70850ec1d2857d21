"""scipy.special as a backend. The one thing to translate is the default axis, None in SciPy."""

from typing import Any

from numpy.typing import NDArray
from scipy import special


def softmax(x: NDArray[Any], *, axis: int = -1) -> NDArray[Any]:
    return special.softmax(x, axis=axis)


def log_softmax(x: NDArray[Any], *, axis: int = -1) -> NDArray[Any]:
    return special.log_softmax(x, axis=axis)
