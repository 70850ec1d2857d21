"""The inputs that a model is tried on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqlaws.errors import UsageError
from seqlaws.model_protocol import Facts, Scorer, Tokens

STEPS = 8
_LONG = 300  # where a model has no limit or window to go by
_LONGEST_TRIED_WHOLE = 1024
_MOST_PROMPT_TOKENS = 8192
_BATCH = 3


@dataclass(frozen=True)
class Batch:
    """Sources of unequal lengths, and one target that follows each of them."""

    sources: tuple[Tokens, ...]
    target: Tokens

    @property
    def longest(self) -> int:
        return max(map(len, self.sources))

    def cut(self, source_tokens: int, target_tokens: int) -> "Batch":
        return Batch(tuple(s[:source_tokens] for s in self.sources), self.target[:target_tokens])

    def shown(self) -> list[str]:
        sources = [f"source {row}: {brief(source)}" for row, source in enumerate(self.sources)]
        return [*sources, f"target: {brief(self.target)}"]


def brief(tokens: Tokens) -> str:
    if len(tokens) <= 10:
        return str(list(tokens))
    return f"[{', '.join(map(str, tokens[:5]))}, ..., {tokens[-1]}] ({len(tokens)} tokens)"


def room_for_source(facts: Facts, steps: int) -> int:
    return (facts.longest or 10**9) - (steps if facts.is_one_sequence else 0)


def encoded(model: Scorer, prompts: Sequence[str]) -> list[Tokens]:
    sources, most = [], min(room_for_source(model.facts, STEPS), _MOST_PROMPT_TOKENS)
    for number, prompt in enumerate(prompts, 1):
        source = model.encode(prompt)
        if source is None:
            raise UsageError("prompts need a tokenizer, and this model comes without one")
        if not 1 <= len(source) <= most:
            raise UsageError(f"prompt {number} has {len(source)} tokens; from 1 to {most} fit")
        sources.append(source)
    return sources


def batches(model: Scorer, prompts: Sequence[str] | None, seed: int) -> list[Batch]:
    """From short to long, so that the first failure is a small one."""
    rng, facts = np.random.default_rng(abs(seed)), model.facts

    def drawn(length: int) -> Tokens:
        return tuple(rng.choice(facts.ordinary_tokens, length).tolist())

    if prompts is None:
        return [
            Batch(tuple(drawn(min(n, room_for_source(facts, steps))) for n in sizes), drawn(steps))
            for sizes, steps in _sizes(facts)
        ]
    sources = sorted(encoded(model, prompts), key=len)
    groups = [sources[start : start + _BATCH] for start in range(0, len(sources), _BATCH)]
    for group in groups:
        if len(group[0]) == len(group[-1]):  # something must be padded
            group.append(group[0][: len(group[0]) // 2] or group[0] * 2)
    return [Batch(tuple(group), drawn(STEPS)) for group in groups]


def _sizes(facts: Facts) -> list[tuple[tuple[int, ...], int]]:
    """The lengths of each batch's sources, and of its target."""
    limit = facts.longest or 10**9
    steps = min(STEPS, limit // 2)
    spans = sorted({span for span in facts.spans if 1 < span < limit})
    sizes: list[tuple[tuple[int, ...], int]] = [((2, 1), steps), ((5, 9, 3), steps)]
    sizes.append(((17, 70, 33), steps))
    # One source crosses the span while it is being continued, and the other starts beyond it.
    sizes += [((max(1, span - 3), span + 9), steps) for span in spans]
    # An encoder-decoder's target has positions of its own, which must pass the spans too.
    beyond = 0 if facts.is_one_sequence else max(spans, default=0) + 12
    sizes.append(((3, 6), min(max(40, beyond), _LONGEST_TRIED_WHOLE, limit - 6)))
    sizes.append(((limit if limit <= _LONGEST_TRIED_WHOLE else _LONG, 4), steps))
    return [(sources, max(1, target)) for sources, target in sizes]
