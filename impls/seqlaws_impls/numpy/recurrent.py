"""Recurrent layers: three cells and the one scan that drives them over padded rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, narrow, project, quiet, real_positions, widen

if TYPE_CHECKING:
    from seqlaws.protocol import RecurrentWeights

# (the input's share of the gates, h's share, *states) -> the next states, h first.
Cell: TypeAlias = Callable[..., tuple[Array, ...]]


def rnn(
    x: Array,
    lengths: Array,
    weights: RecurrentWeights,
    *,
    h0: Array | None = None,
    reverse: bool = False,
) -> tuple[Array, Array]:
    validation.check_recurrent(x, lengths, weights, 1, h0=h0)
    outputs, h = _scan(_rnn_cell, x, lengths, weights, [h0], reverse)
    return outputs, h


def gru(
    x: Array,
    lengths: Array,
    weights: RecurrentWeights,
    *,
    h0: Array | None = None,
    reverse: bool = False,
) -> tuple[Array, Array]:
    validation.check_recurrent(x, lengths, weights, 3, h0=h0)
    outputs, h = _scan(_gru_cell, x, lengths, weights, [h0], reverse)
    return outputs, h


def lstm(
    x: Array,
    lengths: Array,
    weights: RecurrentWeights,
    *,
    h0: Array | None = None,
    c0: Array | None = None,
    reverse: bool = False,
) -> tuple[Array, Array, Array]:
    validation.check_recurrent(x, lengths, weights, 4, h0=h0, c0=c0)
    outputs, h, c = _scan(_lstm_cell, x, lengths, weights, [h0, c0], reverse)
    return outputs, h, c


def _rnn_cell(from_x: Array, from_h: Array, h: Array) -> tuple[Array]:
    return (np.tanh(from_x + from_h),)


def _gru_cell(from_x: Array, from_h: Array, h: Array) -> tuple[Array]:
    width = h.shape[1]
    gates = _sigmoid(from_x[:, : 2 * width] + from_h[:, : 2 * width])
    reset, update = gates[:, :width], gates[:, width:]
    candidate = np.tanh(from_x[:, 2 * width :] + reset * from_h[:, 2 * width :])
    return ((1 - update) * candidate + update * h,)


def _lstm_cell(from_x: Array, from_h: Array, h: Array, c: Array) -> tuple[Array, Array]:
    gates = (from_x + from_h).reshape(len(h), 4, -1).swapaxes(0, 1)
    admit, forget, _, emit = _sigmoid(gates)  # One call on all four beats three on slices.
    c = forget * c + admit * np.tanh(gates[2])
    return emit * np.tanh(c), c


def _sigmoid(x: Array) -> Array:
    gate: Array = 1 / (1 + np.exp(-x))
    return gate


@quiet
def _scan(
    cell: Cell,
    x: Array,
    lengths: Array,
    weights: RecurrentWeights,
    initial: list[Array | None],
    reverse: bool,
) -> list[Array]:
    """The outputs, then the final states. Only real positions are read.

    With the longest rows first, those still running at any step are a leading slice.
    """
    batch, time, _ = x.shape
    width = weights.w_hh.shape[1]
    lengths = np.asarray(lengths)
    order = np.argsort(-lengths, kind="stable")
    steps, ranks = real_positions(lengths[order], time).T.nonzero()
    rows = order[ranks]
    positions = lengths[rows] - 1 - steps if reverse else steps

    from_x = project(x[rows, positions], weights.w_ih, weights.b_ih)
    w_hh, b_hh = widen(weights.w_hh).T, widen(weights.b_hh)
    states = [
        np.zeros((batch, width), from_x.dtype) if state is None else widen(state[order])
        for state in initial
    ]
    outputs = np.zeros((batch, time, width), from_x.dtype)
    start = 0
    for running in np.bincount(steps).tolist():
        now = slice(start, start + running)
        live = [state[:running] for state in states]
        for state, updated in zip(
            live, cell(from_x[now], live[0] @ w_hh + b_hh, *live), strict=True
        ):
            state[:] = updated
        outputs[rows[now], positions[now]] = live[0]
        start += running

    restore = np.argsort(order)
    return [narrow(outputs, x), *(narrow(state[restore], x) for state in states)]
