"""The distribution that sampling draws from."""

from bisect import bisect_left
from itertools import accumulate
from math import exp, isnan

from seqlaws_impls import validation

from .lists import Matrix, Vector
from .softmaxes import normalise


def sampling_probs(
    logits: Matrix,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Matrix:
    validation.check_sampling_probs(logits, temperature, top_k, top_p)
    return [normalise(sampling_weights(row, temperature, top_k, top_p)) for row in logits]


def sampling_weights(
    logits: Vector, temperature: float, top_k: int | None, top_p: float | None
) -> Vector:
    """Weights in proportion to the probabilities.

    Tokens are ranked by their logits, which rounding has not yet merged into ties.
    """
    peak = max(logits)
    weights = [exp((logit - peak) / temperature) for logit in logits]
    if isnan(sum(weights)):  # NaN has no rank, and a filter must not hide it.
        return weights
    if top_k is not None and top_k < len(logits):
        floor = sorted(logits)[-top_k]
        weights = [w if logit >= floor else 0.0 for w, logit in zip(weights, logits, strict=True)]
    if top_p is not None and top_p < 1:
        order = sorted(range(len(logits)), key=logits.__getitem__, reverse=True)
        mass = list(accumulate(map(weights.__getitem__, order)))
        for token in order[bisect_left(mass, top_p * mass[-1]) + 1 :]:
            weights[token] = 0.0
    return weights
