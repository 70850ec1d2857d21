"""What a right search returns. Each function expects one part of it of a run."""

from itertools import pairwise

import numpy as np

from seqlaws.calls import Run
from seqlaws.expectations import Violation, Witness, expect, held, undecided
from seqlaws_properties.sampling.spec import cut, may_stay
from seqlaws_properties.search import beam
from seqlaws_properties.search.hypotheses import Found, distinct_rows, show
from seqlaws_properties.search.scoring import Walks, is_forced, script_of, walk

# Steps of the spec's beam that may be spent on other ways of breaking ties, for one source.
_TIE_BUDGET = 160


def _each(run: Run) -> list[tuple[int, int, Found]]:
    return [(row, source, one) for row, source, found in distinct_rows(run) for one in found]


def _walks(run: Run) -> Walks:
    return walk(run.case, [(source, tokens) for _, source, (tokens, _) in run.share(_each)])


def _wrong_start(run: Run, row: int, start: tuple[int, ...], message: str) -> Violation:
    """The violation for tokens that no right result begins with."""
    witness = Witness("prefix", (run.case,), {"row": row, "tokens": list(start)})
    return Violation(f"row {row}: {message}", witness=witness)


def expect_within_cap(run: Run) -> None:
    cap, eos = run.case["max_length"], run.case["eos"]
    for row, _, (tokens, _) in run.share(_each):
        if len(tokens) > cap:
            raise _wrong_start(run, row, tokens, f"{show(tokens)} is longer than max_length={cap}")
        if len(tokens) < cap and eos not in tokens:
            raise Violation(f"row {row}: {show(tokens)} stops short of the cap without EOS")
    held()


def expect_nothing_after_eos(run: Run) -> None:
    for row, _, (tokens, _) in run.share(_each):
        if run.case["eos"] in tokens[:-1]:
            raise _wrong_start(run, row, tokens, f"{show(tokens)} goes on after EOS")
    held()


def expect_right_scores(run: Run) -> None:
    found, walks = run.share(_each), run.share(_walks)
    given = np.array([score for _, _, (_, score) in found])
    for index in np.flatnonzero(~(np.abs(given - walks.scores) <= walks.allowances)):
        row, _, (tokens, score) = found[index]
        witness = Witness("score", (run.case,), {"row": row, "tokens": list(tokens)})
        what = f"row {row}: the score of {show(tokens)}"
        expect(score, walks.scores[index], walks.allowances[index], what, witness)
    # An error of 1 in a score is a factor of e in a probability, however near 0 the score is.
    expect(given, walks.scores, walks.allowances, "a score", signal=1.0)


def expect_possible(run: Run) -> None:
    if (impossible := np.isinf(run.share(_walks).scores)).any():
        row, _, (tokens, _) = run.share(_each)[impossible.argmax()]
        raise _wrong_start(run, row, tokens, f"{show(tokens)} has probability zero")
    held()


def expect_sorted_and_distinct(run: Run) -> None:
    start = 0
    for row, _, found in distinct_rows(run):
        if len({tokens for tokens, _ in found}) < len(found):
            raise Violation(f"row {row} holds a hypothesis twice: {_listed(found)}")
        if not 1 <= len(found) <= run.case["beam_width"]:
            raise Violation(f"row {row} holds {len(found)} hypotheses: {_listed(found)}")
        allowances = run.share(_walks).allowances
        for index, (earlier, later) in enumerate(pairwise(found), start):
            if not later.score <= earlier.score + allowances[index] + allowances[index + 1]:
                raise Violation(f"row {row} is not best first: {_listed((earlier, later))}")
        start += len(found)
    held()


def expect_greedy_choices(run: Run) -> None:
    case, walks = run.case, run.share(_walks)
    log_probs, chosen = walks.script.log_probs, walks.chosen
    # The ranking may be of running totals, whose own rounding then blurs it.
    totals = np.concatenate([part.cumsum() for part in np.split(chosen.value, walks.starts[1:])])
    reach = chosen.value + chosen.radius + chosen.rounding.accumulate * np.abs(totals)
    missed = reach < (log_probs.value - log_probs.radius).max(-1)[walks.rows]
    likeliest, forced = log_probs.value.argmax(-1)[walks.rows], is_forced(case, walks.steps)
    if (missed := np.where(forced, walks.tokens != case["eos"], missed)).any():
        index, step = walks.first(missed)
        row, _, (tokens, _) = run.share(_each)[index]
        right = (*tokens[:step], int(np.where(forced, case["eos"], likeliest)[missed.argmax()]))
        message = f"got {show(tokens)}, but the likeliest start is {show(right)}"
        raise _wrong_start(run, row, tokens[: step + 1], message)
    held()


def expect_drawable_choices(run: Run) -> None:
    walks = run.share(_walks)
    reached, rows = np.unique(walks.rows, return_inverse=True)
    kept = may_stay(cut(run.case, walks.script.logits[reached]))[rows, walks.tokens]
    if (dropped := ~kept & ~is_forced(run.case, walks.steps)).any():
        index, step = walks.first(dropped)
        row, _, (tokens, _) = run.share(_each)[index]
        wrong = tokens[: step + 1]
        raise _wrong_start(run, row, wrong, f"top-k or top-p cuts the last of {show(wrong)}")
    held()


def expect_the_beam(run: Run) -> None:
    if run.share(_is_surely_the_beam):
        held()
    else:
        undecided()


def _is_surely_the_beam(run: Run) -> bool:
    """False if there are more ways of breaking ties than could be tried, and none of them fit."""
    assert run.decoder is not None
    is_sure = True
    visited, attempts = run.decoder.visited(), max(2, _TIE_BUDGET // run.case["max_length"])
    for row, source, found in distinct_rows(run):
        wanted, misfits = {tokens for tokens, _ in found}, []
        for result, met_ties in beam.results(run.case, source, wanted, visited):
            if {one.tokens for one in result} == wanted:
                break
            misfits.append((result, met_ties))
            if len(misfits) > attempts:
                is_sure = False
                break
        else:
            raise _wrong_beam(run, row, found, *misfits[0])
    return is_sure


def expect_the_best(run: Run, firsts: list[tuple[Found, ...]]) -> None:
    """Where no tie leaves a choice, each row begins with the spec's best."""
    script_of(run.case)  # or else the case is not valid
    for row, source in enumerate(run.case["sources"][:2].tolist()):
        right, met_ties = next(beam.results(run.case, source, set(), np.empty(0)))
        rivals = [one.score + one.allowance for one in right[1:]]
        if (
            met_ties
            or not right
            or max(rivals, default=-np.inf) >= right[0].score - right[0].allowance
        ):
            continue
        best = Found(right[0].tokens, right[0].score)
        if [one.tokens for one in firsts[row]] != [best.tokens]:
            witness = Witness("best", (run.case,), {"row": row, "expected": list(best.tokens)})
            message = f"row {row}: the best is {_listed([best])}, not {_listed(firsts[row])}"
            raise Violation(message, witness=witness)
        held()


def _wrong_beam(
    run: Run, row: int, found: tuple[Found, ...], right: list[beam.Finished], met_ties: bool
) -> Violation:
    expected = [Found(one.tokens, one.score) for one in right]
    details = {"row": row, "expected": [list(one.tokens) for one in right]}
    differing = [
        [one for one in ours if one.tokens not in {other.tokens for other in theirs}]
        for ours, theirs in ((found, expected), (expected, found))
    ]
    return Violation(
        f"row {row}: got {_listed(differing[0])} in place of {_listed(differing[1])}"
        + (", or of any other choice among ties" if met_ties else ""),
        witness=None if met_ties else Witness("search", (run.case,), details),
    )


def _listed(found: "tuple[Found, ...] | list[Found]") -> str:
    shown = ", ".join(f"{show(tokens)} at {score:.5g}" for tokens, score in found[:3])
    return (shown or "nothing") + (f" and {len(found) - 3} more" if len(found) > 3 else "")


def judge(run: Run) -> None:
    """All that the protocol says of one search."""
    script_of(run.case)  # or else the case is not valid
    expect_within_cap(run)
    expect_nothing_after_eos(run)
    expect_possible(run)
    if run.case.op == "beam_search":
        expect_sorted_and_distinct(run)
    expect_right_scores(run)
    choices = {
        "greedy_search": expect_greedy_choices,
        "sample_search": expect_drawable_choices,
        "beam_search": expect_the_beam,
    }
    choices[run.case.op](run)
