"""Layers without a state: embedding, affine map, normalisation and pooling."""

from math import isnan, nan, sqrt
from operator import mul

from seqlaws_impls import validation

from .lists import Matrix, Nested, Vector, affine, along_last_axis, columns


def embed(table: Matrix, tokens: list[list[int]]) -> list[Matrix]:
    validation.check_embed(table, tokens)
    return [[list(table[token]) for token in row] for row in tokens]


def linear(x: Nested, weight: Matrix, bias: Vector) -> Nested:
    validation.check_linear(x, weight, bias)
    return along_last_axis(lambda vector: affine(vector, weight, bias), x)


def layer_norm(x: Nested, gain: Vector, bias: Vector, *, eps: float = 1e-5) -> Nested:
    validation.check_layer_norm(x, gain, bias, eps)

    def standardise(vector: Vector) -> Vector:
        # The first mean is rounded at the scale of the row's offset; the second removes that error.
        centred = _centre(_centre(vector))
        variance = sum(map(mul, centred, centred)) / len(centred)
        deviation = sqrt(variance + eps) or nan  # 0 / 0 would raise.
        return [c / deviation * g + b for c, g, b in zip(centred, gain, bias, strict=True)]

    return along_last_axis(standardise, x)


def pool(states: list[Matrix], lengths: list[int], *, mode: str = "last") -> Matrix:
    validation.check_pool(states, lengths, mode)
    return [_pool_row(row[:length], mode) for row, length in zip(states, lengths, strict=True)]


def _centre(vector: Vector) -> Vector:
    mean = sum(vector) / len(vector)
    return [value - mean for value in vector]


def _pool_row(steps: Matrix, mode: str) -> Vector:
    if mode == "last":
        return list(steps[-1])
    if mode == "max":  # `max` alone keeps a NaN only when it comes first.
        return [nan if any(map(isnan, column)) else max(column) for column in columns(steps)]
    divisor = len(steps) if mode == "mean" else 1
    return [sum(column) / divisor for column in columns(steps)]
