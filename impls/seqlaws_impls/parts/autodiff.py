"""Ways to give a torch result a backward pass of one's own."""

from collections.abc import Callable
from typing import Any

import torch

from seqlaws.protocol import Array


class _Detour(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: Array, value: Array, backward: Callable[[Array], Array]) -> Array:
        ctx.to_source = backward
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Array) -> tuple[Array, None, None]:
        return ctx.to_source(upstream), None, None


def with_backward(value: Array, source: Array, backward: Callable[[Array], Array]) -> Array:
    """`value`, whose upstream gradient reaches `source` alone, by way of `backward`."""
    apply: Callable[..., Array] = _Detour.apply
    return apply(source, value.detach(), backward)


def with_gradient_of(value: Array, surrogate: Array) -> Array:
    """`value`, differentiated as if it were `surrogate`."""
    return with_backward(value, surrogate, lambda upstream: upstream)
