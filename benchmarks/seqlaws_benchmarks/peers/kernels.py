"""The tensor operations against torch's and SciPy's own."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from scipy import special
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from seqlaws.protocol import RecurrentWeights
from seqlaws.targets import open_target
from seqlaws_benchmarks.peers.racing import Calls, Row, race, refuse_unequal, speed_up, versus
from seqlaws_benchmarks.suite import workloads
from seqlaws_benchmarks.suite.arguments import arguments
from seqlaws_benchmarks.suite.calling import prepare
from seqlaws_impls import numpy as numpy_backend
from seqlaws_impls import torch as torch_backend
from seqlaws_impls.torch.tensors import project, real_positions


def _large(op: str) -> dict[str, Any]:
    return arguments(workloads.fixed(op, "large"))


def _prepared(target: str, op: str, size: str) -> Callable[[], object]:
    return prepare(open_target(target), op, arguments(workloads.fixed(op, size)), "float32", False)


def _rows(work: str, calls: Calls, targets: dict[str, float]) -> Iterator[Row]:
    refuse_unequal(work, calls)
    times = race(calls)
    return (versus(work, times, name, least) for name, least in targets.items())


def _two_way(op: str) -> Calls:
    given = _large(op)
    x, lengths = torch.from_numpy(given["x"]), torch.from_numpy(given["lengths"])
    module = getattr(torch.nn, op.upper())(x.shape[2], x.shape[2], bidirectional=True)

    def packed() -> Any:
        outputs, _ = module(pack_padded_sequence(x, lengths, True, enforce_sorted=False))
        return pad_packed_sequence(outputs, True)[0].chunk(2, 2)

    def both(backend: Any, convert: Callable[[Any], Any]) -> Callable[[], Any]:
        layer = partial(getattr(backend, op), convert(x), convert(lengths))
        halves = [RecurrentWeights(*map(convert, half)) for half in module.all_weights]
        return lambda: [layer(half, reverse=bool(n))[0] for n, half in enumerate(halves)]

    real = real_positions(lengths, x)
    inputs, running = x[real], real.sum(0).tolist()

    def products() -> None:
        for w_ih, w_hh, *_ in module.all_weights:
            project(inputs, w_ih)
            for count in running:
                inputs[:count] @ w_hh.T

    return {
        **({"limit": products} if op == "gru" else {}),  # an LSTM has a kernel of its own
        "peer": packed,
        "torch": both(torch_backend, torch.Tensor.detach),
        "numpy": both(numpy_backend, lambda tensor: tensor.numpy(force=True)),
    }


def _attention() -> Calls:
    q, k, v = _large("attention").values()

    def products() -> None:
        for head in np.ndindex(q.shape[:2]):
            q[head] @ k[head].T @ v[head]

    sides = {"peer": "torch-native", "numpy": "numpy"}
    return {n: _prepared(t, "attention", "large") for n, t in sides.items()} | {"limit": products}


def _softmax_family() -> dict[str, Calls]:
    x = _large("softmax")["x"]
    targets, row, lengths = x.argmin(1), np.arange(len(x)), np.array([len(x)])
    limit = {"limit": partial(np.exp, x, np.empty_like(x))}
    family: dict[str, Calls] = {
        op: {
            "peer": partial(getattr(special, op), x, -1),
            "numpy": partial(getattr(numpy_backend, op), x),
        }
        for op in ("softmax", "log_softmax")
    }
    family["cross_entropy"] = {
        "peer": lambda: -special.log_softmax(x, -1)[row, targets].mean(),
        "numpy": partial(numpy_backend.cross_entropy, x[None], targets[None], lengths),
    }
    return {op: {**calls, **limit} for op, calls in family.items()}


def _against_own_kernels() -> Iterator[Row]:
    ops, found, overheads = open_target("torch-native").functions, {}, {}
    for op in ops:
        for size in ("large", "small"):
            sides = {"peer": "torch-native", "torch": "torch"}
            calls = {name: _prepared(target, op, size) for name, target in sides.items()}
            refuse_unequal(op, calls)
            times = race(calls)
            if size == "large":
                found[op] = speed_up(times, "torch").value
            else:
                overheads[op] = 1e6 * (median(times["torch"]) - median(times["peer"]))
    shown = ", ".join(f"{op} {ratio:.2f}" for op, ratio in found.items())
    yield Row(
        "torch against its own kernels, large", shown, "0.91x", min(found.values()) >= 1 / 1.1
    )
    shown = ", ".join(f"{op} {extra:+.0f}" for op, extra in overheads.items())
    yield Row("The same, small: microseconds more", shown)


def rows() -> Iterator[Row]:
    for op in ("lstm", "gru"):
        work = f"Two-way {op.upper()} against packed sequences"
        yield from _rows(work, _two_way(op), {"torch": 1.5, "numpy": 1})
    yield from _rows("Attention against torch's fused kernel", _attention(), {"numpy": 1.3})
    for op, calls in _softmax_family().items():
        yield from _rows(f"{op} against SciPy", calls, {"numpy": 1.3})
    yield from _against_own_kernels()
