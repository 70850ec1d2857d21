"""A workload as a call to time. It uses only parts of the project that every commit has."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from seqlaws.cases import Case
from seqlaws.decoders import SCRIPT, advance
from seqlaws.dtypes import FORMATS, is_float
from seqlaws.laws import operation
from seqlaws.libraries.base import Library
from seqlaws.targets import Target


class _Lookup:
    """The scripted decoder's logits without its checks, so that the search is what is timed."""

    def __init__(self, args: dict[str, Any], library: Library, dtype: str) -> None:
        self._table, self._sources = library.make(args["table"], dtype), args["sources"]
        self.batch_size, self.vocab_size = len(self._sources), args["table"].shape[1]
        self.bos, self.eos, self._read = args["bos"], args["eos"], library.read

    def start(self) -> Any:
        return self._sources

    def step(self, state: Any, tokens: Any) -> tuple[Any, Any]:
        state = advance(state, self._read(tokens).astype(np.int64))
        rows = state % len(self._table)
        is_nested = isinstance(self._table, list)
        return [list(self._table[row]) for row in rows] if is_nested else self._table[rows], state

    def select(self, state: Any, rows: Any) -> Any:
        return state[self._read(rows).astype(np.int64)]


def as_case(target: Target, op: str, args: dict[str, Any], dtype: str, mode: str = "off") -> Case:
    """The workload as the laws take it."""
    args = {name: FORMATS[dtype].snap(one) if is_float(one) else one for name, one in args.items()}
    return Case(op, dtype, args, target.conventions, autodiff=mode)


def prepare(
    target: Target, op: str, args: dict[str, Any], dtype: str, backward: bool
) -> Callable[[], object]:
    """The call, with its arguments already made. It returns once the device has finished."""
    library, described, function = target.library, operation(op), target.functions[op]
    signature, weights = described.signature, described.weights_type
    is_scripted, wait = "decoder" in signature.positional, _waiter(library)
    arrays = {name: one for name, one in args.items() if isinstance(one, np.ndarray)}
    inputs = library.make_all(
        {n: a for n, a in arrays.items() if not is_scripted or n not in SCRIPT}, dtype, {}
    )
    live = args | inputs | ({"decoder": _Lookup(args, library, dtype)} if is_scripted else {})
    keywords = {
        name: live[name] for name in (*signature.required, *signature.options) if name in args
    }
    keywords = {**function.always_passed, **keywords}

    def ordered(given: dict[str, Any]) -> list[Any]:
        packed = {"weights": weights(*(given[name] for name in weights._fields))} if weights else {}
        return [(given | packed)[name] for name in signature.positional]

    if not backward:
        positional = ordered(live)
        return lambda: wait(function.call(*positional, **keywords))

    def first_result(*leaves: Any) -> Any:
        result = function.call(*ordered(live | dict(zip(floats, leaves, strict=True))), **keywords)
        return result[0] if isinstance(result, tuple | list) else result

    floats = [name for name, one in arrays.items() if one.dtype.kind == "f"]
    leaves = [inputs[name] for name in floats]
    shape = tuple(first_result(*leaves).shape)
    upstream = library.make(np.asarray(np.random.default_rng(1).standard_normal(shape)), dtype)
    module = sys.modules[library.name]
    if library.name == "jax":
        return lambda: wait(module.vjp(first_result, *leaves)[1](upstream))
    leaves = [leaf.requires_grad_() for leaf in leaves]
    return lambda: wait(
        module.autograd.grad(first_result(*leaves), leaves, upstream, allow_unused=True)
    )


def _waiter(library: Library) -> Callable[[Any], object]:
    if library.name == "jax":
        return sys.modules["jax"].block_until_ready  # type: ignore[no-any-return]
    if library.name == "torch" and (kind := library.device.type) != "cpu":  # type: ignore[attr-defined]
        return lambda result: (getattr(sys.modules["torch"], kind).synchronize(), result)
    return lambda result: result


def peak_bytes(call: Callable[[], object], library: Library) -> int | None:
    """How far a call raises the memory in use: CUDA's, or else the process's, on Linux."""
    if str(library.device).startswith("cuda") and library.name == "torch":
        cuda = sys.modules["torch"].cuda
        cuda.reset_peak_memory_stats(library.device)
        before = cuda.memory_allocated(library.device)
        call()
        return int(cuda.max_memory_allocated(library.device) - before)
    trim = sys.platform == "linux" and getattr(ctypes.CDLL(None), "malloc_trim", None)
    if not trim:
        return None
    gc.collect()
    trim(0)  # or the call would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _high_water()
    call()
    return _high_water() - before


def _high_water() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
