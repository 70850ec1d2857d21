"""Beam search. The decoder holds one row for each live hypothesis, source after source."""

from __future__ import annotations

from heapq import nlargest
from math import inf
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, NamedTuple

from seqlaws_impls import validation

from .lists import Vector
from .softmaxes import vector_log_softmax

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


class _Prefix(NamedTuple):
    total: float
    tokens: list[int]
    parent_row: int


def beam_search(
    decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
) -> list[list[Hypothesis]]:
    validation.check_beam_search(beam_width, max_length, length_penalty)
    penalty = float(length_penalty)
    finished: list[list[Hypothesis]] = [[] for _ in range(decoder.batch_size)]
    beams = [[_Prefix(0.0, [], source)] for source in range(decoder.batch_size)]
    state, fed = decoder.start(), [decoder.bos] * decoder.batch_size

    for length in range(1, max_length + 1):
        logits, state = decoder.step(state, fed)
        rows = enumerate(logits)
        # A total is never positive and only falls, so it does best with the largest divisor left.
        largest_divisor = max(min(length + 1, max_length) ** penalty, max_length**penalty)
        for beam, done in zip(beams, finished, strict=True):
            ranked = [new for old in beam for new in _extensions(old, *next(rows), beam_width)]
            ranked.sort(key=attrgetter("total"), reverse=True)
            beam.clear()
            for rank, prefix in enumerate(ranked):
                if prefix.tokens[-1] != decoder.eos and length < max_length:
                    beam.append(prefix)
                elif rank < beam_width:
                    done.append((prefix.tokens, prefix.total / length**penalty))
            done.sort(key=itemgetter(1), reverse=True)
            del beam[beam_width:], done[beam_width:]
            if beam and len(done) == beam_width and beam[0].total / largest_divisor <= done[-1][1]:
                beam.clear()

        live = [prefix for beam in beams for prefix in beam]
        if not live:
            break
        fed = [prefix.tokens[-1] for prefix in live]
        state = decoder.select(state, [prefix.parent_row for prefix in live])
    return finished


def _extensions(prefix: _Prefix, row: int, logits: Vector, width: int) -> list[_Prefix]:
    """The possible extensions that can matter: `width` that do not end, and perhaps EOS."""
    log_probs = vector_log_softmax(logits)
    return [
        _Prefix(prefix.total + log_probs[token], [*prefix.tokens, token], row)
        for token in nlargest(width + 1, range(len(logits)), key=logits.__getitem__)
        if log_probs[token] != -inf
    ]
