"""A model as its laws see it: log-probabilities, and an allowance from its own rounding noise."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import cast

import numpy as np

from seqlaws.calls import Raised, Unsupported, describe_error
from seqlaws.dtypes import Values
from seqlaws.errors import UsageError, one_line
from seqlaws.expectations import Violation, expect, undecided
from seqlaws.model_protocol import Beams, Inspectable, Model, Scorer, Side, Tokens
from seqlaws.protocol import Array
from seqlaws_properties.models.cases import Batch, brief
from seqlaws_properties.search.hypotheses import Found

# The allowance is this many times the largest noise seen. That is of one path, a full pass alone,
# and distilgpt2's cached, padded steps lie four times as far from it.
SAFETY = 16
_DEEPEST = -200.0  # below this a token is impossible, however a model says so
_MOST_TELLING = 0.5  # with a larger allowance, in nats, agreement proves nothing
_LEAST_NOISE = 2e-6  # searches keep log-probabilities in float32


@contextmanager
def guard() -> Iterator[None]:
    """The context for running a model: whatever it raises becomes a verdict."""
    try:
        yield
    except NotImplementedError as error:
        raise Unsupported(one_line(str(error))) from error
    except Exception as error:
        raise Raised(describe_error(error)) from error


def log_probs(logits: Array) -> Values:
    values = np.array(logits, np.float64)
    values -= values.max(-1, keepdims=True)
    values -= np.log(np.exp(values).sum(-1, keepdims=True))
    return np.maximum(values, _DEEPEST, out=values)


def alone(model: Scorer, source: Tokens, target: Tokens) -> Values:
    """[T,V]: the full pass on one source. Every other way of running is compared with this."""
    with guard():
        return log_probs(model.full_pass([source], [target], "right"))[0]


def noise_between(model: Scorer, twin: Scorer, pairs: Sequence[tuple[Tokens, Tokens]]) -> float:
    """The largest difference in a log-probability, where the model gives any."""
    noise = _LEAST_NOISE
    for source, target in pairs:
        try:
            own = alone(model, source, target)
        except (Raised, Unsupported):
            continue  # the laws will meet this again, and report it
        try:
            noise = np.fmax(noise, np.abs(own - alone(twin, source, target)).max())
        except (Raised, Unsupported) as error:
            raise UsageError(f"cannot measure the model's noise: its copy {error}") from error
    return float(noise)


def finer(model: Scorer) -> Scorer:
    """A float64 model may still do some steps in float32, so it is held to that noise."""
    return model.at_precision("float32" if model.facts.dtype == "float64" else "float64")


class Subject:
    def __init__(self, model: Scorer, batches: Sequence[Batch]) -> None:
        # A law is given only the models that have what it calls.
        self.model, self.inside = cast(Model, model), cast(Inspectable, model)
        self.facts, self.generates = model.facts, isinstance(model, Model)
        pairs = [(source, batch.target) for batch in batches for source in batch.sources]
        # A fault in a backend must not pass for noise, so a trusted one is measured in its place.
        is_portable = isinstance(model, Inspectable) and model.facts.dtype in ("float32", "float64")
        measured = model.at_precision(model.facts.dtype) if is_portable else model
        self.noise = noise_between(measured, finer(model), pairs)
        self.allowance = SAFETY * self.noise
        self.alone = lru_cache(8)(lambda source, target: alone(model, source, target))
        self.generated = lru_cache(8)(self._generated)

    def rescored(self, source: Tokens, tokens: Tokens) -> Values:
        """[T,V] for tokens that the model generated."""
        found = self.alone(source, tokens)
        self.expect_shape(found, (len(tokens), found.shape[-1]), "a full pass")
        return found

    def full_pass(self, sources: Sequence[Tokens], targets: Sequence[Tokens], side: Side) -> Values:
        with guard():
            return log_probs(self.model.full_pass(sources, targets, side))

    def steps(
        self, sources: Sequence[Tokens], beams: Beams, side: Side | None = None
    ) -> Mapping[tuple[int, Tokens], Values]:
        with guard():
            found = self.model.cached_steps(sources, beams, side or self.facts.step_paddings[0])
        for row, prefix in ((r, p) for r in range(len(sources)) for live in beams for p in live):
            if (row, prefix) not in found:
                raise Violation(f"row {row} was never continued after {brief(prefix)}")
        return {key: log_probs(logits) for key, logits in found.items()}

    def along(self, sources: Sequence[Tokens], target: Tokens, side: Side | None = None) -> Values:
        """[B,T,V], by cached steps."""
        prefixes = [target[:step] for step in range(len(target))]
        found = self.steps(sources, [[prefix] for prefix in prefixes], side)
        return np.array([[found[row, p] for p in prefixes] for row in range(len(sources))])

    def _generated(
        self, sources: tuple[Tokens, ...], width: int, cap: int, penalty: float, eos: int
    ) -> list[list[Found]]:
        with guard():
            rows = self.model.generate(
                sources, beam_width=width, max_length=cap, length_penalty=penalty, eos=eos
            )
            found = [[Found(tuple(tokens), float(score)) for tokens, score in row] for row in rows]
        if len(found) != len(sources) or not all(row and all(t for t, _ in row) for row in found):
            raise Violation("generate left a source without a result, or gave an empty one")
        return found

    def expect_shape(self, got: Array, shape: tuple[int, ...], what: str) -> None:
        if np.shape(got) != shape:
            raise Violation(f"{what} has shape {np.shape(got)}, not {shape}")

    def expect_close(self, got: Array, expected: Array, what: str, terms: float = 1) -> None:
        """`terms` is how many log-probabilities are summed in each number."""
        self.expect_shape(got, np.shape(expected), what)
        expect(got, expected, terms * self.allowance, what, signal=np.inf)
        if self.allowance > _MOST_TELLING:
            undecided()
