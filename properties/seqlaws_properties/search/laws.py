"""Laws of unrolling and search."""

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.expect import expect_same, require
from seqlaws.laws import law
from seqlaws_properties.search import spec
from seqlaws_properties.search.beam import every_sequence
from seqlaws_properties.search.hypotheses import distinct_rows, show

SEARCHES = ("greedy_search", "sample_search", "beam_search")
_MOST_SEQUENCES = 90


@law("unroll", every=5)
def step_never_sees_its_target(call: Call, case: Case) -> None:
    """The logits of step t do not depend on target t or any later one."""
    targets, vocabulary = case["targets"], case["table"].shape[1]
    step = int(case.rng().integers(targets.shape[1]))
    altered = np.where(np.arange(targets.shape[1]) < step, targets, (targets + 1) % vocabulary)
    first, second = call(case).result, call(case.changed(targets=altered)).result
    expect_same(first[:, : step + 1], second[:, : step + 1], f"after targets {step}.. changed")


@law(*SEARCHES)
def max_length_cap_holds(call: Call, case: Case) -> None:
    """No result is longer than max_length, and one without EOS is exactly that long."""
    spec.expect_within_cap(call(case))


@law(*SEARCHES)
def nothing_follows_eos(call: Call, case: Case) -> None:
    """EOS comes last or not at all."""
    spec.expect_nothing_after_eos(call(case))


@law(*SEARCHES)
def scores_equal_rescoring(call: Call, case: Case) -> None:
    """Each score is what the decoder gives its tokens when they are fed again."""
    spec.expect_right_scores(call(case))


@law("beam_search")
def beams_are_sorted_distinct_and_possible(call: Call, case: Case) -> None:
    """A row holds up to beam_width different sequences, best first, and none is impossible."""
    spec.expect_possible(call(case))
    spec.expect_sorted_and_distinct(call(case))


@law(
    "beam_search",
    when=lambda call: call.target.conventions["beam_admission"] == "top_width",
    every=8,
)
def beam_width_one_matches_greedy(call: Call, case: Case) -> None:
    """With width 1 and no length penalty, beam search takes the likeliest token at each step."""
    run = call(case.changed(beam_width=1, length_penalty=None))
    spec.expect_sorted_and_distinct(run)
    spec.expect_within_cap(run)
    spec.expect_greedy_choices(run)


@law(
    "beam_search",
    when=lambda call: call.target.conventions["stop_rule"] != "best_finished",
    every=3,
)
def wide_beam_equals_exhaustive_search(call: Call, case: Case) -> None:
    """A beam as wide as the number of possible sequences returns every one of them."""
    branching = int(np.isfinite(case["table"]).sum(-1).max())
    if branching > _MOST_SEQUENCES or case["table"].shape[1] > 600:
        return
    cap = min(case["max_length"], int(np.log(_MOST_SEQUENCES) / np.log(max(branching, 2))))
    if 9 < branching < 18:  # worth a second step all the same: few cases have two-digit ids
        cap = 2
    small = case.changed(max_length=cap, sources=case["sources"][:2])
    everything = {source: every_sequence(small, source) for source in small["sources"].tolist()}
    run = call(small.changed(beam_width=max(map(len, everything.values()))))
    spec.expect_right_scores(run)
    for row, source, found in distinct_rows(run):
        odd = {tokens for tokens, _ in found} ^ set(everything[source])
        require(not odd, f"row {row} and exhaustive search differ in {show(min(odd, default=()))}")
