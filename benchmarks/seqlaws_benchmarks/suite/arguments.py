"""The seeded inputs of a workload, as NumPy arrays under the protocol's names."""

from typing import Any

import numpy as np

from .workloads import Workload

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}
_FILTERS = {"temperature": 0.8, "top_k": 50, "top_p": 0.9}
_CONTEXTS, _SOURCES = 61, 3


def arguments(workload: Workload) -> dict[str, Any]:
    """A weights tuple appears as its fields, and a decoder as its script."""
    op, n, rng = workload.op, workload.sizes, np.random.default_rng(0)

    def normal(*shape: int, scale: float = 1.0) -> Any:
        return scale * rng.standard_normal(shape, np.float32)

    def weight(*shape: int) -> Any:
        return normal(*shape, scale=shape[-1] ** -0.5)

    def states(width: int = n.width) -> Any:
        return normal(n.batch, n.length, width)

    tokens = rng.integers(n.vocabulary, size=(n.batch, n.length))
    # Unsorted, and about 60% full.
    lengths = rng.permutation(np.linspace(n.length // 5 + 1, n.length, n.batch, dtype=np.int64))
    match op:
        case "softmax" | "log_softmax":
            return {"x": normal(n.batch * n.length, n.vocabulary, scale=3)}
        case "sampling_probs":
            return {"logits": normal(n.batch * n.length, n.vocabulary, scale=3), **_FILTERS}
        case "sequence_log_prob" | "cross_entropy":
            return {"logits": 3 * states(n.vocabulary), "targets": tokens, "lengths": lengths}
        case "embed":
            return {"table": normal(n.vocabulary, n.width), "tokens": tokens}
        case "linear":
            return {
                "x": states(),
                "weight": weight(4 * n.width, n.width),
                "bias": normal(4 * n.width),
            }
        case "layer_norm":
            return {"x": states(), "gain": normal(n.width), "bias": normal(n.width)}
        case "pool":
            return {"states": states(), "lengths": lengths, "mode": "mean"}
        case "rnn" | "gru" | "lstm":
            rows = _GATES[op] * n.width
            weights = {f"w_{name}": weight(rows, n.width) / 2 for name in ("ih", "hh")}
            weights |= {f"b_{name}": weight(rows) for name in ("ih", "hh")}
            return {"x": states(), "lengths": lengths, **weights}
        case "attention":
            return {name: normal(n.batch, n.heads, n.length, n.width) for name in "qkv"}
        case "additive_attention":
            weights = {f"w_{name}": weight(n.width, n.width) for name in ("query", "key")}
            query = {"query": normal(n.batch, n.width), "w_score": weight(n.width)}
            return {"keys": states(), "lengths": lengths, **query, **weights}
        case "multi_head_attention":
            width = n.heads * n.width
            weights = {f"w_{name}": weight(width, width) for name in "qkvo"}
            weights |= {f"b_{name}": weight(width) for name in "qkvo"}
            return {"x": states(width), "memory": states(width), "heads": n.heads, **weights}
    table = normal(_CONTEXTS, n.vocabulary, scale=3)
    # EOS leads in about one context of `length`, so some rows end early and others reach the cap.
    leads = np.arange(_CONTEXTS) < _CONTEXTS // max(n.length, 8)
    table[:, 1] = np.where(leads, table.max(1) + 1, -30)
    script = {"table": table, "eos_shift": np.zeros((_SOURCES, 1)), "bos": 0, "eos": 1}
    options: dict[str, dict[str, Any]] = {
        "unroll": {"targets": tokens},
        "greedy_search": {"max_length": n.length},
        "sample_search": {"max_length": n.length, "seed": 0, **_FILTERS},
        "beam_search": {"max_length": n.length, "beam_width": n.beams},
    }
    return script | {"sources": np.arange(n.batch) % _SOURCES} | options[op]
