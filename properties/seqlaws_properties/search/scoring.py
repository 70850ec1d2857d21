"""The score of a sequence under a scripted decoder, with its allowance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from seqlaws.cases import Case, InvalidCase
from seqlaws.decoders import advance, scripted_logits
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import Ball, rounding_for
from seqlaws_properties.softmax.spec import log_softmax, logit_ball, refuse_wide_rows


@dataclass(frozen=True)
class Script:
    """Every row that a case's decoder can give: its table, once for each shift of the EOS logit."""

    case: Case
    logits: Values  # [N,V]
    blocks: Values  # shaped as `eos_shift`: which copy of the table

    @cached_property
    def log_probs(self) -> Ball:
        return log_softmax(logit_ball(self.logits, self.case))

    def rows(self, hashes: Values, sources: Any, steps: Any) -> Values:
        """Which rows follow these prefixes."""
        block = self.blocks[sources, np.minimum(steps, self.blocks.shape[1] - 1)]
        return block * len(self.case["table"]) + hashes % len(self.case["table"])

    def following(self, hashes: Values, source: int, step: int) -> Ball:
        """[N,V]: what each next token adds to the score; -inf for one that cannot come."""
        log_probs = self.log_probs[self.rows(hashes, source, step)]
        return at_the_cap(self.case, log_probs, step, np.arange(self.logits.shape[1]))


@lru_cache(maxsize=2)  # a case, and the one that a law compares it with
def script_of(case: Case) -> Script:
    """Raises InvalidCase unless every row is valid logits."""
    shifts, count = np.unique(case["eos_shift"]), len(case["table"])
    block, row = np.divmod(np.arange(len(shifts) * count), count)
    logits = scripted_logits(case.changed(eos_shift=shifts[:, None]), row, block, 0)
    refuse_wide_rows(logit_ball(logits, case))
    if case.conventions["eos_at_cap"] == "forced" and np.isinf(logits[:, case["eos"]]).any():
        raise InvalidCase("a forced EOS would be impossible")
    return Script(case, logits, np.searchsorted(shifts, case["eos_shift"]))


def check_script(case: Case, got: Arrays | None) -> Estimates:
    """The reference of a search, which has no arrays to compare."""
    script_of(case)
    return {}


def is_forced(case: Case, steps: Any) -> Any:
    """At which steps a convention leaves no choice but EOS."""
    return (case.conventions["eos_at_cap"] != "optional") & (steps == case["max_length"] - 1)


def at_the_cap(case: Case, log_probs: Ball, steps: Any, tokens: Values) -> Ball:
    """The log-probabilities of these tokens at these steps, once any EOS has been forced."""
    forced = np.asarray(is_forced(case, steps))
    if not forced.any():
        return log_probs
    if case.conventions["eos_at_cap"] == "forced_free":
        log_probs = log_probs.where(~forced)
    return log_probs.where(~forced | (tokens == case["eos"]), -np.inf)


def summed(case: Case, total: Any, step_errors: Any, length: Any) -> Any:
    """The allowance of a score. Its terms share a sign, so their magnitudes sum to |total|."""
    rounding = rounding_for(case)
    return step_errors + rounding.of_sum(length) * np.abs(total)


def penalised(case: Case, total: Any, allowance: Any, length: Any, has_eos: Any) -> tuple[Any, Any]:
    """A finished score as it is reported, and its allowance."""
    conventions, rounding = case.conventions, rounding_for(case)
    counted = np.maximum(1, length - np.logical_and(has_eos, not conventions["eos_in_length"]))
    base = (5 + counted) / 6 if conventions["length_penalty_formula"] == "gnmt" else counted
    penalty = case.get("length_penalty", 0.0)
    divisor = base ** float(penalty)
    relative = rounding.store + rounding.accumulate * abs(penalty) * (1 + np.log(base))
    return total / divisor, (allowance + relative * np.abs(total)) / divisor + rounding.smallest


@dataclass(frozen=True)
class Walks:
    """Sequences as the decoder sees them. Their n steps are laid end to end."""

    script: Script
    starts: Values  # where each sequence begins
    steps: Values  # [n], each counted from the start of its sequence
    tokens: Values  # [n]
    rows: Values  # [n]: the script's row before each token
    chosen: Ball  # [n]: what each token adds to its score
    scores: Values
    allowances: Values

    def first(self, marked: Values) -> tuple[int, int]:
        """The sequence and the step of the first True among [n]."""
        place = int(marked.argmax())
        return int(np.searchsorted(self.starts, place, "right")) - 1, int(self.steps[place])


def walk(case: Case, sequences: Sequence[tuple[int, tuple[int, ...]]]) -> Walks:
    """Score each (source, tokens)."""
    sources = np.array([source for source, _ in sequences], int)
    lengths = np.array([len(path) for _, path in sequences], int)
    tokens = np.array([token for _, path in sequences for token in path], int)
    starts, hashes = lengths.cumsum() - lengths, list[int]()
    for source, path in sequences:
        hashes += accumulate(path[:-1], advance, initial=advance(source, case["bos"]))
    steps, script = np.arange(len(tokens)) - starts.repeat(lengths), script_of(case)
    rows = script.rows(np.array(hashes, int), sources.repeat(lengths), steps)
    chosen = at_the_cap(case, script.log_probs[rows, tokens], steps, tokens)

    totals, errors = (np.add.reduceat(part, starts) for part in (chosen.value, chosen.radius))
    allowances = summed(case, totals, errors, lengths)
    has_eos, is_possible = tokens[starts + lengths - 1] == case["eos"], np.isfinite(totals)
    scores, allowances = penalised(case, totals, allowances, lengths, has_eos)
    if (is_possible & (np.maximum(np.abs(scores), np.abs(totals)) > chosen.rounding.largest)).any():
        raise InvalidCase("a score is out of range")
    allowances = np.where(is_possible, allowances, 0.0)
    return Walks(script, starts, steps, tokens, rows, chosen, scores, allowances)
