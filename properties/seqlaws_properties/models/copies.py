"""A converted model says something else: is that rounding, or a bug?

The copy decodes greedily by itself, as it would in use. The original is then given the copy's
tokens, so the two are compared on the same prefix at every step, even after they would have parted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from seqlaws.calls import Raised, Unsupported
from seqlaws.dtypes import Values
from seqlaws.errors import UsageError
from seqlaws.expectations import Violation, expect
from seqlaws.model_protocol import Copy, Facts, Model, Tokens
from seqlaws.results import Result
from seqlaws.trials import Outcome, quietly
from seqlaws_properties.models.cases import batches, brief, encoded, room_for_source
from seqlaws_properties.models.judging import failure_of, result_of
from seqlaws_properties.models.subject import SAFETY, alone, finer, guard, log_probs, noise_between

_STEPS = 24
_SENTENCES = (
    "The ferry leaves at seven, unless the wind turns.",
    "translate English to German: My sister keeps bees behind the old station.",
    "summarize: Rain fell for nine days. By the tenth the river had covered the lower road, "
    "and the school had moved its classes to the hall on the hill.",
)
_FULL = ("float32", "float64")
_IMITABLE = ("float16", "bfloat16", "int8", "int16")
_COARSE_SAFETY = 3  # coarse noise is large and steady, so it needs less headroom
_KL_SAFETY = 4  # twice the drift, since a divergence grows as its square
_MOST_TELLING = 1.0  # with larger allowances, in nats, agreement proves nothing


@dataclass(frozen=True)
class _Allowed:
    drift: float
    divergence: float  # on average over all steps
    basis: str


@dataclass(frozen=True)
class _Trace:
    """One greedy run of the copy, step by step."""

    source: Tokens
    tokens: Tokens
    drift: Values  # the largest difference in a log-probability
    divergence: Values  # Kullback-Leibler, from the original to the copy
    preferred: Tokens  # the original's own choice
    margin: Values  # by how much the original prefers it to the copy's


def copy_agrees_with_original(got: Values, expected: Values, allowance: float) -> None:
    """At every step the copy's log-probabilities are within rounding of the original's."""
    first = int(np.argmax(~(np.abs(got - expected).max(-1) <= allowance)))
    expect(got[: first + 1], expected[: first + 1], allowance, "the log-probability")


def copy_ends_on_the_same_token(copy: Facts, original: Facts) -> None:
    """The copy takes the same token for EOS."""
    # A converter may keep only one of several, or add one where there was none.
    if original.eos and (not copy.eos or not set(copy.eos) <= set(original.eos)):
        raise Violation(f"the copy's EOS is {list(copy.eos)}, not {list(original.eos)}")


def copy_loads_every_weight(copy: Facts, original: Facts) -> None:
    """The copy holds each weight that its config calls for, and no layer more."""
    if problems := [one for one in copy.load_problems if one not in original.load_problems]:
        raise Violation("; ".join(problems))


COPY_LAWS = (copy_agrees_with_original, copy_ends_on_the_same_token, copy_loads_every_weight)


def judge_copy(
    model: Model,
    copy: Copy,
    name: str,
    prompts: Sequence[str] | None,
    seed: int,
    progress: Callable[[int, int], None],
) -> list[Result]:
    dtype = copy.facts.dtype
    with quietly():
        results = [_agreement(model, copy, name, _runs(model, prompts, seed), progress)]
    for law in COPY_LAWS[1:]:
        failure = None
        try:
            law(copy.facts, model.facts)
        except Violation as violation:
            failure = failure_of(law, violation, [], [])
        results.append(result_of(law, name, dtype, [Outcome("held")], failure, ""))
    return results


def _runs(model: Model, prompts: Sequence[str] | None, seed: int) -> list[tuple[Tokens, int]]:
    """Each source, and for how many steps it is continued."""
    facts = model.facts
    if prompts is None:
        sentences = filter(None, map(model.encode, _SENTENCES))
        runs = [(source[: room_for_source(facts, 1)], _STEPS) for source in sentences]
        runs += [(max(one.sources, key=len), len(one.target)) for one in batches(model, None, seed)]
    else:
        runs = [(source, _STEPS) for source in encoded(model, prompts)]
    room = [(facts.longest or 10**9) - len(source) * facts.is_one_sequence for source, _ in runs]
    return [(source, min(steps, most)) for (source, steps), most in zip(runs, room, strict=True)]


def _compare(model: Model, copy: Copy, source: Tokens, steps: int) -> tuple[Tokens, Values, Values]:
    with guard():
        tokens, logits = copy.greedy_steps(source, steps)
    if len(tokens) != len(logits) or not tokens:
        raise Violation(f"the copy gave {len(tokens)} tokens and {len(logits)} rows of logits")
    try:
        expected = alone(model, source, tokens)
    except (Raised, Unsupported) as error:
        if max(tokens) > max(model.facts.ordinary_tokens):
            raise Violation(
                f"the copy chose token {max(tokens)}, which the original lacks"
            ) from None
        raise UsageError(f"the original {error}") from error
    shared = min(expected.shape[-1], np.shape(logits)[-1])  # a converter may trim unused ids
    return tokens, log_probs(np.asarray(logits)[:, :shared]), log_probs(expected[:, :shared])


def _agreement(
    model: Model,
    copy: Copy,
    name: str,
    runs: list[tuple[Tokens, int]],
    progress: Callable[[int, int], None],
) -> Result:
    law, dtype = copy_agrees_with_original, copy.facts.dtype
    traces: list[_Trace] = []
    for source, steps in runs:
        progress(len(traces), len(runs))
        try:
            traces.append(_trace(source, *_compare(model, copy, source, steps)))
        except Unsupported as error:
            return result_of(law, name, dtype, [Outcome("skipped", note=str(error))], None, "")
        except Violation as violation:
            failure = failure_of(law, violation, [f"source: {brief(source)}"], [])
            return result_of(law, name, dtype, [Outcome("broken")], failure, "")

    allowed = _allowed(model, dtype, traces)
    wrong = next((one for one in traces if not one.drift.max() <= allowed.drift), None)
    if wrong is None and _mean_divergence(traces) > allowed.divergence:
        wrong = max(traces, key=lambda one: one.divergence.mean())
    findings = [
        _first_parting(model, [wrong, *traces] if wrong else traces),
        _drift(traces),
        allowed.basis,
    ]
    if wrong:
        step, excess = _first_excess(model, copy, wrong, allowed.drift)
        findings.insert(0, f"a bug, not rounding: {step}")
        failure = failure_of(law, excess, [f"source: {brief(wrong.source)}"], findings)
        return result_of(law, name, dtype, [Outcome("broken")] * len(traces), failure, "")
    is_decided = min(allowed.drift, allowed.divergence) <= _MOST_TELLING
    used = _mean_divergence(traces) / allowed.divergence
    outcomes = [
        Outcome(
            "held" if is_decided else "inconclusive",
            max(used, float(one.drift.max() / allowed.drift)),
        )
        for one in traces
    ]
    verdict = "rounding, not a bug" if dtype in _FULL else f"no more than rounding to {dtype} gives"
    verdict = verdict if is_decided else "rounding or a bug: at this precision it cannot be told"
    return result_of(law, name, dtype, outcomes, None, "\n".join([verdict, *findings]))


def _first_excess(
    model: Model, copy: Copy, trace: _Trace, allowance: float
) -> tuple[str, Violation]:
    """Where a wrong run goes wrong. Its numbers were too large to keep, so it is made again."""
    if trace.drift.max() <= allowance:
        return "the drift is too large on average", Violation("the mean KL is past its allowance")
    step = f"step {np.argmax(~(trace.drift <= allowance))} is the first that is past the allowance"
    try:
        _, got, expected = _compare(model, copy, trace.source, len(trace.tokens))
        copy_agrees_with_original(got, expected, allowance)
    except Violation as violation:
        return step, violation
    return step, Violation("the copy gave other numbers when it was run again")


def _trace(source: Tokens, tokens: Tokens, got: Values, expected: Values) -> _Trace:
    chosen = expected[range(len(tokens)), np.minimum(tokens, expected.shape[-1] - 1)]
    return _Trace(
        source,
        tokens,
        drift=np.abs(got - expected).max(-1),
        divergence=(np.exp(expected) * (expected - got)).sum(-1),
        preferred=tuple(expected.argmax(-1).tolist()),
        margin=expected.max(-1) - chosen,
    )


def _mean_divergence(traces: list[_Trace]) -> float:
    return abs(float(np.concatenate([one.divergence for one in traces]).mean()))


def _allowed(model: Model, dtype: str, traces: list[_Trace]) -> _Allowed:
    """How far rounding alone takes the original, on the same tokens, at the copy's precision."""
    if dtype not in (*_FULL, *_IMITABLE):
        return _Allowed(np.inf, np.inf, f"no allowance is known for {dtype} weights")
    drift = SAFETY * noise_between(model, finer(model), [(t.source, t.tokens) for t in traces])
    if dtype in _FULL:
        return _Allowed(drift, np.inf, f"allowed: {drift:.2g}, {SAFETY} times the original's noise")
    twin = model.at_precision(dtype)
    rounded = [
        _trace(t.source, t.tokens, *(alone(one, t.source, t.tokens) for one in (twin, model)))
        for t in traces
    ]
    drift += _COARSE_SAFETY * max(float(one.drift.max()) for one in rounded)
    # Integers throw unlikely tokens so far that the largest drift alone would tell little.
    divergence = _KL_SAFETY * _mean_divergence(rounded) if dtype.startswith("int") else np.inf
    limits = f"{drift:.2g}" + (f" and a mean KL of {divergence:.2g}" if divergence < np.inf else "")
    basis = f"allowed: {limits}, from the original rounded to {dtype}; a smaller fault goes unseen"
    return _Allowed(drift, divergence, basis)


def _drift(traces: list[_Trace]) -> str:
    drift = np.concatenate([one.drift for one in traces])
    same = np.concatenate([np.equal(one.tokens, one.preferred) for one in traces])
    return (
        f"drift: at most {drift.max():.2g} in a log-probability; "
        f"mean KL {_mean_divergence(traces):.2g}; "
        f"the same token at {same.sum()} of {len(same)} steps"
    )


def _first_parting(model: Model, traces: list[_Trace]) -> str:
    for trace in traces:
        for step, (taken, preferred) in enumerate(zip(trace.tokens, trace.preferred, strict=True)):
            if taken != preferred:
                return (
                    f"outputs part at step {step} of source {brief(trace.source)}: the copy takes "
                    f"{model.spell(taken)}, and the original prefers {model.spell(preferred)} "
                    f"by a margin of {trace.margin[step]:.2g}"
                )
            if taken in model.facts.eos:
                break
    return "the greedy outputs are the same"
