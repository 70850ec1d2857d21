"""Broken RNNs, GRUs and LSTMs."""

from functools import partial
from typing import Any

import numpy as np

from seqlaws.protocol import Array, RecurrentWeights
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import read_as_packed, real_positions
from seqlaws_impls.parts.recurrent import State, logistic, lstm_cell, rnn_cell, scan

_last_states: dict[tuple[int, ...], Array] = {}


@faulty("rnn", "padding")
def rnn_reverse_starts_in_padding(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    real = real_positions(lengths, x)
    read = np.full_like(lengths, x.shape[1]) if options["reverse"] else lengths
    outputs, h = bundled.rnn(x, read, weights, **options)
    return outputs * real[..., None], h


@faulty("rnn", "formula")
def rnn_ignores_h0_in_reverse(*arguments: Any, **options: Any) -> State:
    if options["reverse"]:
        options["h0"] = None
    return bundled.rnn(*arguments, **options)


@faulty("rnn", "threshold")
def rnn_forgets_state_every_128_steps(*arguments: Any, **options: Any) -> State:
    steps = 0

    def cell(inputs: Array, state: State, weights: RecurrentWeights) -> State:
        nonlocal steps
        if steps and steps % 128 == 0:
            state = (np.zeros_like(state[0]),)
        steps += 1
        return rnn_cell(inputs, state, weights)

    return scan(cell, *arguments, **options)


@faulty("rnn", "special_values")
def rnn_tanh_overflows(*arguments: Any, **options: Any) -> State:
    cell = partial(rnn_cell, tanh=lambda x: np.expm1(2 * x) / (np.exp(2 * x) + 1))
    return scan(cell, *arguments, **options)


@faulty("rnn", "indexing")
def rnn_prefetch_overwrites_every_64th_input(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    times = np.arange(x.shape[1])
    read = times + ((times % 64 == 63) & (times + 1 < np.minimum(lengths, len(times))[:, None]))
    return bundled.rnn(np.take_along_axis(x, read[..., None], 1), lengths, weights, **options)


@faulty("rnn", "state")
def rnn_resumes_from_previous_call(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    shape = len(x), len(weights.w_hh)
    if options["h0"] is None:
        options["h0"] = _last_states.get(shape)
    outputs, h = bundled.rnn(x, lengths, weights, **options)
    _last_states.clear()
    _last_states[shape] = h.copy()
    return outputs, h


@faulty("gru", "formula")
def gru_lacks_recurrent_candidate_bias(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    b_hh = weights.b_hh.copy()
    b_hh[2 * len(b_hh) // 3 :] = 0
    return bundled.gru(x, lengths, weights._replace(b_hh=b_hh), **options)


@faulty("gru", "indexing", conventions={"gru_gate_order": "zrn"})
def gru_keeps_torch_gate_order_despite_declaration(*arguments: Any, **options: Any) -> State:
    return bundled.gru(*arguments, **options)


@faulty("gru", "indexing")
def gru_sorts_rows_but_not_h0_past_16_rows(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    if len(x) > 16 and options["h0"] is not None:
        places = np.argsort(np.argsort(-lengths, kind="stable"))
        options["h0"] = options["h0"][places]
    return bundled.gru(x, lengths, weights, **options)


@faulty("gru", "state")
def gru_leaves_final_state_in_h0(*arguments: Any, **options: Any) -> State:
    outputs, h = bundled.gru(*arguments, **options)
    if options["h0"] is not None:
        options["h0"][...] = h
    return outputs, h


@faulty("gru", "strides")
def gru_reads_time_major_input_as_packed(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    return bundled.gru(read_as_packed(x), lengths, weights, **options)


@faulty("gru", "padding")
def gru_accepts_length_above_time(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    return bundled.gru(x, np.minimum(lengths, x.shape[1]), weights, **options)


@faulty("lstm", "special_values")
def lstm_clips_cell_at_50(*arguments: Any, **options: Any) -> State:
    return scan(partial(lstm_cell, store=lambda c: c.clip(-50, 50)), *arguments, **options)


@faulty("lstm", "special_values")
def lstm_gates_snap_shut_below_minus_9(*arguments: Any, **options: Any) -> State:
    cell = partial(lstm_cell, sigmoid=lambda x: logistic(x) * (x > -9))
    return scan(cell, *arguments, **options)


@faulty("lstm", "special_values", conventions={"nan_in_input": "propagates"})
def lstm_clamps_swallow_nan(*arguments: Any, **options: Any) -> State:
    clamp = partial(np.fmin, np.finfo(np.float32).max)
    cell = partial(lstm_cell, sigmoid=lambda x: logistic(clamp(x)), store=clamp)
    return scan(cell, *arguments, **options)


@faulty("lstm", "threshold")
def lstm_drops_hidden_tail_past_128(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    width = weights.w_hh.shape[1]
    w_hh = weights.w_hh * (np.arange(width) < max(128, width - width % 16))
    return bundled.lstm(x, lengths, weights._replace(w_hh=w_hh), **options)


@faulty("lstm", "padding")
def lstm_cell_runs_on_through_padding(
    x: Array, lengths: Array, weights: RecurrentWeights, **options: Any
) -> State:
    outputs, h, c = bundled.lstm(x, lengths, weights, **options)
    if not options["reverse"]:
        c = bundled.lstm(x, np.full_like(lengths, x.shape[1]), weights, **options)[2]
    return outputs, h, c


@faulty("lstm", "formula")
def lstm_ignores_c0_without_h0(*arguments: Any, **options: Any) -> State:
    if options["h0"] is None:
        options["c0"] = None
    return bundled.lstm(*arguments, **options)
