"""JAX arrays, which are immutable and hide their layout."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np

from seqlaws.dtypes import Values
from seqlaws.errors import UsageError
from seqlaws.libraries.base import Function, Library, Pullback


class Arrays(Library):
    name = "jax"
    has_autodiff = True
    is_mutable = False
    compiles_each_shape = True

    def __init__(self, device: Any) -> None:
        try:
            self.device = jax.devices(device)[0] if isinstance(device, str) else device
        except RuntimeError as error:
            raise UsageError(f"jax cannot use the device {device!r}: {error}") from error

    def place(self, array: Values) -> Any:
        return jax.device_put(
            array.astype(np.int32) if array.dtype.kind == "i" else array, self.device
        )

    def kind_of(self, array: Any) -> str:
        return str(array.dtype.name) if isinstance(array, jax.Array) else type(array).__name__

    def mode(self, dtype: str, autodiff: str) -> AbstractContextManager[Any]:
        return jax.enable_x64(True) if dtype == "float64" else nullcontext()

    def release(self) -> None:
        # Thousands of compiled functions exhaust a process's memory maps.
        jax.clear_caches()  # type: ignore[no-untyped-call]

    def track(self, function: Function, inputs: Mapping[str, Any]) -> tuple[Any, Pullback]:
        returned, vjp = jax.vjp(function, dict(inputs))

        def pullback(upstream: Sequence[Any], again: bool) -> Any:
            results, structure = jax.tree.flatten(returned)
            seeds = [
                np.zeros_like(result) if seed is None else seed.astype(result.dtype)
                for result, seed in zip(results, upstream, strict=True)
            ]
            return vjp(jax.tree.unflatten(structure, seeds))[0]

        return returned, pullback
