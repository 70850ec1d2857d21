"""The inputs that an ordinary unit test would build, from any source of choices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from seqlaws.protocol import Array, MultiHeadWeights, RecurrentWeights

Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Source:
    """Where a test's choices come from. Float arrays are in float64."""

    size: Callable[[int], int]  # the size of an axis, given a typical one
    floats: Callable[[Shape, float], Array]  # given the spread that suits their role
    integers: Callable[[Shape, int, int], Array]  # from the least to the most
    pick: Callable[[Sequence[Any]], Any]


class Call(NamedTuple):
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class TableDecoder:
    """Looks up its logits by a hash of the source and of the tokens so far."""

    table: Array  # [states, V]
    batch_size: int
    bos: int = 1
    eos: int = 2

    @property
    def vocab_size(self) -> int:
        return int(self.table.shape[1])

    def start(self) -> Array:
        return np.arange(self.batch_size)

    def step(self, state: Array, tokens: Array) -> tuple[Array, Array]:
        state = (31 * state + np.asarray(tokens) + 7) % len(self.table)
        return self.table[state], state

    def select(self, state: Array, rows: Array) -> Array:
        return state[rows]


def draw_call(op: str, source: Source) -> Call:
    """Valid arguments of an operation, with a value for each of its options."""
    return _BUILDERS[op](source)


_LOGIT_SPREAD = 3.0


def _lengths(source: Source, batch: int, time: int) -> Array:
    return source.integers((batch,), 1, time)


def _weight(source: Source, *shape: int) -> Array:
    return source.floats(shape, shape[-1] ** -0.5)


def _booleans(source: Source, *shape: int) -> Array:
    return source.integers(shape, 0, 1).astype(bool)


def _softmax(source: Source) -> Call:
    x = source.floats((source.size(4), source.size(8), source.size(32)), _LOGIT_SPREAD)
    return Call((x,), {"axis": source.pick([-1, 0, 1])})


def _loss(source: Source) -> Call:
    batch, time, vocab = map(source.size, (4, 16, 100))
    logits = source.floats((batch, time, vocab), _LOGIT_SPREAD)
    targets = source.integers((batch, time), 0, vocab - 1)
    options = {
        "reduction": source.pick(["token_mean", "sequence_mean", "sum", "none"]),
        "label_smoothing": source.pick([0.0, 0.1]),
    }
    return Call((logits, targets, _lengths(source, batch, time)), options)


def _embed(source: Source) -> Call:
    batch, time, vocab, width = map(source.size, (4, 16, 100, 32))
    tokens = source.integers((batch, time), 0, vocab - 1)
    return Call((source.floats((vocab, width), 1), tokens), {})


def _activations(source: Source) -> Array:
    return source.floats((source.size(4), source.size(16), source.size(32)), 1)


def _linear(source: Source) -> Call:
    x, width = _activations(source), source.size(32)
    return Call((x, _weight(source, width, x.shape[2]), _weight(source, width)), {})


def _layer_norm(source: Source) -> Call:
    x = _activations(source)
    gain, bias = source.floats((2, x.shape[2]), 1)
    return Call((x, gain, bias), {"eps": source.pick([1e-5, 1e-3])})


def _pool(source: Source) -> Call:
    states, mode = _activations(source), source.pick(["last", "mean", "max", "sum"])
    return Call((states, _lengths(source, *states.shape[:2])), {"mode": mode})


def _recurrent(source: Source, gates: int) -> Call:
    x, hidden = _activations(source), source.size(32)
    matrices = [_weight(source, gates * hidden, width) for width in (x.shape[2], hidden)]
    weights = RecurrentWeights(*matrices, *_weight(source, 2, gates * hidden))
    h0, c0 = source.floats((2, len(x), hidden), 1)
    options = {
        "h0": source.pick([None, h0]),
        "c0": source.pick([None, c0]),
        "reverse": source.pick([False, True]),
    }
    return Call((x, _lengths(source, *x.shape[:2]), weights), options)


def _masking(source: Source, batch: int, heads: int, queries: int, keys: int) -> dict[str, Any]:
    padding = np.arange(keys) < _lengths(source, batch, keys)[:, None, None, None]
    masks = [None, padding, _booleans(source, batch, heads, queries, keys)]
    return {"mask": source.pick(masks), "causal": source.pick([False, True])}


def _attention(source: Source) -> Call:
    batch, key_heads, queries, keys, width = map(source.size, (2, 2, 16, 16, 32))
    heads = key_heads * source.pick([1, 2])
    q = source.floats((batch, heads, queries, width), 1)
    k, v = source.floats((2, batch, key_heads, keys, width), 1)
    options = _masking(source, batch, heads, queries, keys)
    return Call((q, k, v), options | {"scale": source.pick([None, 0.25])})


def _additive_attention(source: Source) -> Call:
    keys, width, features = _activations(source), source.size(32), source.size(16)
    query = source.floats((len(keys), width), 1)
    matrices = [_weight(source, features, size) for size in (width, keys.shape[2])]
    lengths = _lengths(source, *keys.shape[:2])
    return Call((query, keys, lengths, *matrices, _weight(source, features)), {})


def _multi_head_attention(source: Source) -> Call:
    batch, queries, keys = map(source.size, (2, 16, 16))
    heads = source.pick([1, 2, 4])
    width = heads * source.size(8)
    x, memory = (source.floats((batch, time, width), 1) for time in (queries, keys))
    weights = MultiHeadWeights(*_weight(source, 4, width, width), *_weight(source, 4, width))
    return Call((x, memory, weights, heads), _masking(source, batch, heads, queries, keys))


def _sampling_probs(source: Source) -> Call:
    logits = source.floats((source.size(4), source.size(100)), _LOGIT_SPREAD)
    options = {
        "temperature": source.pick([1.0, 0.7, 1.5]),
        "top_k": source.pick([None, 2, 10]),
        "top_p": source.pick([None, 0.57, 0.93]),  # not a mass that equal logits would give
    }
    return Call((logits,), options)


def _decoder(source: Source) -> TableDecoder:
    """Its logits are normal whatever the source, because a tie may rightly fall either way."""
    generator = np.random.default_rng(source.integers((1,), 0, 1000))
    table = generator.normal(size=(1009, 2 + source.size(10)))
    return TableDecoder(table, source.size(4))


def _unroll(source: Source) -> Call:
    decoder, time = _decoder(source), source.size(10)
    targets = source.integers((decoder.batch_size, time), 0, decoder.vocab_size - 1)
    teacher = source.pick([None, _booleans(source, *targets.shape)])
    return Call((decoder, targets), {"teacher": teacher})


def _search(source: Source) -> Call:
    options = {
        "max_length": source.size(10),
        "beam_width": source.size(4),
        "length_penalty": source.pick([0.0, 0.6, 1.0]),
        "seed": source.pick(range(100)),
        "temperature": source.pick([1.0, 0.7]),
        "top_k": 1,  # two right samplers agree on nothing else
    }
    return Call((_decoder(source),), options)


_BUILDERS: Mapping[str, Callable[[Source], Call]] = {
    "softmax": _softmax,
    "log_softmax": _softmax,
    "sequence_log_prob": _loss,
    "cross_entropy": _loss,
    "embed": _embed,
    "linear": _linear,
    "layer_norm": _layer_norm,
    "pool": _pool,
    "rnn": lambda source: _recurrent(source, 1),
    "gru": lambda source: _recurrent(source, 3),
    "lstm": lambda source: _recurrent(source, 4),
    "attention": _attention,
    "additive_attention": _additive_attention,
    "multi_head_attention": _multi_head_attention,
    "sampling_probs": _sampling_probs,
    "unroll": _unroll,
    "greedy_search": _search,
    "sample_search": _search,
    "beam_search": _search,
}
