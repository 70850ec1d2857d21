"""Small array functions."""

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls.validation import check_lengths


def real_positions(lengths: Array, padded: Array) -> Array:
    """[B], [B,T,...] -> [B,T], True before each row's length. Refuses invalid lengths."""
    check_lengths(lengths, padded, "the padded input")
    return np.arange(padded.shape[1]) < np.asarray(lengths)[:, None]


def widened(x: Array) -> Array:
    """Half precision as float32, and anything wider as it is."""
    return x.astype(np.float32) if x.itemsize < 4 else x


def below_peak(x: Array, axis: int = -1) -> Array:
    """Each entry less its row's maximum, in at least float32."""
    wide = widened(x)
    return wide - wide.max(axis, keepdims=True)


def normalised(weights: Array, axis: int = -1) -> Array:
    return weights / weights.sum(axis, keepdims=True)


def running_sum(x: Array, axis: int = -1) -> Array:
    """The sum from left to right, rounded to x's dtype after every term. Keeps the axis."""
    return np.take(np.add.accumulate(x, axis, dtype=x.dtype), [-1], axis)


def at_targets(values: Array, targets: Array) -> Array:
    """[...,V], [...] -> [...]: each target's entry."""
    return np.take_along_axis(values, targets[..., None], -1)[..., 0]


def tiles(size: int, tile: int) -> list[slice]:
    return [slice(start, start + tile) for start in range(0, size, tile)]


def as_tf32(x: Array) -> Array:
    """float32 cut to 10 bits of fraction."""
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


def read_as_packed(x: Array) -> Array:
    """What a kernel sees if it takes x's memory to be in row-major order."""
    return x.ravel(order="K").reshape(x.shape)


def reduced_loss(losses: Array, real: Array, reduction: str) -> Array:
    """The losses [B,T] of the real positions, under one of the protocol's reductions."""
    losses = np.where(real, losses, 0)
    if reduction == "none":
        return losses
    divisor = {"token_mean": real.sum(), "sequence_mean": len(real), "sum": 1}[reduction]
    return np.asarray(losses.sum(dtype=np.float64) / divisor).astype(losses.dtype)
