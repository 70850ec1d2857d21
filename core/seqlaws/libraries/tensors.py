"""PyTorch tensors."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from seqlaws.dtypes import Values
from seqlaws.errors import UsageError
from seqlaws.layouts import LAYOUTS, Packed
from seqlaws.libraries.base import Function, Library, Pullback


class Arrays(Library):
    name = "torch"
    layouts = tuple(layout for layout in LAYOUTS if layout != "reversed")
    has_autodiff = True

    def __init__(self, device: Any) -> None:
        try:
            self.device: torch.device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise UsageError(f"torch cannot use the device {device!r}: {error}") from error

    def view(self, buffer: torch.Tensor, packed: Packed) -> torch.Tensor:
        return buffer.as_strided(packed.shape, packed.strides, packed.offset)

    def place(self, array: Values) -> torch.Tensor:
        if array.dtype.kind == "V":  # bfloat16, which torch takes from NumPy only as raw bits
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(self.device)
        return torch.from_numpy(array).to(self.device)

    def read(self, array: Any) -> Values:
        if isinstance(array, torch.Tensor):
            array = (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)
        return np.array(array)

    def kind_of(self, array: Any) -> str:
        if not isinstance(array, torch.Tensor):
            return type(array).__name__
        elsewhere = "" if array.device == self.device else f" on {array.device}"
        return str(array.dtype).removeprefix("torch.") + elsewhere

    def overwrite(self, array: torch.Tensor, values: Values, dtype: str) -> None:
        # Through .data, as many optimisers do: the tensor's version counter does not move.
        array.data.copy_(self.make(values, dtype))

    def mode(self, dtype: str, autodiff: str) -> AbstractContextManager[Any]:
        return torch.no_grad() if autodiff == "off" else torch.enable_grad()

    def track(self, function: Function, inputs: Mapping[str, Any]) -> tuple[Any, Pullback]:
        leaves = [tensor.requires_grad_() for tensor in inputs.values()]
        returned = function(inputs)

        def pullback(upstream: Sequence[Any], again: bool) -> dict[str, Any]:
            results = returned if isinstance(returned, tuple | list) else [returned]
            pairs = zip(results, upstream, strict=True)
            used = [pair for pair in pairs if pair[1] is not None and pair[0].requires_grad]
            if not used:
                return dict.fromkeys(inputs)
            outputs, seeds = zip(*used, strict=True)
            gradients = torch.autograd.grad(
                outputs, leaves, seeds, retain_graph=again, allow_unused=True
            )
            return dict(zip(inputs, gradients, strict=True))

        return returned, pullback
