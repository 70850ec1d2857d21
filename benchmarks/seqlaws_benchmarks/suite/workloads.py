"""One fixed call for each operation, the same for every backend.

Sizes are as large as pure Python can run in tens of milliseconds. Nothing is imported from the
project, whose installed version is the thing being timed.
"""

from collections import namedtuple
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

BATCH, TIME, WIDTH, HEADS, VOCAB = 4, 16, 32, 4, 1000

FAMILIES = {
    "softmax": ("softmax", "log_softmax"),
    "losses": ("sequence_log_prob", "cross_entropy"),
    "layers": ("embed", "linear", "layer_norm", "pool"),
    "recurrent": ("rnn", "gru", "lstm"),
    "attention": ("attention", "additive_attention", "multi_head_attention"),
    "sampling": ("sampling_probs",),
    "search": ("unroll", "greedy_search", "sample_search", "beam_search"),
}

_Recurrent = namedtuple("_Recurrent", "w_ih w_hh b_ih b_hh")
_Projections = namedtuple("_Projections", "w_q w_k w_v w_o b_q b_k b_v b_o")


class _Arrays:
    """Seeded arrays in a backend's library: float32, or Python's floats in nested lists."""

    def __init__(self, library: str) -> None:
        self.library = library
        self.generator = np.random.default_rng(0)

    def convert(self, values: Any) -> Any:
        if self.library == "python":
            return values.tolist()
        module = "jax.numpy" if self.library == "jax" else self.library
        return import_module(module).asarray(values)

    def normal(self, *shape: int, scale: float = 1.0) -> Any:
        return self.convert(scale * self.generator.standard_normal(shape, np.float32))

    def weight(self, *shape: int) -> Any:
        return self.normal(*shape, scale=WIDTH**-0.5)

    def states(self) -> Any:
        return self.normal(BATCH, TIME, WIDTH)

    def logits(self, *rows: int) -> Any:
        return self.normal(*rows, VOCAB, scale=3.0)

    def tokens(self) -> Any:
        return self.convert(self.generator.integers(VOCAB, size=(BATCH, TIME)))

    def lengths(self) -> Any:
        """Unsorted, from half of the time axis to all of it."""
        spread = np.linspace(TIME // 2, TIME, BATCH, dtype=np.int64)
        return self.convert(self.generator.permutation(spread))


class _LookupDecoder:
    """Looks its logits up by the last token, so that the search is what gets timed."""

    batch_size, vocab_size, bos, eos = BATCH, VOCAB, 0, 1
    _CONTEXTS = 61

    def __init__(self, arrays: _Arrays) -> None:
        self._table = arrays.logits(self._CONTEXTS)

    def start(self) -> list[int]:
        return list(range(BATCH))

    def step(self, state: list[int], tokens: Any) -> tuple[Any, list[int]]:
        pairs = zip(state, _as_list(tokens), strict=True)
        rows = [(source + token) % self._CONTEXTS for source, token in pairs]
        if isinstance(self._table, list):
            return [self._table[row] for row in rows], state
        return self._table[np.array(rows)], state

    def select(self, state: list[int], rows: Any) -> list[int]:
        return [state[row] for row in _as_list(rows)]


def _as_list(values: Any) -> list[int]:
    return values if isinstance(values, list) else list(values.tolist())


def _scored_targets(a: _Arrays) -> list[Any]:
    return [a.logits(BATCH, TIME), a.tokens(), a.lengths()]


def _recurrent(a: _Arrays, gates: int) -> list[Any]:
    rows = gates * WIDTH
    weights = _Recurrent(
        a.weight(rows, WIDTH), a.weight(rows, WIDTH), a.weight(rows), a.weight(rows)
    )
    return [a.states(), a.lengths(), weights]


def _additive(a: _Arrays) -> list[Any]:
    weights = [a.weight(WIDTH, WIDTH), a.weight(WIDTH, WIDTH), a.weight(WIDTH)]
    return [a.normal(BATCH, WIDTH), a.states(), a.lengths(), *weights]


def _multi_head(a: _Arrays) -> list[Any]:
    matrices = [a.weight(WIDTH, WIDTH) for _ in range(4)]
    biases = [a.weight(WIDTH) for _ in range(4)]
    return [a.states(), a.states(), _Projections(*matrices, *biases), HEADS]


_ARGUMENTS: dict[str, Callable[[_Arrays], list[Any]]] = {
    "softmax": lambda a: [a.logits(BATCH, TIME)],
    "log_softmax": lambda a: [a.logits(BATCH, TIME)],
    "sequence_log_prob": _scored_targets,
    "cross_entropy": _scored_targets,
    "embed": lambda a: [a.normal(VOCAB, WIDTH), a.tokens()],
    "linear": lambda a: [a.states(), a.weight(4 * WIDTH, WIDTH), a.weight(4 * WIDTH)],
    "layer_norm": lambda a: [a.states(), a.normal(WIDTH), a.normal(WIDTH)],
    "pool": lambda a: [a.states(), a.lengths()],
    "rnn": partial(_recurrent, gates=1),
    "gru": partial(_recurrent, gates=3),
    "lstm": partial(_recurrent, gates=4),
    "attention": lambda a: [a.normal(BATCH, HEADS, TIME, WIDTH) for _ in "qkv"],
    "additive_attention": _additive,
    "multi_head_attention": _multi_head,
    "sampling_probs": lambda a: [a.logits(BATCH * TIME)],
    "unroll": lambda a: [_LookupDecoder(a), a.tokens()],
    "greedy_search": lambda a: [_LookupDecoder(a)],
    "sample_search": lambda a: [_LookupDecoder(a)],
    "beam_search": lambda a: [_LookupDecoder(a)],
}

_OPTIONS: dict[str, dict[str, Any]] = {
    "cross_entropy": {"label_smoothing": 0.1},
    "pool": {"mode": "mean"},
    "attention": {"causal": True},
    "sampling_probs": {"temperature": 0.8, "top_k": 50, "top_p": 0.9},
    "greedy_search": {"max_length": TIME},
    "sample_search": {"max_length": TIME, "seed": 0, "top_p": 0.9},
    "beam_search": {"max_length": TIME, "beam_width": 4, "length_penalty": 1.0},
}


def prepare(backend: Any, op: str) -> Callable[[], object]:
    """The call to time, with its arguments already made."""
    arrays = _Arrays(getattr(backend, "array_library", "numpy"))
    return partial(getattr(backend, op), *_ARGUMENTS[op](arrays), **_OPTIONS.get(op, {}))
