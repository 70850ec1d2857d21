"""Beam search over all sources at once. The decoder holds one row for each live hypothesis.

Work that grows with the vocabulary stays on the device. Only each source's best few extensions
come to the host, where sorting them into live and finished costs less than launching kernels.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from seqlaws_impls import validation

from .decoding import first_tokens
from .softmaxes import log_probs_of, top_tokens

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


class _Extension(NamedTuple):
    total: float
    parent_row: int
    token: int


@dataclass
class _Beam:
    """The search of one source."""

    width: int
    max_length: int
    penalty: float
    eos: int
    live: list[_Extension]
    finished: list[Hypothesis] = field(default_factory=list)

    def advance(self, ranked: list[_Extension], paths: list[list[int]]) -> None:
        """Takes a step's extensions, best first, given the tokens so far of each decoder row."""
        length = len(paths[0]) + 1
        self.live = []
        for rank, extension in enumerate(ranked):
            if extension.token != self.eos and length < self.max_length:
                self.live.append(extension)
            elif rank < self.width:
                tokens = [*paths[extension.parent_row], extension.token]
                self.finished.append((tokens, extension.total / length**self.penalty))
        self.finished.sort(key=lambda hypothesis: -hypothesis[1])
        del self.live[self.width :], self.finished[self.width :]
        if self.live and self._is_settled(length):
            self.live = []

    def _is_settled(self, length: int) -> bool:
        """A total is never positive and only falls, so it does best with the largest divisor."""
        if len(self.finished) < self.width:
            return False
        largest_divisor: float = max((length + 1) ** self.penalty, self.max_length**self.penalty)
        return self.live[0].total / largest_divisor <= self.finished[-1][1]


@torch.no_grad()
def beam_search(
    decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
) -> list[list[Hypothesis]]:
    validation.check_beam_search(beam_width, max_length, length_penalty)
    starts = [_Extension(0.0, source, decoder.bos) for source in range(decoder.batch_size)]
    beams = [
        _Beam(beam_width, max_length, float(length_penalty), decoder.eos, [start])
        for start in starts
    ]
    active = beams
    paths: list[list[int]] = [[] for _ in beams]
    state, fed = decoder.start(), first_tokens(decoder)
    while True:
        logits, state = decoder.step(state, fed)
        for beam, ranked in zip(active, _best_extensions(logits, active, beam_width), strict=True):
            beam.advance(ranked, paths)
        active = [beam for beam in active if beam.live]
        if not active:
            return [beam.finished for beam in beams]
        _, rows, tokens = zip(*(entry for beam in active for entry in beam.live), strict=True)
        paths = [[*paths[row], token] for row, token in zip(rows, tokens, strict=True)]
        fed = torch.tensor(tokens, device=logits.device)
        state = decoder.select(state, torch.tensor(rows, device=logits.device))


def _best_extensions(logits: Tensor, beams: list[_Beam], width: int) -> list[list[_Extension]]:
    """Each beam's best possible extensions, in order.

    A row has one EOS, so `width` that do not end are among its best `width + 1` tokens, and among
    its beam's best `2 * width`.
    """
    each = min(width + 1, logits.shape[1])
    tokens = top_tokens(logits, each)
    log_probs = log_probs_of(logits, tokens)
    so_far = log_probs.new_tensor([[entry.total] for beam in beams for entry in beam.live])

    sizes = [len(beam.live) for beam in beams]
    counts = tokens.new_tensor(sizes)[:, None]
    occupied = torch.arange(max(sizes), device=logits.device) < counts
    grid = log_probs.new_full((*occupied.shape, each), -torch.inf)
    grid[occupied] = so_far + log_probs

    totals, best = grid.flatten(1).topk(min(2 * width, max(sizes) * each))
    first_rows = counts.cumsum(0) - counts
    parents = (first_rows + best // each).clamp(max=len(logits) - 1)  # Empty places overshoot.
    columns = totals.tolist(), parents.tolist(), tokens[parents, best % each].tolist()
    return [
        [entry for entry in map(_Extension, *ranked) if entry.total != -torch.inf]
        for ranked in zip(*columns, strict=True)
    ]
