"""Padded rows as a recurrent layer reads them: step by step, the longest rows first.

Those that are still running at any step are then a leading slice. A slot is one row at one step.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .tensors import real_positions

# A fused kernel's call costs about as much as this many slots.
_SLOTS_PER_CALL = 60


def running_rows(lengths: Tensor) -> list[int]:
    """How many rows are running at each step."""
    return (len(lengths) - lengths.bincount().cumsum(0)[:-1]).tolist()


def rounded_up(running: list[int]) -> list[int]:
    """Rows that have ended are carried along idle, until dropping them is worth a new call."""
    carried: list[int] = []
    rows = running[0]
    for step, needed in enumerate(running):
        if needed <= 0.7 * rows and (rows - needed) * (len(running) - step) > _SLOTS_PER_CALL:
            rows = needed
        carried.append(rows)
    return carried


class Packing:
    """`running` gives the slots of each step. An idle one reads its row's first position again."""

    def __init__(self, x: Tensor, lengths: Tensor, running: list[int], reverse: bool) -> None:
        lengths, time = lengths.to(x.device, torch.int64), x.shape[1]
        self.order = lengths.argsort(descending=True, stable=True)
        self.ranks = self.order.argsort()
        counts = lengths.new_tensor(running)
        starts, steps = counts.cumsum(0) - counts, torch.repeat_interleave(counts)
        rows = self.order[torch.arange(len(steps), device=x.device) - starts[steps]]
        left = lengths[rows] - 1 - steps
        self.is_idle = left < 0
        positions = (left if reverse else steps).masked_fill(self.is_idle, 0)
        self.inputs = x.flatten(0, 1).index_select(0, rows * time + positions)

        self.last_slots = starts[lengths - 1] + self.ranks
        forward = torch.arange(time, device=x.device)
        read_at = (lengths[:, None] - 1 - forward if reverse else forward).clamp(0, len(starts) - 1)
        slots = starts[read_at] + self.ranks[:, None]
        self._slots = slots.where(real_positions(lengths, x), len(steps))  # past the end lie zeros

    def outputs_and_last(self, pieces: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """From each slot's h, in any pieces: the outputs [B,T,H], and the last that was read."""
        packed = torch.cat([*pieces, pieces[0].new_zeros(1, pieces[0].shape[1])])
        outputs = packed.index_select(0, self._slots.flatten()).unflatten(0, self._slots.shape)
        return outputs, packed.index_select(0, self.last_slots)
