"""How memory and time grow with length."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from seqlaws.targets import open_target
from seqlaws_benchmarks.peers.racing import Row, race, speed_up
from seqlaws_benchmarks.suite.calling import peak_bytes, prepare
from seqlaws_impls.models import Config, build, initial_weights

_LINEAR = 4 * 1.25  # four times the length, with a quarter to spare; a square would give 16
_MODELS = {
    "LSTM": Config("encoder_decoder", 100, 100, 128, 128, context="attention"),
    "Transformer": Config("transformer", 100, 100, 128, 512, layers=2, heads=4),
}


def _memory(backend: str) -> Row:
    target, peaks = open_target(backend), []
    for length in (2048, 8192):
        q, k, v = np.random.default_rng(0).standard_normal((3, 1, 1, length, 64))
        ways: Any = {}, {"causal": True, "mask": np.ones((1, length), bool)}
        calls = [
            prepare(target, "attention", {"q": q, "k": k, "v": v} | w, "float32", False)
            for w in ways
        ]
        peaks.append(max(peak_bytes(call, target.library) or 0 for call in calls) / 2**20)
    work = f"Attention's memory at 2,048 and 8,192, {backend}"
    return Row(
        work, f"{peaks[0]:.0f} and {peaks[1]:.0f} MiB", "linear", peaks[1] <= _LINEAR * peaks[0]
    )


def _decoding(name: str, backend: str) -> Row:
    model = build(_MODELS[name], initial_weights(_MODELS[name]), backend)
    decoder = model.decoder([range(20)] * 4)
    decoder.eos = -1  # it never comes
    search = partial(model.ops.greedy_search, decoder)
    times = race(
        {"peer": partial(search, max_length=256), "short": partial(search, max_length=64)}, 5
    )
    ratio = speed_up(times, "short").value
    work = f"Time for 256 tokens against 64, {name}, {backend}"
    return Row(work, f"{ratio:.1f}x", "linear", ratio <= _LINEAR, "4x")


def rows() -> Iterator[Row]:
    for backend in ("numpy", "torch"):
        yield _memory(backend)
        yield from (_decoding(name, backend) for name in _MODELS)
