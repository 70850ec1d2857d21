"""Layers without a state: embedding, affine map, normalisation and pooling."""

from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import functional

from seqlaws_impls import validation

from .tensors import narrow, project, real_positions, widen


def embed(table: Tensor, tokens: Tensor) -> Tensor:
    # The CPU kernel refuses bad ids itself, so they are looked through only to say what is wrong.
    if table.is_cpu and table.ndim == tokens.ndim == 2 and table.numel() and tokens.numel():
        with suppress(IndexError, RuntimeError):
            return functional.embedding(tokens, table)
    validation.check_embed(table, tokens)
    return functional.embedding(tokens, table)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    validation.check_linear(x, weight, bias)
    return narrow(project(x, weight, bias), x)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, *, eps: float = 1e-5) -> Tensor:
    validation.check_layer_norm(x, gain, bias, eps)
    return narrow(functional.layer_norm(widen(x), gain.shape, widen(gain), widen(bias), eps), x)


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
