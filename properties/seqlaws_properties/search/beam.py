"""Beam search, as the set of results that right implementations can give.

Where a ranking is within rounding of a tie, every way of breaking it is right. The spec breaks each
tie the way that the target seems to have, and tries other ways if the results still differ.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice
from math import comb
from typing import NamedTuple

import numpy as np

from seqlaws.cases import Case
from seqlaws.decoders import advance
from seqlaws.dtypes import Values
from seqlaws_properties.balls import Ball
from seqlaws_properties.search.scoring import penalised, script_of, summed

Tokens = tuple[int, ...]
# A real model, in place of a script: the log-probabilities [N,V] that follow some prefixes.
Following = Callable[[list[Tokens]], Ball]
_NEEDED = 2  # the preference for an extension that the target's result cannot do without


class Finished(NamedTuple):
    tokens: Tokens
    score: float
    allowance: float


@dataclass
class _Ties:
    """The choice made at each tie of one run. `advance` moves on like an odometer."""

    choices: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    met: bool = False

    def choose(self, count: int) -> int:
        self.met = True
        self.counts.append(count)
        if len(self.choices) < len(self.counts):
            self.choices.append(0)
        return self.choices[len(self.counts) - 1]

    def advance(self) -> bool:
        while self.choices and self.choices[-1] + 1 == self.counts[len(self.choices) - 1]:
            self.choices.pop()
        self.counts = []
        if self.choices:
            self.choices[-1] += 1
        return bool(self.choices)

    def top(
        self, scores: Values, slack: Values, count: int, prefer: Callable[[Values], Values]
    ) -> Values:
        """The indices of one right choice of the best `count`."""
        if len(scores) <= count:
            return np.arange(len(scores))
        low, high = scores - slack, scores + slack
        sure = low > np.partition(high, -count - 1)[-count - 1]
        contested = np.flatnonzero(~sure & (high >= np.partition(low, -count)[-count]))
        places = count - int(sure.sum())
        if len(contested) > places > 0:
            preference = prefer(contested)
            contested = contested[np.lexsort((-scores[contested], -preference))]
            needed = min(places, int((preference >= _NEEDED).sum()))
            free = range(needed, len(contested))
            ways = combinations(free, places - needed)
            way = next(islice(ways, self.choose(comb(len(free), places - needed)), None))
            contested = contested[[*range(needed), *way]]
        return np.concatenate([np.flatnonzero(sure), contested[:places]])


@dataclass(frozen=True)
class _Extensions:
    """Every possible one-token extension of the live hypotheses."""

    parent: Values
    token: Values
    total: Values
    step_errors: Values
    slack: Values
    ends: Values
    is_wanted: Values  # it is one of the target's results, or leads to one


class _Search:
    """One run of the beam for one source."""

    def __init__(
        self,
        case: Case,
        source: int,
        wanted: set[Tokens],
        visited: Values,
        ties: _Ties,
        model: Following | None,
    ):
        self.case, self.source, self.ties, self.model = case, source, ties, model
        self.wanted, self.visited = wanted, visited
        self.width: int = case["beam_width"]
        self.live: list[Tokens] = [()]
        self.hashes = advance(np.array([source]), case["bos"])
        self.totals, self.step_errors = np.zeros(1), np.zeros(1)
        self.finished: list[Finished] = []
        self.ever_finished, self.best_has_ended = 0, False

    def run(self) -> list[Finished]:
        for step in range(self.case["max_length"]):
            if not self.live or self._step(step):
                break
        return sorted(self._best_finished(), key=lambda found: -found.score)

    def _step(self, step: int) -> bool:
        """Extend the beam, and say whether a stop rule ends the search here."""
        conventions, options = self.case.conventions, self._extend(step)
        width = self.width - (self.ever_finished if conventions["beam_refill"] == "shrink" else 0)
        if width <= 0:
            return True
        everything = np.arange(len(options.total))
        top = self._top(options, everything, width, admitting=True)
        admitted = top
        if conventions["beam_admission"] == "any_rank":
            admitted = everything
        elif conventions["beam_admission"] == "top_twice_width":
            admitted = self._top(options, everything, 2 * width, admitting=True)
        self._finish(options, admitted[options.ends[admitted]], step + 1)
        if conventions["beam_refill"] == "refill":
            staying = self._top(options, np.flatnonzero(~options.ends), width)
        else:
            staying = top[~options.ends[top]]
        stops = self._stops(options, staying, step + 1)
        parents, tokens = options.parent[staying], options.token[staying]
        self.live = [(*self.live[p], t) for p, t in zip(parents, tokens.tolist(), strict=True)]
        self.hashes = advance(self.hashes[parents], tokens)
        self.totals, self.step_errors = options.total[staying], options.step_errors[staying]
        return stops

    def _extend(self, step: int) -> _Extensions:
        case = self.case
        if self.model:
            log_probs = self.model(self.live)
        else:
            log_probs = script_of(case).following(self.hashes, self.source, step)
        is_wanted = np.zeros(log_probs.shape, bool)
        row_of = {tokens: row for row, tokens in enumerate(self.live)}
        for tokens in self.wanted:
            if len(tokens) > step and tokens[:step] in row_of:
                is_wanted[row_of[tokens[:step]], tokens[step]] = True
        possible = parent, token = np.nonzero(log_probs.value > -np.inf)
        total = self.totals[parent] + log_probs.value[possible]
        step_errors = self.step_errors[parent] + log_probs.radius[possible]
        ends = (token == case["eos"]) | (step + 1 == case["max_length"])
        slack = summed(case, total, step_errors, step + 1)
        return _Extensions(parent, token, total, step_errors, slack, ends, is_wanted[possible])

    def _top(
        self, options: _Extensions, among: Values, count: int, *, admitting: bool = False
    ) -> Values:
        # With refill, the top of all extensions only decides which ending ones are finished.
        decides_live = not admitting or self.case.conventions["beam_refill"] != "refill"

        def prefer(contested: Values) -> Values:
            index = among[contested]
            ends, was_fed = options.ends[index], self._was_fed(options, index)
            needed = options.is_wanted[index] & (ends | decides_live)
            return np.where(
                needed, _NEEDED, np.where(ends, 0.0, was_fed * 1.5 - 0.5 * decides_live)
            )

        return among[self.ties.top(options.total[among], options.slack[among], count, prefer)]

    def _was_fed(self, options: _Extensions, index: Values) -> Values:
        """Which extensions the target went on to feed to the decoder."""
        hashes = advance(self.hashes[options.parent[index]], options.token[index])
        return np.searchsorted(self.visited, hashes, "right") > np.searchsorted(
            self.visited, hashes
        )

    def _finish(self, options: _Extensions, index: Values, length: int) -> None:
        if not len(index):
            return
        self.ever_finished += len(index)
        has_eos = options.token[index] == self.case["eos"]
        score, slack = penalised(
            self.case, options.total[index], options.slack[index], length, has_eos
        )
        # Beyond the best `width`, only the target's own results can matter.
        relevant = options.is_wanted[index]
        relevant[np.argsort(slack - score)[: self.width]] = True
        for place in np.flatnonzero(relevant):
            tokens = (*self.live[options.parent[index[place]]], int(options.token[index[place]]))
            self.finished.append(Finished(tokens, float(score[place]), float(slack[place])))

    def _best_finished(self) -> list[Finished]:
        scores = np.array([found.score for found in self.finished])
        slack = np.array([found.allowance for found in self.finished])
        is_wanted = np.array([found.tokens in self.wanted for found in self.finished])
        best = self.ties.top(scores, slack, self.width, lambda index: _NEEDED * is_wanted[index])
        return [self.finished[index] for index in best]

    def _stops(self, options: _Extensions, staying: Values, length: int) -> bool:
        rule = self.case.conventions["stop_rule"]
        if rule == "never" or not len(staying):
            return False
        may_go_on = self._was_fed(options, staying).any()
        if rule in ("best_finished", "best_and_enough_finished"):
            low, high = options.total - options.slack, options.total + options.slack
            could_be_best = options.ends[high >= low.max()]
            self.best_has_ended |= self._either(
                could_be_best.any(), could_be_best.all(), not may_go_on
            )
            has_enough = rule == "best_finished" or self.ever_finished >= self.width
            return self.best_has_ended and has_enough
        if self.ever_finished < self.width:
            return False
        if rule == "enough_finished":
            return True
        live, slack = penalised(
            self.case, options.total[staying], options.slack[staying], length, False
        )
        lows = sorted(found.score - found.allowance for found in self.finished)
        highs = sorted(found.score + found.allowance for found in self.finished)
        could, must = (
            highs[-self.width] >= (live - slack).max(),
            lows[-self.width] > (live + slack).max(),
        )
        return self._either(could, must, not may_go_on)

    def _either(self, could: object, must: object, seems_to: bool) -> bool:
        if must or not could:
            return bool(must)
        return seems_to != bool(self.ties.choose(2))


def results(
    case: Case, source: int, wanted: set[Tokens], visited: Values, model: Following | None = None
) -> Iterator[tuple[list[Finished], bool]]:
    """Each right result, and whether it met a tie. Those nearest to `wanted` come first.

    `visited` holds the hashes of the prefixes that the target fed, sorted.
    """
    ties = _Ties()
    while True:
        yield _Search(case, source, wanted, visited, ties, model).run(), ties.met
        if not ties.advance():
            return


def every_sequence(case: Case, source: int) -> list[Tokens]:
    """All the possible results, by exhaustive enumeration."""
    complete: list[Tokens] = []
    live: list[Tokens] = [()]
    hashes = advance(np.array([source]), case["bos"])
    for step in range(case["max_length"]):
        log_probs = script_of(case).following(hashes, source, step)
        parent, token = np.nonzero(log_probs.value > -np.inf)
        grown = [(*live[p], t) for p, t in zip(parent, token.tolist(), strict=True)]
        goes_on = (token != case["eos"]) & (step + 1 < case["max_length"])
        complete += [tokens for tokens, more in zip(grown, goes_on, strict=True) if not more]
        live = [tokens for tokens, more in zip(grown, goes_on, strict=True) if more]
        hashes = advance(hashes[parent], token)[goes_on]
        if not live:
            break
    return complete
