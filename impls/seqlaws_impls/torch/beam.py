"""Beam search over all sources at once. The decoder holds one row for each live hypothesis.

Work that grows with the vocabulary stays on the device. Only each source's best few extensions
come to the host, where sorting them into live and finished costs less than launching kernels.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import Tensor

from seqlaws_impls import validation

from .decoding import first_tokens
from .softmaxes import run_length, run_peaks
from .tensors import widen, widest

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


_Extension: TypeAlias = tuple[float, int, int]  # the total, the parent's row and the token


@dataclass
class _Beam:
    """The search of one source."""

    width: int
    max_length: int
    penalty: float
    eos: int
    live: list[_Extension]
    finished: list[Hypothesis] = field(default_factory=list)

    def advance(self, ranked: Iterable[_Extension], paths: list[list[int]]) -> None:
        """Takes a step's extensions, best first, given the tokens so far of each decoder row."""
        length = len(paths[0]) + 1
        self.live = []
        for rank, extension in enumerate(ranked):
            total, row, token = extension
            if total == -inf or len(self.live) == self.width:
                break
            if token != self.eos and length < self.max_length:
                self.live.append(extension)
            elif rank < self.width:
                self.finished.append(([*paths[row], token], total / length**self.penalty))
        self.finished.sort(key=lambda hypothesis: -hypothesis[1])
        del self.finished[self.width :]
        if self.live and self._is_settled(length):
            self.live = []

    def _is_settled(self, length: int) -> bool:
        """A total is never positive and only falls, so it does best with the largest divisor."""
        if len(self.finished) < self.width:
            return False
        largest_divisor: float = max((length + 1) ** self.penalty, self.max_length**self.penalty)
        return self.live[0][0] / largest_divisor <= self.finished[-1][1]


@torch.no_grad()
def beam_search(
    decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
) -> list[list[Hypothesis]]:
    validation.check_beam_search(beam_width, max_length, length_penalty)
    starts = [(0.0, source, decoder.bos) for source in range(decoder.batch_size)]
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


def _best_extensions(logits: Tensor, beams: list[_Beam], width: int) -> list[Iterable[_Extension]]:
    """Each beam's best possible extensions, in order.

    A row has one EOS, so `width` that do not end are among its beam's best `2 * width`. Those lie
    in the runs of neighbouring tokens with the best maxima. A total of -inf marks an empty place.
    """
    log_probs, (_, vocab_size) = widen(logits).log_softmax(-1), logits.shape
    run = run_length(logits)
    peaks = widest(run_peaks(log_probs, run))
    so_far = peaks.new_tensor([entry[0] for beam in beams for entry in beam.live])
    scores, rows = peaks + so_far[:, None], torch.arange(len(logits), device=logits.device)

    sizes, runs = [len(beam.live) for beam in beams], peaks.shape[1]
    if min(sizes) < max(sizes):  # Empty places repeat a row, as impossible.
        counts = rows.new_tensor(sizes)[:, None]
        places = torch.arange(max(sizes), device=logits.device)
        rows = (counts.cumsum(0) - counts + places.minimum(counts - 1)).flatten()
        scores = scores[rows].masked_fill_((places >= counts).view(-1, 1), -inf)
    totals, best = _largest(scores.reshape(len(beams), -1), 2 * width)
    parents, tokens = rows.view(len(beams), -1).gather(1, best // runs), best % runs

    if run > 1:
        tokens = torch.arange(run, device=logits.device).add(tokens[..., None], alpha=run)
        inside = tokens.clamp(max=vocab_size - 1)
        values = log_probs.take(inside.add(parents[..., None], alpha=vocab_size))
        values.masked_fill_(tokens != inside, -inf)
        before = so_far.take(parents).masked_fill_(totals.isneginf(), -inf)
        totals, best = _largest((before[..., None] + values).flatten(1), 2 * width)
        parents, tokens = parents.gather(1, best // run), tokens.flatten(1).gather(1, best)
    columns = totals.tolist(), parents.tolist(), tokens.tolist()
    return [zip(*ranked, strict=True) for ranked in zip(*columns, strict=True)]


def _largest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    return scores.topk(min(count, scores.shape[1]))
