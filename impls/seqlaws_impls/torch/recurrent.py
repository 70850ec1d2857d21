"""Recurrent layers: three cells and the one scan that drives them over padded rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import Tensor

from seqlaws_impls import validation

from .tensors import narrow, project, real_positions, widen

if TYPE_CHECKING:
    from seqlaws.protocol import RecurrentWeights

# (the input's share of the gates, h's share, *states) -> the next states, h first.
Cell: TypeAlias = Callable[..., list[Tensor]]


def rnn(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    *,
    h0: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, Tensor]:
    validation.check_recurrent(x, lengths, weights, 1, h0=h0)
    outputs, h = _scan(_rnn_cell, x, lengths, weights, [h0], reverse)
    return outputs, h


def gru(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    *,
    h0: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, Tensor]:
    validation.check_recurrent(x, lengths, weights, 3, h0=h0)
    outputs, h = _scan(_gru_cell, x, lengths, weights, [h0], reverse)
    return outputs, h


def lstm(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    *,
    h0: Tensor | None = None,
    c0: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    validation.check_recurrent(x, lengths, weights, 4, h0=h0, c0=c0)
    outputs, h, c = _scan(_lstm_cell, x, lengths, weights, [h0, c0], reverse)
    return outputs, h, c


def _rnn_cell(from_x: Tensor, from_h: Tensor, h: Tensor) -> list[Tensor]:
    return [(from_x + from_h).tanh()]


def _gru_cell(from_x: Tensor, from_h: Tensor, h: Tensor) -> list[Tensor]:
    x_reset, x_update, x_candidate = from_x.chunk(3, 1)
    h_reset, h_update, h_candidate = from_h.chunk(3, 1)
    reset, update = (x_reset + h_reset).sigmoid(), (x_update + h_update).sigmoid()
    return [(x_candidate + reset * h_candidate).tanh().lerp(h, update)]


def _lstm_cell(from_x: Tensor, from_h: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
    admit, forget, candidate, emit = (from_x + from_h).chunk(4, 1)
    c = forget.sigmoid() * c + admit.sigmoid() * candidate.tanh()
    return [emit.sigmoid() * c.tanh(), c]


def _scan(
    cell: Cell,
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    initial: list[Tensor | None],
    reverse: bool,
) -> list[Tensor]:
    """The outputs, then the final states. Padding is never read, and so gets no gradient.

    With the longest rows first, those still running at any step are a leading slice.
    """
    batch, time, _ = x.shape
    width = weights.w_hh.shape[1]
    lengths = lengths.to(x.device)
    order = lengths.argsort(descending=True, stable=True)
    steps, ranks = real_positions(lengths[order], x).T.nonzero(as_tuple=True)
    rows = order[ranks]
    positions = lengths[rows] - 1 - steps if reverse else steps
    running = steps.bincount()

    from_x = project(x[rows, positions], weights.w_ih, weights.b_ih)
    w_hh, b_hh = widen(weights.w_hh).T, widen(weights.b_hh)
    states = [
        from_x.new_zeros(batch, width) if state is None else widen(state[order])
        for state in initial
    ]
    history = []
    for share in from_x.split_with_sizes(running.tolist()):
        if len(share) < len(states[0]):
            states = [state[: len(share)] for state in states]
        states = cell(share, torch.addmm(b_hh, states[0], w_hh), *states)
        history.append(states)

    packed = [narrow(torch.cat(parts), x) for parts in zip(*history, strict=True)]
    outputs = packed[0].new_zeros(batch, time, width).index_put((rows, positions), packed[0])
    step_starts = running.cumsum(0) - running
    last_read = step_starts[lengths - 1] + order.argsort()
    return [outputs, *(state[last_read] for state in packed)]
