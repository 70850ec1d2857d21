"""Decoding that follows one path for each source: unrolling, greedy search and sampling."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from random import Random
from typing import TYPE_CHECKING

from seqlaws_impls import validation

from .lists import Matrix, Vector, argmax
from .sampling import sampling_weights
from .softmaxes import vector_log_softmax

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


def unroll(
    decoder: Decoder, targets: list[list[int]], *, teacher: list[list[bool]] | None = None
) -> list[Matrix]:
    validation.check_unroll(decoder, targets, teacher)
    results: list[Matrix] = [[] for _ in targets]
    state, tokens = decoder.start(), [decoder.bos] * decoder.batch_size
    for step in range(len(targets[0])):
        logits, state = decoder.step(state, tokens)
        tokens = []
        for row, vector in enumerate(logits):
            results[row].append(list(vector))  # The decoder may write its next logits over these.
            forced = teacher is None or teacher[row][step]
            tokens.append(targets[row][step] if forced else argmax(vector))
    return results


def greedy_search(decoder: Decoder, *, max_length: int) -> list[Hypothesis]:
    validation.check_greedy_search(max_length)
    return _follow(decoder, max_length, lambda logits, _: argmax(logits))


def sample_search(
    decoder: Decoder,
    *,
    max_length: int,
    seed: int,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> list[Hypothesis]:
    validation.check_sample_search(max_length, seed, temperature, top_k, top_p)
    # A stream for each source, so that a row's luck does not depend on when the others end.
    # Text is hashed into a seed, whereas some different integers give the very same stream.
    streams = [Random(f"{seed} {source}") for source in range(decoder.batch_size)]

    def draw(logits: Vector, source: int) -> int:
        mass = list(accumulate(sampling_weights(logits, temperature, top_k, top_p)))
        # The upper bound matters only for NaN, which would otherwise run off the end.
        return bisect_right(mass, streams[source].random() * mass[-1], hi=len(mass) - 1)

    return _follow(decoder, max_length, draw)


def _follow(
    decoder: Decoder, max_length: int, choose: Callable[[Vector, int], int]
) -> list[Hypothesis]:
    """Extends each row by `choose(logits, source)`, and drops it from the batch once it ends."""
    sources = list(range(decoder.batch_size))
    paths: list[list[int]] = [[] for _ in sources]
    scores = [0.0 for _ in sources]
    state, tokens = decoder.start(), [decoder.bos for _ in sources]
    for length in range(1, max_length + 1):
        logits, state = decoder.step(state, tokens)
        for source, vector in zip(sources, logits, strict=True):
            token = choose(vector, source)
            paths[source].append(token)
            scores[source] += vector_log_softmax(vector)[token]
        live = [row for row, source in enumerate(sources) if paths[source][-1] != decoder.eos]
        if length == max_length or not live:
            break
        if len(live) < len(sources):
            sources = [sources[row] for row in live]
            state = decoder.select(state, live)
        tokens = [paths[source][-1] for source in sources]
    return list(zip(paths, scores, strict=True))
