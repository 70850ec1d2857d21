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
    source, steps = runs[0]
    try:
        for source, steps in runs:
            progress(len(traces), len(runs))
            traces.append(_trace(source, *_compare(model, copy, source, steps)))
        allowance, basis = _allowance(model, dtype, traces)
        findings = [_drift(traces), _first_parting(model, traces), basis]
        if wrong := next((one for one in traces if not one.drift.max() <= allowance), None):
            source, step = wrong.source, int(np.argmax(~(wrong.drift <= allowance)))
            findings = [
                f"a bug, not rounding: step {step} is the first that is past the allowance",
                _first_parting(model, [wrong, *traces]),
                *findings[::2],
            ]
            law(*_compare(model, copy, source, len(wrong.tokens))[1:], allowance)
            raise Violation("the copy gave other numbers when it was run again")
    except Unsupported as error:
        return result_of(law, name, dtype, [Outcome("skipped", note=str(error))], None, "")
    except Violation as violation:
        found = findings if len(traces) == len(runs) else []
        failure = failure_of(law, violation, [f"source: {brief(source)}"], found)
        return result_of(law, name, dtype, [Outcome("broken")] * max(1, len(traces)), failure, "")
    is_decided = allowance < np.inf
    outcomes = [
        Outcome("held" if is_decided else "inconclusive", float(one.drift.max() / allowance))
        for one in traces
    ]
    verdict = "rounding, not a bug" if is_decided else "rounding or a bug: it cannot be told"
    return result_of(law, name, dtype, outcomes, None, "\n".join([verdict, *findings]))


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


def _allowance(model: Model, dtype: str, traces: list[_Trace]) -> tuple[float, str]:
    """How far rounding alone takes the original, at the copy's precision; and that in words."""
    pairs = [(one.source, one.tokens) for one in traces]
    if dtype not in (*_FULL, *_IMITABLE):
        return np.inf, f"no allowance is known for {dtype} weights"
    noise = noise_between(model, finer(model), pairs)
    allowance, basis = SAFETY * noise, f"{SAFETY} times the original's own noise"
    if dtype in _IMITABLE:
        allowance += _COARSE_SAFETY * noise_between(model, model.at_precision(dtype), pairs)
        basis = (
            f"{_COARSE_SAFETY} times the drift of the original when it is rounded to {dtype}; "
            "a smaller fault would go unseen"
        )
    return allowance, f"allowance: {allowance:.2g}, which is {basis}"


def _drift(traces: list[_Trace]) -> str:
    drift = np.concatenate([one.drift for one in traces])
    same = np.concatenate([np.equal(one.tokens, one.preferred) for one in traces])
    divergence = np.concatenate([one.divergence for one in traces]).mean()
    return (
        f"drift: at most {drift.max():.2g} in a log-probability; mean KL {abs(divergence):.2g}; "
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
