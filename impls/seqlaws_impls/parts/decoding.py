"""The loops that feed a decoder one token for each source."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from seqlaws.protocol import Array, Decoder, Hypothesis
from seqlaws_impls.parts.arrays import at_targets, below_peak
from seqlaws_impls.validation import check_greedy_search

# Takes the logits [B,V] and the number of the step, from 0, and returns tokens [B].
Choose: TypeAlias = Callable[[Array, int], Array]


def rewired(decoder: Decoder, **changes: Any) -> Any:
    """The decoder with some attributes or methods replaced."""
    names = ("batch_size", "vocab_size", "bos", "eos", "start", "step", "select")
    return SimpleNamespace(**{name: getattr(decoder, name) for name in names} | changes)


def one_source(decoder: Decoder, row: int) -> Any:
    """A decoder for one source of the batch."""
    return rewired(
        decoder, batch_size=1, start=lambda: decoder.select(decoder.start(), np.array([row]))
    )


def log_probs(logits: Array) -> Array:
    """The log-softmax in float64."""
    shifted = below_peak(logits.astype(np.float64))
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def likeliest(logits: Array, step: int) -> Array:
    return logits.argmax(-1)


def fed(decoder: Decoder, steps: int, choose: Choose) -> Array:
    """The logits [B,T,V] of a decoder that is fed BOS and then what `choose` returns."""
    state, tokens = decoder.start(), np.full(decoder.batch_size, decoder.bos)
    outputs = []
    for step in range(steps):
        logits, state = decoder.step(state, tokens)
        outputs.append(logits.copy())
        tokens = choose(logits, step)
    return np.stack(outputs, 1)


def walk(
    decoder: Decoder,
    max_length: int,
    choose: Choose,
    *,
    eos_at_cap: str = "optional",
    score: Callable[[Array, Array], Array] = lambda logits, tokens: at_targets(
        log_probs(logits), tokens
    ),
    ended: Callable[[Array, Array], Array] = np.logical_or,
) -> list[Hypothesis]:
    """A greedy or sampling search that steps every row until the last one ends.

    `score` gives the worth of each row's token. `ended` says which rows are over, given which
    were already and which have just emitted EOS.
    """
    check_greedy_search(max_length)
    batch = decoder.batch_size
    state, tokens = decoder.start(), np.full(batch, decoder.bos)
    over, lengths, totals = np.zeros(batch, bool), np.zeros(batch, int), np.zeros(batch)
    columns: list[Array] = []
    while len(columns) < max_length and not over.all():
        logits, state = decoder.step(state, tokens)
        forced = len(columns) == max_length - 1 and eos_at_cap != "optional"
        tokens = np.full(batch, decoder.eos) if forced else choose(logits, len(columns))
        if not (forced and eos_at_cap == "forced_free"):
            totals += np.where(over, 0, score(logits, tokens))
        columns.append(tokens)
        lengths += ~over
        over = ended(over, tokens == decoder.eos)
    rows = zip(np.stack(columns, 1).tolist(), lengths, totals.tolist(), strict=True)
    return [(row[:length], total) for row, length, total in rows]
