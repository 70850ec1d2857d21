"""Beam search over one source at a time, under any of the conventions."""

from typing import NamedTuple

import numpy as np

from seqlaws.conventions import Conventions, resolve
from seqlaws.protocol import Array, Decoder, Hypothesis
from seqlaws_impls.parts.decoding import log_probs, one_source
from seqlaws_impls.parts.sampling import best_first
from seqlaws_impls.validation import check_beam_search


class _Search(NamedTuple):
    width: int
    cap: int
    penalty: float
    rules: Conventions


def search_each_source(
    decoder: Decoder,
    conventions: Conventions,
    *,
    beam_width: int,
    max_length: int,
    length_penalty: float = 0.0,
) -> list[list[Hypothesis]]:
    check_beam_search(beam_width, max_length, length_penalty)
    search = _Search(beam_width, max_length, length_penalty, resolve(conventions))
    return [_run(one_source(decoder, row), search) for row in range(decoder.batch_size)]


def _run(decoder: Decoder, search: _Search) -> list[Hypothesis]:
    state, last, sums = decoder.start(), np.array([decoder.bos]), np.zeros(1)
    prefixes = np.zeros((1, 0), int)
    finished: list[Hypothesis] = []
    for length in range(1, search.cap + 1):
        logits, state = decoder.step(state, last)
        gains = _gains(logits, decoder.eos, length == search.cap, search.rules)
        parents, tokens, totals = _ranked(sums[:, None] + gains)
        ends = (tokens == decoder.eos) | (length == search.cap)
        admitted, live = _split(ends, len(finished), search)
        scores = totals[admitted] / _divisor(length, tokens[admitted] == decoder.eos, search)
        for best in best_first(scores)[: search.width]:
            rank = admitted[best]
            sequence = [*prefixes[parents[rank]].tolist(), int(tokens[rank])]
            finished.append((sequence, float(scores[best])))
        finished = sorted(finished, key=lambda pair: -pair[1])[: search.width]
        if not len(live):
            break
        best_live = totals[live[0]] / _divisor(length, False, search)
        if _stops(finished, ends[0], best_live, search):
            break
        state, last, sums = decoder.select(state, parents[live]), tokens[live], totals[live]
        prefixes = np.column_stack([prefixes[parents[live]], last])
    return finished


def _gains(logits: Array, eos: int, at_cap: bool, rules: Conventions) -> Array:
    gains = log_probs(logits)
    if not at_cap or rules["eos_at_cap"] == "optional":
        return gains
    only_eos = np.full_like(gains, -np.inf)
    only_eos[:, eos] = gains[:, eos] if rules["eos_at_cap"] == "forced" else 0
    return only_eos


def _ranked(totals: Array) -> tuple[Array, Array, Array]:
    """The parents, tokens and totals of the possible extensions, best first."""
    parents, tokens = np.nonzero(totals > -np.inf)
    possible = totals[parents, tokens]
    order = best_first(possible)
    return parents[order], tokens[order], possible[order]


def _split(ends: Array, finished: int, search: _Search) -> tuple[Array, Array]:
    """The ranks of the extensions that finish, and of those that stay live."""
    refill = search.rules["beam_refill"]
    width = search.width - finished if refill == "shrink" else search.width
    reach = {"top_width": width, "top_twice_width": 2 * width, "any_rank": len(ends)}
    admitted = np.flatnonzero(ends[: reach[search.rules["beam_admission"]]])
    return admitted, np.flatnonzero(~(ends if refill == "refill" else ends[:width]))[:width]


def _divisor(length: int, has_eos: Array, search: _Search) -> Array:
    counted = length if search.rules["eos_in_length"] else np.maximum(length - has_eos, 1)
    gnmt = search.rules["length_penalty_formula"] == "gnmt"
    return np.float_power((5 + counted) / 6 if gnmt else counted, search.penalty)


def _stops(finished: list[Hypothesis], best_ends: bool, best_live: float, search: _Search) -> bool:
    full = len(finished) == search.width
    return {
        "never": False,
        "enough_finished": full,
        "best_finished": best_ends,
        "none_better_now": full and finished[-1][1] > best_live,
    }[search.rules["stop_rule"]]
