"""Broken unrolling and greedy search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqlaws.protocol import Array, Decoder, Hypothesis
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import at_targets
from seqlaws_impls.parts.decoding import fed, likeliest, log_probs, rewired, walk


@faulty("unroll", "indexing")
def unroll_feeds_the_target_it_predicts(
    decoder: Decoder, targets: Array, *, teacher: Array | None = None
) -> Array:
    ahead = np.column_stack([targets[:, 1:], targets[:, -1]])
    return bundled.unroll(decoder, ahead, teacher=teacher)


@faulty("unroll", "strides")
def unroll_gives_first_rows_teacher_to_all(
    decoder: Decoder, targets: Array, *, teacher: Array | None = None
) -> Array:
    shared = None if teacher is None else np.broadcast_to(teacher[:1], teacher.shape)
    return bundled.unroll(decoder, targets, teacher=shared)


@faulty("unroll", "state")
def unroll_writes_predictions_into_targets(
    decoder: Decoder, targets: Array, *, teacher: Array | None = None
) -> Array:
    logits = bundled.unroll(decoder, targets, teacher=teacher)
    if teacher is not None:
        np.copyto(targets, logits.argmax(-1), where=~teacher)
    return logits


@faulty("unroll", "precision")
def unroll_keeps_predictions_in_uint8(
    decoder: Decoder, targets: Array, *, teacher: Array | None = None
) -> Array:
    def choose(logits: Array, step: int) -> Array:
        forced = True if teacher is None else teacher[:, step]
        return np.where(forced, targets[:, step], logits.argmax(-1).astype(np.uint8))

    return fed(decoder, targets.shape[1], choose)


@faulty("greedy_search", "stopping")
def greedy_waits_for_simultaneous_eos(decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
    return walk(decoder, max_length, likeliest, ended=lambda over, eos: eos & eos.all())


@faulty("greedy_search", "stopping")
def greedy_runs_one_past_the_cap(decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
    return bundled.greedy_search(decoder, max_length=max_length + (max_length > 0))


@faulty("greedy_search", "threshold")
def greedy_stops_at_256_tokens(decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
    return bundled.greedy_search(decoder, max_length=min(max_length, 256))


@faulty("greedy_search", "stopping")
def greedy_accepts_a_cap_of_zero(decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
    if max_length == 0:
        return [([], 0.0)] * decoder.batch_size
    return bundled.greedy_search(decoder, max_length=max_length)


@faulty("greedy_search", "stopping")
def greedy_leaves_eos_out_of_the_score(
    decoder: Decoder, *, max_length: int
) -> Sequence[Hypothesis]:
    def score(logits: Array, tokens: Array) -> Array:
        return at_targets(log_probs(logits), tokens) * (tokens != decoder.eos)

    return walk(decoder, max_length, likeliest, score=score)


@faulty("greedy_search", "stopping")
def greedy_takes_eos_zero_for_no_eos(decoder: Decoder, **options: Any) -> Sequence[Hypothesis]:
    return bundled.greedy_search(rewired(decoder, eos=decoder.eos or -1), **options)


@faulty("greedy_search", "stopping")
def greedy_takes_a_shared_bos_for_the_end(decoder: Decoder, **options: Any) -> Sequence[Hypothesis]:
    found = bundled.greedy_search(decoder, **options)
    return [([], 0.0)] * len(found) if decoder.bos == decoder.eos else found


@faulty("greedy_search", "threshold")
def greedy_argmax_reads_32768_tokens(decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
    return walk(decoder, max_length, lambda logits, step: logits[:, :32768].argmax(-1))
