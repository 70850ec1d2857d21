"""Embedding, linear, layer norm and pooling, each with its gradient."""

import numpy as np

from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import GRADIENT_SAFETY, Ball, exact, inputs, rounded
from seqlaws_properties.padding import real_positions


def as_rows(ball: Ball) -> Ball:
    """[...,N] -> [rows,N]."""
    return ball.reshape(-1, ball.shape[-1])


def affine(x: Ball, weight: Ball, bias: Ball) -> Ball:
    product = (as_rows(x) @ weight.transposed).reshape(*x.shape[:-1], -1)
    # The bias may be the first term of the sum instead of the last.
    product.radius += x.rounding.of_sum(x.shape[-1]) * np.abs(bias.value)
    return product + bias


def affine_backward(x: Ball, weight: Ball, upstream: Ball) -> tuple[Ball, Ball, Ball]:
    """The gradients of x, the weight and the bias."""
    rows = as_rows(upstream)
    return (rows @ weight).reshape(*x.shape), rows.transposed @ as_rows(x), rows.sum(0)


def gradient_estimates(**balls: Ball) -> Estimates:
    return {name: ball.gradient_estimate() for name, ball in balls.items()}


def embed(case: Case, got: Arrays | None) -> Estimates:
    (table,) = inputs(case, "table")
    return {"result": table[case["tokens"]].stored().estimate()}


def embed_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    (table,) = inputs(case, "table", safety=GRADIENT_SAFETY)
    total, magnitude = np.zeros(table.shape), np.zeros(table.shape)
    np.add.at(total, case["tokens"], upstream["result"])
    np.add.at(magnitude, case["tokens"], np.abs(upstream["result"]))
    uses = np.bincount(case["tokens"].ravel(), minlength=len(total))[:, None]
    radius = table.rounding.of_sum(uses) * magnitude
    return gradient_estimates(table=rounded(total, radius, table.rounding))


def linear(case: Case, got: Arrays | None) -> Estimates:
    return {"result": affine(*inputs(case, "x", "weight", "bias")).estimate()}


def linear_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    x, weight = inputs(case, "x", "weight", safety=GRADIENT_SAFETY)
    d_x, d_weight, d_bias = affine_backward(x, weight, exact(upstream["result"], x.rounding))
    return gradient_estimates(x=d_x, weight=d_weight, bias=d_bias)


def _standardised(x: Ball, eps: float) -> tuple[Ball, Ball]:
    """(x - mean) / deviation, and 1 / deviation. The variance is that of the centred values."""
    centred = (x.wide() - x.wide().mean()).stored(x.rounding).wide()
    variance = (centred * centred).mean() + eps
    inverse = variance.through(lambda values: np.maximum(values, eps) ** -0.5)
    inverse.radius += x.rounding.store * inverse.value  # rounded to the dtype, but not to its range
    return (centred * inverse).stored(x.rounding), inverse


def layer_norm(case: Case, got: Arrays | None) -> Estimates:
    x, gain, bias = inputs(case, "x", "gain", "bias")
    standard, _ = _standardised(x, case.get("eps", 1e-5))
    return {"result": (standard * gain + bias).estimate()}


def layer_norm_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    x, gain = inputs(case, "x", "gain", safety=GRADIENT_SAFETY)
    standard, inverse = _standardised(x, case.get("eps", 1e-5))
    above = exact(upstream["result"], x.rounding)
    scaled = above * gain
    d_x = (scaled - scaled.mean() - standard * (scaled * standard).mean()) * inverse
    return gradient_estimates(
        x=d_x, gain=as_rows(above * standard).sum(0), bias=as_rows(above).sum(0)
    )


def _pooled_positions(case: Case) -> Values:
    """[B,T,1] or [B,T,H]: the elements that the mode reads."""
    states, lengths, mode = case["states"], case["lengths"], case.get("mode", "last")
    real = real_positions(case, "states")[..., None]
    if mode == "last":
        return (np.arange(states.shape[1]) == lengths[:, None] - 1)[..., None]
    if mode == "max":
        return real & (states == np.where(real, states, -np.inf).max(1, keepdims=True))
    return real


def pool(case: Case, got: Arrays | None) -> Estimates:
    (states,) = inputs(case, "states")
    read, mode = _pooled_positions(case), case.get("mode", "last")
    if mode in ("last", "max"):
        position = np.broadcast_to(read, states.shape).argmax(1)[:, None]
        pooled = states.map(lambda x: np.take_along_axis(x, position, 1)[:, 0]).where(read.any(1))
        return {"result": pooled.stored().estimate()}
    total = states.where(read).wide().sum(1)
    pooled = total / np.maximum(case["lengths"], 1)[:, None] if mode == "mean" else total
    return {"result": pooled.stored(states.rounding).estimate()}


def pool_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    (states,) = inputs(case, "states", safety=GRADIENT_SAFETY)
    read, mode = np.broadcast_to(_pooled_positions(case), states.shape), case.get("mode", "last")
    readers = np.maximum(read.sum(1, keepdims=True), 1)
    above = exact(upstream["result"][:, None], states.rounding)
    below = (above / (1.0 if mode == "sum" else readers)).where(read)
    if mode == "max":  # a tie is a kink: any share of the upstream gradient is right
        below.radius += (read & (readers > 1)) * np.abs(above.value)
    return gradient_estimates(states=below)
