"""Recurrent layers: three cells and the one scan that drives them, a row at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import tanh
from operator import add, mul
from typing import TYPE_CHECKING, TypeAlias

from seqlaws_impls import validation

from .lists import Matrix, Vector, affine

if TYPE_CHECKING:
    from seqlaws.protocol import RecurrentWeights

# (the input's share of the gates, h's share, *states) -> the next states, h first.
Cell: TypeAlias = Callable[..., list[Vector]]


def rnn(
    x: list[Matrix],
    lengths: list[int],
    weights: RecurrentWeights,
    *,
    h0: Matrix | None = None,
    reverse: bool = False,
) -> tuple[list[Matrix], Matrix]:
    validation.check_recurrent(x, lengths, weights, 1, h0=h0)
    outputs, (h,) = _scan(_rnn_cell, x, lengths, weights, [h0], reverse)
    return outputs, h


def gru(
    x: list[Matrix],
    lengths: list[int],
    weights: RecurrentWeights,
    *,
    h0: Matrix | None = None,
    reverse: bool = False,
) -> tuple[list[Matrix], Matrix]:
    validation.check_recurrent(x, lengths, weights, 3, h0=h0)
    outputs, (h,) = _scan(_gru_cell, x, lengths, weights, [h0], reverse)
    return outputs, h


def lstm(
    x: list[Matrix],
    lengths: list[int],
    weights: RecurrentWeights,
    *,
    h0: Matrix | None = None,
    c0: Matrix | None = None,
    reverse: bool = False,
) -> tuple[list[Matrix], Matrix, Matrix]:
    validation.check_recurrent(x, lengths, weights, 4, h0=h0, c0=c0)
    outputs, (h, c) = _scan(_lstm_cell, x, lengths, weights, [h0, c0], reverse)
    return outputs, h, c


def _rnn_cell(from_x: Vector, from_h: Vector, h: Vector) -> list[Vector]:
    return [list(map(tanh, map(add, from_x, from_h)))]


def _gru_cell(from_x: Vector, from_h: Vector, h: Vector) -> list[Vector]:
    width = len(h)
    gates = _sigmoids(map(add, from_x[: 2 * width], from_h))
    reset, update = gates[:width], gates[width:]
    candidate = map(tanh, map(add, from_x[2 * width :], map(mul, reset, from_h[2 * width :])))
    return [[(1 - z) * new + z * old for z, new, old in zip(update, candidate, h, strict=True)]]


def _lstm_cell(from_x: Vector, from_h: Vector, h: Vector, c: Vector) -> list[Vector]:
    width = len(h)
    gates = list(map(add, from_x, from_h))
    admit, forget, candidate, emit = (gates[g * width : (g + 1) * width] for g in range(4))
    admitted = map(mul, _sigmoids(admit), map(tanh, candidate))
    c = list(map(add, map(mul, _sigmoids(forget), c), admitted))
    return [list(map(mul, _sigmoids(emit), map(tanh, c))), c]


def _sigmoids(values: Iterable[float]) -> Vector:
    """By way of tanh, because `math.exp` raises on overflow."""
    return [0.5 + 0.5 * tanh(0.5 * value) for value in values]


def _scan(
    cell: Cell,
    x: list[Matrix],
    lengths: list[int],
    weights: RecurrentWeights,
    initial: list[Matrix | None],
    reverse: bool,
) -> tuple[list[Matrix], list[Matrix]]:
    """The outputs and the final states. Only real positions are read."""
    w_ih, w_hh, b_ih, b_hh = weights
    width = len(w_hh[0])
    outputs = [[[0.0] * width for _ in steps] for steps in x]
    finals: list[Matrix] = [[] for _ in initial]
    for row, length in enumerate(lengths):
        states = [[0.0] * width if state is None else state[row] for state in initial]
        for t in reversed(range(length)) if reverse else range(length):
            states = cell(affine(x[row][t], w_ih, b_ih), affine(states[0], w_hh, b_hh), *states)
            outputs[row][t] = states[0]
        for final, state in zip(finals, states, strict=True):
            final.append(list(state))  # A copy, since h is also one of the outputs.
    return outputs, finals
