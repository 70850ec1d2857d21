"""Right beam searches, one source at a time and with ties going to the last token."""

from collections.abc import Sequence
from typing import Any

from seqlaws.protocol import Decoder, Hypothesis
from seqlaws_impls.gallery import Entry, unusual
from seqlaws_impls.parts.beam import search_each_source


def _declaring(name: str, **conventions: Any) -> Entry:
    def search(decoder: Decoder, **options: Any) -> Sequence[Sequence[Hypothesis]]:
        return search_each_source(decoder, conventions, **options)

    search.__name__ = name
    return unusual("beam_search", conventions=conventions)(search)


by_default = _declaring("beam_one_source_at_a_time")
twice_width = _declaring(
    "beam_admitting_twice_its_width_until_enough_finish",
    beam_admission="top_twice_width",
    stop_rule="enough_finished",
    eos_at_cap="forced",
)
any_rank = _declaring(
    "beam_admitting_any_rank_under_the_gnmt_penalty",
    beam_admission="any_rank",
    length_penalty_formula="gnmt",
)
no_refill = _declaring(
    "beam_without_refill_until_its_best_ends", beam_refill="none", stop_rule="best_finished"
)
shrinking = _declaring(
    "beam_that_shrinks_with_a_free_eos_at_the_cap", beam_refill="shrink", eos_at_cap="forced_free"
)
heuristic = _declaring(
    "beam_not_counting_eos_until_none_is_better_now",
    eos_in_length=False,
    stop_rule="none_better_now",
)
