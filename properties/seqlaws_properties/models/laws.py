"""Laws of a model's passes, cache and searches. An index is [step, token]."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np

from seqlaws.cases import Case
from seqlaws.conventions import resolve
from seqlaws.dtypes import Values
from seqlaws.expectations import Violation, held, require, undecided
from seqlaws.model_protocol import Tokens
from seqlaws_properties.balls import Ball, rounding_for
from seqlaws_properties.models.cases import STEPS, Batch, brief
from seqlaws_properties.models.subject import Subject, alone
from seqlaws_properties.search import beam
from seqlaws_properties.search.hypotheses import Found

ModelLaw: TypeAlias = Callable[[Subject, Batch], None]

_WIDTH = 3
_LONGEST_SEARCHED = 150  # the spec's search makes a full pass at every step
_MOST_TIE_BREAKS = 8


def every_weight_is_loaded(model: Subject, batch: Batch) -> None:
    """The checkpoint holds each weight that its config calls for, and no layer more."""
    require(not model.facts.load_problems, "; ".join(model.facts.load_problems))


def passes_are_repeatable(model: Subject, batch: Batch) -> None:
    """A full pass gives numbers, and the same ones when it is made again."""
    source = min(batch.sources, key=len)
    first = model.alone(source, batch.target)
    require(not np.isnan(first).any(), "a log-probability is NaN")
    again = alone(model.model, source, batch.target)
    # Chance would pass for rounding noise, so the measured allowance is no use here.
    apart = np.abs(again - first).max()
    require(apart <= 1e-3, f"two equal passes differ by {apart:.3g} in a log-probability")


def cached_steps_equal_full_pass(model: Subject, batch: Batch) -> None:
    """Decoding a step at a time, with the cache, gives the log-probabilities of one full pass."""
    for row, source in enumerate(batch.sources):
        (steps,) = model.along([source], batch.target)
        what = f"source {row}: the cached log-probability"
        model.expect_close(steps, model.alone(source, batch.target), what)


def padded_equals_alone(model: Subject, batch: Batch) -> None:
    """A source gets the same log-probabilities in a batch, padded on either side, as alone."""
    sources, target = batch.sources, batch.target[:STEPS]
    if len(set(map(len, sources))) == 1:
        return
    for side in model.facts.pass_paddings:
        for row, got in enumerate(model.full_pass(sources, [target] * len(sources), side)):
            what = f"source {row}, padded on the {side}: the log-probability"
            expected = model.alone(sources[row], batch.target)[: STEPS if model.generates else None]
            model.expect_close(got if model.generates else got[: len(expected)], expected, what)
    if not model.generates:
        return
    # Steps are compared with steps, so that a fault of the cache is not blamed on padding.
    short = [row for row, source in enumerate(sources) if len(source) < batch.longest]
    apart = {row: model.along([sources[row]], target)[0] for row in short}
    for side in model.facts.step_paddings:
        together = model.along(sources, target, side)
        for row, expected in apart.items():
            what = f"source {row}, padded on the {side}: the cached log-probability"
            model.expect_close(together[row], expected, what)


def future_tokens_are_irrelevant(model: Subject, batch: Batch) -> None:
    """The log-probabilities of step t do not depend on target t or on any later one."""
    source, target, choices = max(batch.sources, key=len), batch.target, model.facts.ordinary_tokens
    for step in {0, max(0, len(target) - 2)} if len(source) < _LONGEST_SEARCHED else {1}:
        others = (choices[1] if token == choices[0] else choices[0] for token in target[step:])
        got = model.alone(source, (*target[:step], *others))[: step + 1]
        what = f"with targets {step}.. changed: the log-probability"
        model.expect_close(got, model.alone(source, target)[: step + 1], what)


def cache_follows_beam_reorder(model: Subject, batch: Batch) -> None:
    """After beams are reordered, repeated and dropped, each goes on from its own prefix."""
    sources = batch.sources[: 2 if batch.longest < _LONGEST_SEARCHED else 1]
    rng, beams = np.random.default_rng(batch.target), [[()]]
    for step in range(min(len(batch.target), STEPS) - 1):
        parents = [(0, 0, 0), (2, 0, 1), (1, 1, 0), (2, 1, 2), (1, 2, 0)][step and 1 + step % 4]
        tokens = rng.choice(model.facts.ordinary_tokens, _WIDTH, replace=False).tolist()
        beams.append([(*beams[-1][p], t) for p, t in zip(parents, tokens, strict=True)])
    found = model.steps(sources, beams)
    for last in beams[-1][: _WIDTH if batch.longest < _LONGEST_SEARCHED else 1]:
        # Again steps are compared with steps: those of the same tokens, never reordered.
        for row, straight in enumerate(model.along(sources, (*last, batch.target[0]))):
            got = np.array([found[row, last[:step]] for step in range(len(last) + 1)])
            model.expect_close(
                got, straight, f"source {row}, beam {brief(last)}: the log-probability"
            )


def _searches(
    model: Subject, batch: Batch, *widths: int
) -> Iterator[tuple[Case, int, list[Found]]]:
    """Each search as a case for the spec, with a row and what `generate` gave for it.

    A real model seldom ends within a few steps, so a token that it likes is made EOS.
    """
    if batch.longest > _LONGEST_SEARCHED or len(batch.target) > STEPS:
        return
    cap, own = len(batch.target), (*model.facts.eos, model.facts.ordinary_tokens[0])[0]
    liked = model.generated(batch.sources, 1, cap, 0.0, own)[0][0].tokens[:3][-1]
    for width, penalty, eos in (
        (1, 0.0, own),
        (1, 0.0, liked),
        (_WIDTH, 0.0, own),
        (_WIDTH, 1.0, liked),
    ):
        if width in widths:
            args = {"beam_width": width, "max_length": cap, "length_penalty": penalty}
            case = Case("beam_search", "float32", args | {"bos": 0, "eos": eos}, resolve({}))
            for row, found in enumerate(model.generated(batch.sources, width, cap, penalty, eos)):
                yield case, row, found


def generate_keeps_to_the_cap(model: Subject, batch: Batch) -> None:
    """Each result ends with its only EOS, or has exactly max_length tokens and none."""
    for case, row, found in _searches(model, batch, 1, _WIDTH):
        cap, eos = case["max_length"], case["eos"]
        for tokens, _ in found:
            ends_rightly = len(tokens) == cap or (len(tokens) < cap and tokens[-1] == eos)
            message = f"source {row} gave {brief(tokens)}, with a cap of {cap} and EOS {eos}"
            require(ends_rightly and eos not in tokens[:-1], message)


def generate_scores_equal_rescoring(model: Subject, batch: Batch) -> None:
    """Each score from `generate` is what a full pass gives its tokens."""
    for case, row, found in _searches(model, batch, 1, _WIDTH):
        for tokens, score in found:
            total = model.rescored(batch.sources[row], tokens)[range(len(tokens)), tokens].sum()
            divisor = len(tokens) ** case["length_penalty"]
            what = f"source {row}, width {case['beam_width']}: the score of {brief(tokens)}"
            model.expect_close(score, total / divisor, what, len(tokens) / divisor)


def generate_agrees_with_greedy_search(model: Subject, batch: Batch) -> None:
    """With one beam, `generate` takes the likeliest token at each step."""
    for _, row, found in _searches(model, batch, 1):
        tokens = found[0].tokens
        steps = model.rescored(batch.sources[row], tokens)
        what = f"source {row}: the log-probability of the choice in {brief(tokens)}"
        model.expect_close(steps[range(len(tokens)), tokens], steps.max(-1), what, 2)


def generate_agrees_with_beam_search(model: Subject, batch: Batch) -> None:
    """With several beams, `generate` finds what the spec's beam search does, best first."""
    for case, row, found in _searches(model, batch, _WIDTH):
        scores = [score for _, score in found]
        model.expect_close(scores, sorted(scores, reverse=True), "the order of scores", 2 * STEPS)

        def following(live: list[Tokens], case: Case = case, row: int = row) -> Ball:
            targets = [(*prefix, batch.target[0]) for prefix in live]
            value: Values = model.full_pass([batch.sources[row]] * len(live), targets, "right")[
                :, -1
            ]
            return Ball(value, np.full(value.shape, model.allowance), rounding_for(case))

        wanted = {tokens for tokens, _ in found}
        results = beam.results(case, 0, wanted, np.empty(0), following)
        tried = []
        for right, _ in islice(results, _MOST_TIE_BREAKS):
            tried.append([one.tokens for one in right])
            if set(tried[-1]) == wanted and len(wanted) == len(found):
                held()
                break
        else:
            if len(tried) == _MOST_TIE_BREAKS:
                undecided()
                continue
            got, expected = (
                ", ".join(map(brief, row)) for row in (sorted(wanted), sorted(tried[0]))
            )
            raise Violation(f"source {row} with EOS {case['eos']}: got {got}, not {expected}")
