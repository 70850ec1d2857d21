"""Copies of a torch model that round as a coarser format would, while still running in float32."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

# CTranslate2's int16 leaves headroom for sums, and keeps about 10 bits.
_LEVELS = {"int8": 127, "int16": 1024}


def at_precision(model: nn.Module, precision: str) -> nn.Module:
    if precision in ("float32", "float64"):
        return deepcopy(model).to(getattr(torch, precision))
    twin, is_integer = deepcopy(model).float(), precision in _LEVELS
    rounded: Callable[[Tensor], Tensor] = partial(
        _quantised if is_integer else _narrowed, precision
    )
    for weight in twin.parameters():
        if weight.ndim > 1 or not is_integer:
            weight.data = rounded(weight.data)
    for layer in twin.modules():
        matrix = getattr(layer, "weight", None)
        if isinstance(matrix, Tensor) and matrix.ndim == 2 and not isinstance(layer, nn.Embedding):
            layer.register_forward_pre_hook(lambda _, given: tuple(map(rounded, given)))
            if not is_integer:
                layer.register_forward_hook(lambda _, given, result: rounded(result))
    return twin


def _narrowed(precision: str, values: Tensor) -> Tensor:
    dtype = getattr(torch, precision)
    return values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype).float()


def _quantised(precision: str, values: Tensor) -> Tensor:
    """int8 has a scale for each row, and int16 one for all."""
    sizes = values.abs()
    largest = sizes.amax(-1, keepdim=True) if precision == "int8" else sizes.max()
    step = largest.clamp(min=1e-30) / _LEVELS[precision]
    return (values / step).round() * step
