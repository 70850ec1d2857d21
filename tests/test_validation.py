"""Each bundled backend refuses invalid input with a ValueError that names the argument."""

import importlib
from math import inf, nan

import numpy as np
import pytest
from numpy import ones

from seqlaws.protocol import MultiHeadWeights, RecurrentWeights
from seqlaws_impls import python as python_backend

B, T, V, WIDTH = 2, 3, 5, 4
LENGTHS = np.array([1, T])
TOKENS = np.array([[0, 1, V - 1]] * B)


class UniformDecoder:
    """Its state is the number of rows."""

    batch_size, vocab_size, bos, eos = B, V, 0, 1

    def __init__(self, library):
        self.library = library

    def start(self):
        return B

    def step(self, state, tokens):
        return convert(ones((state, V)), self.library), state

    def select(self, state, rows):
        return len(rows)


def convert(value, library):
    if value is UniformDecoder:
        return UniformDecoder(library)
    if isinstance(value, tuple):
        return type(value)(*(convert(part, library) for part in value))
    if not isinstance(value, np.ndarray):
        return value
    return (
        value.tolist() if library == "python" else importlib.import_module(library).asarray(value)
    )


def recurrent(gates):
    matrix, bias = ones((gates * WIDTH, WIDTH)), ones(gates * WIDTH)
    weights = RecurrentWeights(matrix, matrix, bias, bias)
    return {"x": ones((B, T, WIDTH)), "lengths": LENGTHS, "weights": weights}


SCORED = {"logits": ones((B, T, V)), "targets": TOKENS, "lengths": LENGTHS}
PROJECTIONS = MultiHeadWeights(*[ones((WIDTH, WIDTH))] * 4, *[ones(WIDTH)] * 4)
VALID = {
    "softmax": {"x": ones((B, V))},
    "log_softmax": {"x": ones((B, V))},
    "sequence_log_prob": SCORED,
    "cross_entropy": SCORED,
    "embed": {"table": ones((V, WIDTH)), "tokens": TOKENS},
    "linear": {"x": ones((B, WIDTH)), "weight": ones((V, WIDTH)), "bias": ones(V)},
    "layer_norm": {"x": ones((B, WIDTH)), "gain": ones(WIDTH), "bias": ones(WIDTH)},
    "pool": {"states": ones((B, T, WIDTH)), "lengths": LENGTHS},
    "rnn": recurrent(1),
    "gru": recurrent(3),
    "lstm": recurrent(4),
    "attention": {
        "q": ones((B, 4, T, WIDTH)),
        "k": ones((B, 2, T, WIDTH)),
        "v": ones((B, 2, T, 1)),
    },
    "additive_attention": {
        "query": ones((B, 1)),
        "keys": ones((B, T, WIDTH)),
        "lengths": LENGTHS,
        "w_query": ones((V, 1)),
        "w_key": ones((V, WIDTH)),
        "w_score": ones(V),
    },
    "multi_head_attention": {
        "x": ones((B, T, WIDTH)),
        "memory": ones((B, T, WIDTH)),
        "weights": PROJECTIONS,
        "heads": 2,
    },
    "sampling_probs": {"logits": ones((B, V))},
    "unroll": {"decoder": UniformDecoder, "targets": TOKENS},
    "greedy_search": {"decoder": UniformDecoder, "max_length": 1},
    "sample_search": {"decoder": UniformDecoder, "max_length": 1, "seed": 2**31 - 1},
    "beam_search": {"decoder": UniformDecoder, "max_length": 1, "beam_width": 1},
}


def taking(argument):
    return [op for op, arguments in VALID.items() if argument in arguments]


SAMPLERS = ["sampling_probs", "sample_search"]
BAD_IDS = [TOKENS - 1, TOKENS + 1, TOKENS / 2]
BAD_MASKS = [ones(T, bool), ones((1, 1, 1, T, T), bool), ones((T, T + 1), bool), ones((T, T))]

# The operations, an argument, and values of it that they refuse.
REFUSALS = [
    (taking("lengths"), "lengths", [LENGTHS - 1, -LENGTHS, LENGTHS + 1, LENGTHS[:1], LENGTHS / 1]),
    (taking("targets"), "targets", [*BAD_IDS, TOKENS[:1]]),
    (taking("max_length"), "max_length", [0, -1, 2.5, nan]),
    (["softmax", "log_softmax"], "axis", [2, -3, None]),
    (["softmax", "log_softmax"], "x", [ones((B, 0))]),
    (["cross_entropy"], "reduction", ["mean"]),
    (["cross_entropy"], "label_smoothing", [-0.1, 1.0, nan]),
    (["embed"], "tokens", BAD_IDS),
    (["linear"], "weight", [ones((V, WIDTH + 1))]),
    (["linear", "layer_norm"], "bias", [ones(1)]),
    (["layer_norm"], "eps", [-1e-5, nan]),
    (["pool"], "mode", ["first"]),
    (["rnn", "gru", "lstm"], "h0", [ones((1, WIDTH)), ones((B, WIDTH + 1))]),
    (["rnn", "gru", "lstm"], "weights", [recurrent(2)["weights"]]),
    (["lstm"], "c0", [ones((1, WIDTH))]),
    (["attention"], "q", [ones((B, 3, T, WIDTH)), ones((1, 4, T, WIDTH))]),
    (["attention"], "k", [ones((B, 2, 0, WIDTH)), ones((1, 2, T, WIDTH))]),
    (["attention"], "v", [ones((B, 2, T + 1, 1))]),
    (["attention"], "scale", [0.0, -1.0, inf, nan]),
    (["attention", "multi_head_attention"], "mask", BAD_MASKS),
    (["additive_attention"], "query", [ones((1, 1))]),
    (["multi_head_attention"], "memory", [ones((B, 0, WIDTH)), ones((1, T, WIDTH))]),
    (["multi_head_attention"], "heads", [0, 3]),
    (SAMPLERS, "temperature", [0.0, -1.0, inf, nan]),
    (SAMPLERS, "top_k", [0, 1.5, nan]),
    (SAMPLERS, "top_p", [0.0, 1.1, nan]),
    (["unroll"], "teacher", [ones((B, T + 1), bool), ones((B, T))]),
    (["sample_search"], "seed", [-1, 2**31, 0.5, None]),
    (["beam_search"], "beam_width", [0, -1, True]),
    (["beam_search"], "length_penalty", [inf, nan]),
]


@pytest.fixture(params=["python", "numpy", "torch"])
def call(request):
    """Calls an operation with valid arguments, except for those given."""
    library = request.param
    backend = importlib.import_module(f"seqlaws_impls.{library}")

    def call(op, **changes):
        arguments = VALID[op] | changes
        return getattr(backend, op)(
            **{name: convert(arguments[name], library) for name in arguments}
        )

    return call


@pytest.mark.parametrize("op", VALID)
def test_the_unspoiled_arguments_are_accepted(call, op):
    call(op)


@pytest.mark.parametrize(
    ("op", "argument", "values"),
    [
        pytest.param(op, argument, values, id=f"{op}-{argument}")
        for ops, argument, values in REFUSALS
        for op in ops
    ],
)
def test_a_refusal_names_the_argument(call, op, argument, values):
    for value in values:
        with pytest.raises(ValueError, match=rf"\b{argument}\b"):
            call(op, **{argument: value})


def test_a_length_penalty_that_overflows_is_refused(call):
    with pytest.raises(ValueError, match="length_penalty"):
        call("beam_search", max_length=100, length_penalty=-200.0)


def test_ragged_lists_are_refused():
    with pytest.raises(ValueError, match="weight is ragged"):
        python_backend.linear([1.0, 2.0], [[1.0, 2.0], [3.0]], [0.0, 0.0])
