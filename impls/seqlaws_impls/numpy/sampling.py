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
    weights: Array = np.subtract(logits, logits.max(-1, keepdims=True), dtype=np.float64)
    weights /= temperature
    np.exp(weights, out=weights)
    if top_k is not None and top_k < logits.shape[1]:
        weights *= logits >= np.partition(logits, -top_k)[:, -top_k, None]
    if top_p is not None and top_p < 1:
        weights *= _nucleus(logits, weights, top_p)
    return weights


def _nucleus(logits: Array, weights: Array, top_p: float) -> Array:
    """True for each token whose betters hold less than `top_p` of the mass."""
    rows = np.arange(len(logits))[:, None]
    order = np.argsort(-logits)
    mass = weights[rows, order].cumsum(-1)
    kept = np.ones(logits.shape, bool)
    kept[rows, order[:, 1:]] = mass[:, :-1] < top_p * mass[:, -1:]
    return kept
