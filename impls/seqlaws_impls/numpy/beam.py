"""Beam search over all sources at once. The decoder holds one row for each live hypothesis."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, widen
from .decoding import first_tokens
from .softmaxes import log_probs_of

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis

_DEPTH = 16  # tokens in a column, when a large vocabulary is searched by columns


def beam_search(
    decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
) -> list[list[Hypothesis]]:
    validation.check_beam_search(beam_width, max_length, length_penalty)
    batch, penalty = decoder.batch_size, float(length_penalty)
    finished: list[list[Hypothesis]] = [[] for _ in range(batch)]
    score_to_beat = np.full(batch, -np.inf)
    live = np.ones((batch, 1), bool)  # The decoder's rows are the True entries, in order.
    totals = np.zeros(batch)
    paths = np.empty((batch, 0), np.int64)
    state, fed = decoder.start(), first_tokens(decoder)

    for length in range(1, max_length + 1):
        logits, state = decoder.step(state, fed)
        scores, parents, tokens = _best_extensions(widen(logits), totals, live, beam_width)
        possible = scores != -np.inf
        ends = (tokens == decoder.eos) | (length == max_length)

        for source, rank in np.argwhere((possible & ends)[:, :beam_width]).tolist():
            path = [*paths[parents[source, rank]].tolist(), int(tokens[source, rank])]
            finished[source].append((path, float(scores[source, rank]) / length**penalty))
        for source in np.flatnonzero((possible & ends).any(1)).tolist():
            finished[source].sort(key=lambda hypothesis: -hypothesis[1])
            del finished[source][beam_width:]
            if len(finished[source]) == beam_width:
                score_to_beat[source] = finished[source][-1][1]
        if length == max_length:
            break

        live = possible & ~ends
        live &= live.cumsum(1) <= beam_width
        # A total is never positive and only falls, so it does best with the largest divisor left.
        largest_divisor = max((length + 1) ** penalty, max_length**penalty)
        best_possible = np.where(live, scores, -np.inf).max(1) / largest_divisor
        live[best_possible <= score_to_beat] = False
        if not live.any():
            break
        rows, fed, totals = parents[live], tokens[live], scores[live]
        paths = np.column_stack([paths[rows], fed])
        state = decoder.select(state, rows)
    return finished


def _best_extensions(
    logits: Array, totals: Array, live: Array, width: int
) -> tuple[Array, Array, Array]:
    """Each source's best extensions in order: their totals, parent rows and tokens, all [B,K].

    A row has one EOS, so `width` that do not end are among its best `width + 1` tokens, and among
    its source's best `2 * width`. A total of -inf marks a place with no extension.
    """
    rows, vocab_size = logits.shape
    each = min(width + 1, vocab_size)
    tokens = _top_tokens(logits, each)

    counts = live.sum(1)
    first_rows = counts.cumsum() - counts
    occupied = np.arange(counts.max()) < counts[:, None]
    grid = np.full((*occupied.shape, each), -np.inf)
    grid[occupied] = totals[:, None] + log_probs_of(logits, tokens)
    candidates = grid.reshape(len(live), -1)

    best = np.argsort(-candidates, kind="stable")[:, : 2 * width]
    parents = np.minimum(first_rows[:, None] + best // each, rows - 1)  # Empty places overshoot.
    return np.take_along_axis(candidates, best, 1), parents, tokens[parents, best % each]


def _top_tokens(logits: Array, count: int) -> Array:
    """[N,count]: the likeliest, in no order. They lie in the columns with the largest maxima."""
    rows, vocab_size = logits.shape
    columns = vocab_size // _DEPTH
    if columns < 4 * count or logits.size < 2**15:
        return np.argpartition(logits, -count)[:, -count:]
    peaks = logits[:, : columns * _DEPTH].reshape(rows, _DEPTH, columns).max(1)
    best = np.argpartition(peaks, -count)[:, -count:, None] + columns * np.arange(_DEPTH)
    leftover = np.tile(np.arange(columns * _DEPTH, vocab_size), (rows, 1))
    tokens, row = np.hstack([best.reshape(rows, -1), leftover]), np.arange(rows)[:, None]
    top: Array = tokens[row, np.argpartition(logits[row, tokens], -count)[:, -count:]]
    return top
