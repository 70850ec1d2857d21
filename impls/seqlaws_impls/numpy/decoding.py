"""Decoding that follows one path for each source: unrolling, greedy search and sampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, widen
from .sampling import sampling_weights
from .softmaxes import log_probs_of

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


def unroll(decoder: Decoder, targets: Array, *, teacher: Array | None = None) -> Array:
    validation.check_unroll(decoder, targets, teacher)
    state, tokens = decoder.start(), first_tokens(decoder)
    steps = []
    for step in range(targets.shape[1]):
        logits, state = decoder.step(state, tokens)
        steps.append(logits.copy())  # The decoder may write its next logits over these.
        tokens = targets[:, step].copy()
        if teacher is not None:
            tokens = np.where(teacher[:, step], tokens, widen(logits).argmax(-1))
    return np.stack(steps, axis=1)


def greedy_search(decoder: Decoder, *, max_length: int) -> list[Hypothesis]:
    validation.check_greedy_search(max_length)
    return _follow(decoder, max_length, lambda logits, _: logits.argmax(-1))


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
    generator = np.random.default_rng(seed)

    def draw(logits: Array, sources: Array) -> Array:
        # Finished rows draw too, so that a row's luck does not depend on when the others end.
        luck = generator.random(decoder.batch_size)[sources, None]
        mass = sampling_weights(logits, temperature, top_k, top_p).cumsum(-1)
        tokens: Array = (mass > luck * mass[:, -1:]).argmax(-1)
        return tokens

    return _follow(decoder, max_length, draw)


def first_tokens(decoder: Decoder) -> Array:
    return np.full(decoder.batch_size, decoder.bos, np.int64)


def _follow(
    decoder: Decoder, max_length: int, choose: Callable[[Array, Array], Array]
) -> list[Hypothesis]:
    """Extends each row by `choose(logits, sources)`, and drops it from the batch once it ends."""
    paths: list[list[int]] = [[] for _ in range(decoder.batch_size)]
    scores = np.zeros(decoder.batch_size)
    sources = np.arange(decoder.batch_size)
    state, tokens = decoder.start(), first_tokens(decoder)
    for length in range(1, max_length + 1):
        logits, state = decoder.step(state, tokens)
        logits = widen(logits)
        tokens = choose(logits, sources)
        scores[sources] += log_probs_of(logits, tokens[:, None])[:, 0]
        for source, token in zip(sources.tolist(), tokens.tolist(), strict=True):
            paths[source].append(token)
        live = np.flatnonzero(tokens != decoder.eos)
        if length == max_length or not live.size:
            break
        if live.size < sources.size:
            sources, tokens = sources[live], tokens[live]
            state = decoder.select(state, live)
    return list(zip(paths, scores.tolist(), strict=True))
