"""Layers without a state: embedding, affine map, normalisation and pooling."""

import torch
from torch import Tensor
from torch.nn import functional

from seqlaws_impls import validation

from .tensors import narrow, project, real_positions, widen


def embed(table: Tensor, tokens: Tensor) -> Tensor:
    validation.check_embed(table, tokens)
    return functional.embedding(tokens, table)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    validation.check_linear(x, weight, bias)
    return narrow(project(x, weight, bias), x)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, *, eps: float = 1e-5) -> Tensor:
    validation.check_layer_norm(x, gain, bias, eps)
    wide = widen(x)
    shifted = wide - _rough_mean(wide.detach())
    centred = shifted - shifted.mean(-1, keepdim=True)
    # Not rsqrt: its gradient cubes the result, which underflows for large inputs.
    deviation = (centred.square().mean(-1, keepdim=True) + eps).sqrt()
    return narrow(centred / deviation * widen(gain) + widen(bias), x)


def pool(states: Tensor, lengths: Tensor, *, mode: str = "last") -> Tensor:
    validation.check_pool(states, lengths, mode)
    lengths = lengths.to(states.device)
    if mode == "last":
        return states[torch.arange(len(states), device=states.device), lengths - 1]
    real = real_positions(lengths, states)[:, :, None]
    if mode == "max":
        return narrow(states.where(real, -torch.inf).amax(1), states)
    total = widen(states).where(real, 0).sum(1)
    return narrow(total / lengths[:, None] if mode == "mean" else total, states)


def _rough_mean(x: Tensor) -> Tensor:
    """A shift that removes each row's offset, so that the true mean is not rounded at its scale.

    The clamp makes it exact for a constant row.
    """
    return x.mean(-1, keepdim=True).clamp(x.amin(-1, keepdim=True), x.amax(-1, keepdim=True))
