"""Broken beam searches."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from seqlaws.protocol import Array, Decoder, Hypothesis
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.beam import search_each_source
from seqlaws_impls.parts.decoding import rewired

Beams: TypeAlias = Sequence[Sequence[Hypothesis]]


@faulty("beam_search", "state")
def beam_does_not_reorder_the_state(decoder: Decoder, **options: Any) -> Beams:
    def select(state: Any, rows: Array) -> Any:
        return decoder.select(state, np.sort(rows))

    return search_each_source(rewired(decoder, select=select), {}, **options)


@faulty("beam_search", "precision")
def beam_keeps_parent_rows_in_uint8(decoder: Decoder, **options: Any) -> Beams:
    def select(state: Any, rows: Array) -> Any:
        return decoder.select(state, np.asarray(rows) % 256)

    return bundled.beam_search(rewired(decoder, select=select), **options)


@faulty("beam_search", "precision")
def beam_back_pointers_wrap_at_256(decoder: Decoder, **options: Any) -> Beams:
    def select(state: Any, rows: Array) -> Any:
        return decoder.select(state, rows % 256 if len(rows) > 1 else rows)

    return search_each_source(rewired(decoder, select=select), {}, **options)


@faulty("beam_search", "stopping")
def beam_stops_once_enough_have_finished(decoder: Decoder, **options: Any) -> Beams:
    return search_each_source(decoder, {"stop_rule": "enough_finished"}, **options)


@faulty("beam_search", "stopping")
def beam_stop_bound_ignores_later_lengths(decoder: Decoder, **options: Any) -> Beams:
    return search_each_source(decoder, {"stop_rule": "none_better_now"}, **options)


@faulty("beam_search", "stopping")
def beam_lets_endings_use_up_live_slots(decoder: Decoder, **options: Any) -> Beams:
    return search_each_source(decoder, {"beam_refill": "none"}, **options)


@faulty("beam_search", "stopping")
def beam_keeps_extending_after_eos(decoder: Decoder, **options: Any) -> Beams:
    return search_each_source(rewired(decoder, eos=-1), {}, **options)


@faulty("beam_search", "formula", conventions={"length_penalty_formula": "gnmt"})
def beam_uses_power_penalty_despite_declaration(decoder: Decoder, **options: Any) -> Beams:
    return bundled.beam_search(decoder, **options)


@faulty("beam_search", "indexing")
def beam_orders_results_by_unpenalised_score(decoder: Decoder, **options: Any) -> Beams:
    def cost(pair: Hypothesis) -> Any:
        return -pair[1] * len(pair[0]) ** options["length_penalty"]

    return [sorted(beam, key=cost) for beam in bundled.beam_search(decoder, **options)]


@faulty("beam_search", "indexing")
def beam_fills_spare_slots_with_repeats(decoder: Decoder, **options: Any) -> Beams:
    beams = bundled.beam_search(decoder, **options)
    return [[*beam, *[beam[-1]] * (options["beam_width"] - len(beam))] for beam in beams]


@faulty("beam_search", "special_values")
def beam_takes_impossible_for_minus_1e9(decoder: Decoder, **options: Any) -> Beams:
    def step(state: Any, tokens: Array) -> tuple[Array, Any]:
        logits, state = decoder.step(state, tokens)
        return np.where(logits == -np.inf, logits.max(-1, keepdims=True) - 1e9, logits), state

    return bundled.beam_search(rewired(decoder, step=step), **options)


@faulty("beam_search", "special_values")
def beam_takes_width_zero_for_one(decoder: Decoder, **options: Any) -> Beams:
    return bundled.beam_search(decoder, **options | {"beam_width": options["beam_width"] or 1})


@faulty("beam_search", "stopping")
def beam_of_width_one_forces_eos_at_the_cap(decoder: Decoder, **options: Any) -> Beams:
    rule = "forced" if options["beam_width"] == 1 else "optional"
    return search_each_source(decoder, {"eos_at_cap": rule}, **options)


@faulty("beam_search", "threshold")
def beam_is_never_wider_than_32(decoder: Decoder, **options: Any) -> Beams:
    return bundled.beam_search(decoder, **options | {"beam_width": min(options["beam_width"], 32)})


@faulty("beam_search", "threshold")
def beam_penalty_table_ends_at_64_tokens(decoder: Decoder, **options: Any) -> Beams:
    def rescored(tokens: Sequence[int], score: float) -> Hypothesis:
        return tokens, score * max(1, len(tokens) / 64) ** options["length_penalty"]

    beams = bundled.beam_search(decoder, **options)
    return [sorted((rescored(*pair) for pair in beam), key=lambda p: -p[1]) for beam in beams]
