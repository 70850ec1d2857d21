"""Laws of unrolling and search."""

from dataclasses import replace

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.decoders import advance
from seqlaws.dtypes import Values
from seqlaws.expectations import Violation, expect_same, require
from seqlaws.laws import law
from seqlaws_properties.search import spec
from seqlaws_properties.search.beam import every_sequence
from seqlaws_properties.search.hypotheses import distinct_rows, reread, show

SEARCHES = ("greedy_search", "sample_search", "beam_search")
_MOST_SEQUENCES = 90
_STEADY_ROWS, _STEADY_STEPS = 61, 20
# The plan's widest beams can afford too few tokens and steps to fill up.
_FULL_WIDTHS, _FULL_VOCABULARY = (20, 40, 70, 150, 300, 300, 300, 300), 24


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


@law("beam_search", every=40)
def steady_beams_keep_their_states(call: Call, case: Case) -> None:
    """A search is right when most beams go on unrivalled, and now and then one forks or ends."""
    rng = case.rng()
    width = int(rng.choice([2, 4, 8, 8, 9, 16]))
    eos = 2 * width
    # In each row one token is nearly sure. In some a second rivals it, or EOS takes its place.
    table = rng.uniform(-90, -70, (_STEADY_ROWS, eos + 1))
    for row, luck in zip(table, rng.random(_STEADY_ROWS), strict=True):
        first, second = rng.choice(eos, 2, replace=False)
        row[eos if luck < 0.1 else first] = 0
        if luck > 0.85:
            row[second] = -rng.uniform(0.1, 0.5)
    opening = advance(0, 0) % _STEADY_ROWS  # which spreads the beams well apart
    table[opening] = -np.append(rng.permutation(eos), eos) * 2.0 - rng.random(eos + 1)
    call(_scripted(case, table, eos, width, _STEADY_STEPS)).judge()


@law("beam_search", every=40)
def full_beams_keep_their_states(call: Call, case: Case) -> None:
    """A search is right when a wide beam is full for several steps, and any row may be a parent."""
    rng = case.rng()
    table = rng.normal(0, 1.5, (_STEADY_ROWS, _FULL_VOCABULARY))
    call(_scripted(case, table, 1, int(rng.choice(_FULL_WIDTHS)), 5)).judge()


def _scripted(case: Case, table: Values, eos: int, width: int, cap: int) -> Case:
    """One source on another table, under the case's length penalty."""
    return replace(case, layouts={}).changed(
        table=case.format.snap(table),
        eos_shift=np.zeros((1, 1)),
        sources=np.zeros(1, int),
        bos=0,
        eos=eos,
        beam_width=width,
        max_length=cap,
    )


@law("beam_search", every=4)
def first_hypothesis_is_the_best(call: Call, case: Case) -> None:
    """The first result, which is all that most callers read, is right whatever follows it."""
    if case["max_length"] * case["beam_width"] > 100:
        return
    for one in (case, _few_choices(case)):
        try:
            run = call(one)
            firsts = reread(run, most=1)
        except Violation:
            return  # other laws say what is wrong with such a call
        spec.expect_the_best(run, firsts)


def _few_choices(case: Case) -> Case:
    """A beam wider than the choice: each step has one token, and an EOS that is less likely."""
    rng = case.rng()
    table = np.stack([np.zeros(7), -rng.uniform(0.5, 3, 7)], 1)
    return _scripted(case, table, 1, int(rng.integers(2, 5)), int(rng.integers(3, 7)))
