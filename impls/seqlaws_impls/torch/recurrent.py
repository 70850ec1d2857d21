"""Recurrent layers: three cells, the scan that drives them, and the LSTM's fused kernel."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import Tensor

from seqlaws_impls import validation

from .packing import Packing, rounded_up, running_rows
from .tensors import is_moderate, narrow, project, suits_onednn, widen

if TYPE_CHECKING:
    from seqlaws.protocol import RecurrentWeights

# (the input's share of the gates, h's share, *states) -> the next states, h first.
Cell: TypeAlias = Callable[..., list[Tensor]]

_SATURATING = 1e30  # outweighs any pre-activation that moderate numbers can give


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
    arguments = x, lengths, weights, [h0, c0], reverse
    fused = _fused_lstm(*arguments) if x.shape[1] > 2 and suits_onednn(x) else None
    outputs, h, c = fused or _scan(_lstm_cell, *arguments)
    return outputs, h, c


def _rnn_cell(from_x: Tensor, from_h: Tensor, h: Tensor) -> list[Tensor]:
    return [(from_x + from_h).tanh_()]


def _gru_cell(from_x: Tensor, from_h: Tensor, h: Tensor) -> list[Tensor]:
    sizes = 2 * h.shape[1], h.shape[1]
    x_gates, x_candidate = from_x.split_with_sizes(sizes, 1)
    h_gates, h_candidate = from_h.split_with_sizes(sizes, 1)
    reset, update = (x_gates + h_gates).sigmoid_().chunk(2, 1)
    # tanh by way of the sigmoid, whose CPU kernel can be several times faster.
    candidate = x_candidate.addcmul(reset, h_candidate)
    half = (candidate + candidate).sigmoid_()
    return [(half + half).sub_(1).lerp(h, update)]


def _lstm_cell(from_x: Tensor, from_h: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
    gates = from_x + from_h
    admit, forget, _, emit = gates.sigmoid().chunk(4, 1)
    c = (forget * c).addcmul_(admit, gates.chunk(4, 1)[2].tanh())
    return [emit * c.tanh(), c]


def _starting(initial: list[Tensor | None], x: Tensor, weights: RecurrentWeights) -> list[Tensor]:
    zeros = widen(x.new_zeros(len(x), weights.w_hh.shape[1]))
    return [zeros if state is None else widen(state) for state in initial]


def _scan(
    cell: Cell,
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    initial: list[Tensor | None],
    reverse: bool,
) -> list[Tensor]:
    """The outputs, then the final states. Padding is never read, and so gets no gradient."""
    w_hh, b_hh, states = widen(weights.w_hh).T, widen(weights.b_hh), _starting(initial, x, weights)
    if x.shape[1] == 1:  # a decoder's step, which needs no packing
        from_x = project(x[:, 0], weights.w_ih, weights.b_ih)
        states = cell(from_x, torch.addmm(b_hh, states[0], w_hh), *states)
        return [narrow(part, x) for part in (states[0][:, None].clone(), *states)]

    running = running_rows(lengths)
    packing = Packing(x, lengths, running, reverse)
    states, history = [state[packing.order] for state in states], []
    for share in project(packing.inputs, weights.w_ih, weights.b_ih).split_with_sizes(running):
        if share.shape[0] < states[0].shape[0]:
            states = [state[: share.shape[0]] for state in states]
        states = cell(share, torch.addmm(b_hh, states[0], w_hh), *states)
        history.append(states)
    steps_of_h, *others = zip(*history, strict=True)
    finals = [torch.cat(steps)[packing.last_slots] for steps in others]
    return [narrow(part, x) for part in (*packing.outputs_and_last(steps_of_h), *finals)]


def _fused_lstm(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    initial: list[Tensor | None],
    reverse: bool,
) -> list[Tensor] | None:
    """As `_scan`, in a few dense stretches of time. None if the kernel might swallow a NaN.

    The kernel knows no lengths. So one more input channel tells a row that it has ended, by
    shutting its input gate and opening its forget gate: the cell then stays as it was.
    """
    running = rounded_up(running_rows(lengths))
    packing = Packing(x, lengths, running, reverse)
    inputs, (h, c) = widen(packing.inputs), _starting(initial, x, weights)
    w_ih, *others = (widen(weight).contiguous() for weight in weights)
    if not is_moderate(inputs, h, c, w_ih, *others):
        return None
    if packing.is_idle.any():
        holding = w_ih.new_tensor([-_SATURATING, _SATURATING, 0, 0]).repeat_interleave(h.shape[1])
        w_ih = torch.cat([w_ih, holding[:, None]], 1)
        inputs = torch.cat([inputs, packing.is_idle[:, None].to(inputs.dtype)], 1)

    shapes = [(len(list(steps)), rows) for rows, steps in groupby(running)]
    stretches = inputs.split_with_sizes([steps * rows for steps, rows in shapes])
    h, c, outputs, ended = h[None, packing.order], c[None, packing.order], [], []
    for (steps, rows), stretch in zip(shapes, stretches, strict=True):
        ended.append(c[0, rows:])
        states = h[:, :rows].contiguous(), c[:, :rows].contiguous()
        # With biases, one layer, no dropout, not in training mode, one direction, time first.
        output, h, c = torch.lstm(
            stretch.view(steps, rows, -1), states, [w_ih, *others], True, 1, 0.0, *[False] * 3
        )
        outputs.append(output.flatten(0, 1))
    final_c = torch.cat([c[0], *reversed(ended)])[packing.ranks]
    return [narrow(part, x) for part in (*packing.outputs_and_last(outputs), final_c)]
