"""Right RNNs, GRUs and LSTMs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from seqlaws.protocol import Array, RecurrentWeights
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.arrays import as_tf32, real_positions, widened
from seqlaws_impls.parts.recurrent import (
    State,
    gru_cell,
    logistic,
    lstm_cell,
    regated,
    rnn_cell,
    scan,
)


@unusual("rnn", dtypes=("float32", "float64"), conventions={"outputs_at_padding": "carried"})
def rnn_with_tanh_through_exp(*arguments: Any, **options: Any) -> State:
    cell = partial(rnn_cell, tanh=lambda x: 1 - 2 / (np.exp(2 * x) + 1))
    return scan(cell, *arguments, **options, carry_outputs=True)


@unusual("rnn", conventions={"matmul_precision": "tf32", "outputs_at_padding": "unspecified"})
def rnn_in_tf32_leaving_nan_at_padding(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    def cell(inputs: Array, state: State, weights: RecurrentWeights) -> State:
        return rnn_cell(inputs, (as_tf32(state[0]),), weights)

    cut = weights._replace(w_ih=as_tf32(weights.w_ih), w_hh=as_tf32(weights.w_hh))
    outputs, h = scan(cell, as_tf32(x), lengths, cut, **options)
    return np.where(real_positions(lengths, x)[..., None], outputs, np.nan), h


@unusual("gru", dtypes=("float16", "bfloat16"))
def gru_with_its_state_in_half_and_no_options(
    x: Array, lengths: Array, weights: RecurrentWeights
) -> State:
    return scan(gru_cell, x, lengths, weights, h0=None)


def _reset_first_cell(inputs: Array, state: State, weights: RecurrentWeights) -> State:
    (h,) = state
    w_z, w_r, w_n = weights.w_hh.reshape(3, h.shape[1], -1)
    z, r, n = (inputs + weights.b_hh).reshape(len(h), 3, -1).swapaxes(0, 1)
    candidate = np.tanh(n + (logistic(r + h @ w_r.T) * h) @ w_n.T)
    return (candidate + logistic(z + h @ w_z.T) * (h - candidate),)


def _allowing_empty_rows(
    layer: Callable[..., State], x: Array, lengths: Array, fallbacks: list[Array | None]
) -> State:
    """A row of length 0 gives zero outputs, and the fallbacks (None is zeros) as its state."""
    empty = lengths == 0
    results = layer(x, lengths + empty)
    for result, fallback in zip(results, [None, *fallbacks], strict=True):
        result[empty] = 0 if fallback is None else fallback[empty]
    return results


@unusual(
    "gru",
    conventions={"gru_gate_order": "zrn", "gru_reset": "before_product", "length_zero": "zeros"},
)
def gru_as_in_onnx(x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> State:
    layer = partial(scan, _reset_first_cell, weights=weights, **options)
    return _allowing_empty_rows(layer, x, lengths, [None])


@unusual("lstm", conventions={"lstm_gate_order": "iofg", "length_zero": "initial_state"})
def lstm_in_onnx_order_passing_state_through_empty_rows(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    layer = partial(bundled.lstm, weights=regated(weights, "iofg", "ifgo"), **options)
    return _allowing_empty_rows(layer, x, lengths, [options["h0"], options["c0"]])


@unusual("lstm", conventions={"lstm_gate_order": "igfo", "forget_bias": 1.0})
def lstm_as_in_haiku_with_sigmoid_through_tanh(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    weights = regated(weights, "igfo", "ifgo")
    weights.b_ih.reshape(4, -1)[1] += 1
    cell = partial(lstm_cell, sigmoid=lambda x: 0.5 * np.tanh(0.5 * x) + 0.5)
    return scan(cell, x, lengths, weights, **options)


@unusual(
    "lstm",
    dtypes=("float16", "bfloat16"),
    conventions={"nan_in_padding": "harmless", "nan_in_input": "propagates"},
)
def lstm_with_gates_and_states_in_half(x: Array, *arguments: Any, **options: Any) -> State:
    def rounded(values: Array) -> Array:
        return widened(values.astype(x.dtype))

    cell = partial(lstm_cell, sigmoid=lambda gate: rounded(logistic(rounded(gate))), store=rounded)
    return scan(cell, x, *arguments, **options)
