"""Precision and padding, as every family of operations needs them."""

import torch
from torch import Tensor
from torch.nn import functional

_MODERATE = 1e10
_LARGE_PRODUCT = 2**24  # multiplications; below this, oneDNN's setting up outweighs its speed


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
    x, weight, bias = widen(x), widen(weight), None if bias is None else widen(bias)
    if x.numel() * weight.shape[0] < _LARGE_PRODUCT or not suits_onednn(x):
        return functional.linear(x, weight, bias)
    rows = x.reshape(-1, x.shape[-1]).contiguous().to_mkldnn()
    product = functional.linear(
        rows, weight.contiguous(), bias if bias is None else bias.contiguous()
    )
    return product.to_dense().reshape(*x.shape[:-1], -1)


def suits_onednn(x: Tensor) -> bool:
    """Whether torch's oneDNN kernels take x once it is wide. They can be twice as fast as BLAS."""
    onednn = torch.backends.mkldnn
    return x.is_cpu and x.dtype != torch.float64 and onednn.is_available() and bool(onednn.enabled)


def is_moderate(*tensors: Tensor) -> bool:
    """No NaN, and nothing whose products could overflow: what fused kernels can be trusted with."""
    extremes = torch.stack([extreme for one in tensors for extreme in one.detach().aminmax()])
    return all(-_MODERATE < extreme < _MODERATE for extreme in extremes.tolist())
