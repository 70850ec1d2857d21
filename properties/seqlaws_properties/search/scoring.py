"""The score of a sequence under a scripted decoder, with its allowance."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from seqlaws.calls import Run
from seqlaws.cases import Case, InvalidCase
from seqlaws.decoders import advance, scripted_logits
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import Ball, rounding_for
from seqlaws_properties.softmax.spec import below_top, log_softmax, logit_ball


def check_script(case: Case, got: Arrays | None) -> Estimates:
    """Raise InvalidCase unless every row that the script can give is valid logits."""
    shifts = case["eos_shift"]
    finite = shifts[np.isfinite(shifts)]
    for shift in {shifts.min(), shifts.max(), finite.min(initial=0.0)}:
        one_shift = case.changed(eos_shift=np.array([[shift]]))
        rows = scripted_logits(one_shift, np.arange(len(case["table"])), 0, 0)
        below_top(logit_ball(rows, case))
        if case.conventions["eos_at_cap"] == "forced" and np.isinf(rows[:, case["eos"]]).any():
            raise InvalidCase("a forced EOS would be impossible")
    return {}


def is_forced(case: Case, steps: Any) -> Any:
    """At which steps a convention leaves no choice but EOS."""
    return (case.conventions["eos_at_cap"] != "optional") & (steps == case["max_length"] - 1)


def next_log_probs(case: Case, logits: Values, steps: Any) -> Ball:
    """[N,V]: what each next token adds to the score; -inf for one that cannot come."""
    log_probs = log_softmax(logit_ball(logits, case))
    forced = np.reshape(is_forced(case, steps), (-1, 1))
    if not forced.any():
        return log_probs
    if case.conventions["eos_at_cap"] == "forced_free":
        log_probs = log_probs.where(~forced)
    return log_probs.where(~forced | (np.arange(logits.shape[1]) == case["eos"]), -np.inf)


def summed(case: Case, total: Any, step_errors: Any, length: int) -> Any:
    """The allowance of a score. Its terms share a sign, so their magnitudes sum to |total|."""
    rounding = rounding_for(case)
    return step_errors + rounding.of_sum(length) * np.abs(total)


def penalised(case: Case, total: Any, allowance: Any, length: int, has_eos: Any) -> tuple[Any, Any]:
    """A finished score as it is reported, and its allowance."""
    conventions, rounding = case.conventions, rounding_for(case)
    counted = np.maximum(1, length - np.logical_and(has_eos, not conventions["eos_in_length"]))
    base = (5 + counted) / 6 if conventions["length_penalty_formula"] == "gnmt" else counted
    penalty = case.get("length_penalty", 0.0)
    divisor = base ** float(penalty)
    relative = rounding.store + rounding.accumulate * abs(penalty) * (1 + np.log(base))
    return total / divisor, (allowance + relative * np.abs(total)) / divisor + rounding.smallest


@dataclass(frozen=True)
class Walk:
    """A sequence as the decoder sees it, step by step."""

    logits: Values  # [n,V], before each token
    log_probs: Ball  # [n,V]
    chosen: Ball  # [n]
    score: float
    allowance: float


def walk(run: Run, source: int, tokens: tuple[int, ...]) -> Walk:
    walks = run.share(_walks)
    if (source, tokens) not in walks:
        walks[source, tokens] = _walk(run.case, source, tokens)
    return walks[source, tokens]


def _walks(run: Run) -> dict[tuple[int, tuple[int, ...]], Walk]:
    return {}


def _walk(case: Case, source: int, tokens: tuple[int, ...]) -> Walk:
    hashes = list(accumulate((case["bos"], *tokens[:-1]), advance, initial=source))[1:]
    steps = np.arange(len(tokens))
    logits = scripted_logits(case, np.array(hashes), source, steps)
    log_probs = next_log_probs(case, logits, steps)
    chosen = log_probs[steps, list(tokens)]
    total = chosen.value.sum()
    allowance = summed(case, total, chosen.radius.sum(), len(tokens))
    score, allowance = penalised(case, total, allowance, len(tokens), tokens[-1] == case["eos"])
    if np.isinf(total):
        allowance = 0.0
    elif max(abs(score), abs(total)) > chosen.rounding.largest:
        raise InvalidCase("a score is out of range")
    return Walk(logits, log_probs, chosen, float(score), float(allowance))
