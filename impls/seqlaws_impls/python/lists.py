"""Linear algebra on nested lists.

Loops go through `map` and `sum`, which run in C. `math.fsum` and `**` are avoided on data because
they raise where IEEE arithmetic gives inf or NaN.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import mul
from typing import Any, TypeAlias

Vector: TypeAlias = list[float]
Matrix: TypeAlias = list[Vector]
Nested: TypeAlias = list[Any]  # Lists of any depth.


def dots(rows: Iterable[Sequence[float]], vector: Vector) -> Vector:
    """Each row's dot product with the vector, over the entries that both have."""
    return [sum(map(mul, row, vector)) for row in rows]


def affine(vector: Vector, weight: Matrix, bias: Vector) -> Vector:
    return [sum(map(mul, row, vector)) + shift for row, shift in zip(weight, bias, strict=True)]


def columns(rows: Iterable[Vector]) -> list[tuple[float, ...]]:
    return list(zip(*rows, strict=True))


def argmax(vector: Vector) -> int:
    return vector.index(max(vector))


def along_axis(function: Callable[[Vector], Vector], x: Nested, axis: int, rank: int) -> Nested:
    """Applies a function to every vector that runs along an axis of x."""
    if rank == 1:
        return function(x)
    axis %= rank
    if axis > 0:
        return [along_axis(function, part, axis - 1, rank - 1) for part in x]
    return _swap_first_axes(along_axis(function, _swap_first_axes(x), 1, rank))


def along_last_axis(function: Callable[[Vector], Vector], x: Nested) -> Nested:
    if isinstance(x[0], list | tuple):
        return [along_last_axis(function, part) for part in x]
    return function(x)


def _swap_first_axes(x: Nested) -> Nested:
    return list(map(list, zip(*x, strict=True)))
