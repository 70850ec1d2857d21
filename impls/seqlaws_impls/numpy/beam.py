"""Beam search over all sources at once. The decoder holds one row for each live hypothesis."""

from __future__ import annotations

from math import isqrt
from typing import TYPE_CHECKING

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, quiet, widen
from .decoding import first_tokens
from .softmaxes import log_totals

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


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

        ended = (possible & ends)[:, :beam_width].nonzero()
        columns = ended[0], paths[parents[ended]], tokens[ended], scores[ended] / length**penalty
        for source, path, token, score in zip(*map(np.ndarray.tolist, columns), strict=True):
            finished[source].append(([*path, token], score))
        for source in set(ended[0].tolist()):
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
        paths = np.concatenate([paths[rows], fed[:, None]], 1)
        state = decoder.select(state, rows)
    return finished


@quiet
def _best_extensions(
    logits: Array, totals: Array, live: Array, width: int
) -> tuple[Array, Array, Array]:
    """Each source's best extensions in order: their totals, parent rows and tokens, all [B,K].

    A row has one EOS, so `width` that do not end are among its source's best `2 * width`. Those lie
    in the runs of neighbouring tokens with the best maxima. A total of -inf marks an empty place.
    """
    (rows, vocab_size), sources = logits.shape, np.arange(len(live))[:, None]
    run = 1 if logits.size < 2**14 else 1 << isqrt(vocab_size).bit_length()
    peaks = logits if run == 1 else np.maximum.reduceat(logits, np.arange(0, vocab_size, run), 1)
    top = peaks.max(1, keepdims=True)
    total_at_top = totals[:, None] - log_totals(logits, top)

    counts, scores = live.sum(1, keepdims=True), total_at_top + (peaks - top)
    if rows < len(live) * counts.max():
        occupied, filled = np.arange(counts.max()) < counts, scores
        scores = np.full((*occupied.shape, peaks.shape[1]), -np.inf)
        scores[occupied] = filled
    scores, best = _largest(scores.reshape(len(live), -1), 2 * width)
    places, tokens = np.divmod(best, peaks.shape[1])
    parents = np.minimum(counts.cumsum(0) - counts + places, rows - 1)  # Empty places overshoot.
    if run == 1:
        return scores, parents, tokens

    tokens = run * tokens[..., None] + np.arange(run)
    values = logits.take(vocab_size * parents[..., None] + tokens, mode="clip")
    values[(tokens >= vocab_size) | (places >= counts)[..., None]] = -np.inf
    scores = total_at_top[parents] + (values - top[parents])
    scores, best = _largest(scores.reshape(len(live), -1), 2 * width)
    return scores, parents[sources, best // run], tokens.reshape(len(live), -1)[sources, best]


def _largest(values: Array, count: int) -> tuple[Array, Array]:
    """Each row's largest in order, and their indices."""
    count, rows = min(count, values.shape[1]), np.arange(len(values))[:, None]
    best = values.argpartition(-count)[:, -count:]
    best = best[rows, (-values[rows, best]).argsort()]
    return values[rows, best], best
