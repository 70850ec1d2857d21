"""Precision and padding, as every family of operations needs them."""

import torch
from torch import Tensor
from torch.nn import functional


def widen(x: Tensor) -> Tensor:
    """x in the dtype to compute in. The result may be x itself, so it must not be written to."""
    return x if x.dtype == torch.float64 else x.float()


def narrow(result: Tensor, like: Tensor) -> Tensor:
    """A result in the dtype of the input `like`, unless that would cut it to integers."""
    return result.to(like.dtype) if like.is_floating_point() else result


def widest(x: Tensor) -> Tensor:
    """x in float64, on any device that has it."""
    return x.float() if x.is_mps else x.double()


def real_positions(lengths: Tensor, padded: Tensor) -> Tensor:
    """[B,T] on the device of a [B,T,...] tensor: True before each row's length."""
    return torch.arange(padded.shape[1], device=padded.device) < lengths.to(padded.device)[:, None]


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x times the transposed weight, plus any bias, left wide."""
    return functional.linear(widen(x), widen(weight), None if bias is None else widen(bias))
