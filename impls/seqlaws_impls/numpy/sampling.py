"""The distribution that sampling draws from."""

import numpy as np

from seqlaws_impls import validation

from .arrays import Array, narrow, quiet, widen


@quiet
def sampling_probs(
    logits: Array, *, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Array:
    validation.check_sampling_probs(logits, temperature, top_k, top_p)
    weights = sampling_weights(logits, temperature, top_k, top_p)
    return narrow(weights / weights.sum(-1, keepdims=True), logits)


@quiet
def sampling_weights(
    logits: Array, temperature: float, top_k: int | None, top_p: float | None
) -> Array:
    """[B,V] in proportion to the probabilities, in float64, which holds any temperature.

    Tokens are ranked by their logits, which rounding has not yet merged into ties. They are
    dropped by multiplying, so that a NaN row stays NaN.
    """
    logits = widen(logits)
    top = logits.max(-1, keepdims=True)
    least = (
        np.partition(logits, -top_k)[:, -top_k, None] if top_k and top_k < logits.shape[1] else None
    )

    def weigh(values: Array) -> Array:
        weights: Array = np.subtract(values, top, dtype=np.float64)
        weights /= temperature
        np.exp(weights, out=weights)
        return weights if least is None else np.multiply(weights, values >= least, out=weights)

    weights = weigh(logits)
    if top_p is not None and top_p < 1:
        survivors = None if least is None else max(1, (logits >= least).sum(1).max())
        ranked = np.sort(logits)[:, ::-1][:, :survivors]  # many times faster than argsort
        mass = weigh(ranked).cumsum(1)
        weights *= _likeliest(logits, ranked, 1 + (mass[:, :-1] < top_p * mass[:, -1:]).sum(1))
    return weights


def _likeliest(logits: Array, ranked: Array, counts: Array) -> Array:
    """True for so many of each row's likeliest tokens. Of tied ones, the first are taken."""
    last = ranked[np.arange(len(ranked)), counts - 1, None]
    kept: Array = logits >= last
    excess = kept.sum(1) - counts
    if excess.any():
        tied = logits == last
        kept &= ~tied | (tied.cumsum(1) <= (tied.sum(1) - excess)[:, None])
    return kept
