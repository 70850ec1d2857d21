"""Sampling filters, with ties broken in favour of the last token."""

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls.parts.arrays import below_peak, normalised


def best_first(values: Array) -> Array:
    """The indices that sort the last axis downwards."""
    return np.argsort(values, kind="stable")[..., ::-1]


def exactly_top_k(logits: Array, top_k: int | None) -> Array:
    """The logits with all but k of each row made impossible."""
    kept = logits.copy()
    if top_k is not None:
        np.put_along_axis(kept, best_first(logits)[:, top_k:], -np.inf, -1)
    return kept


def tempered_probs(logits: Array, temperature: float) -> Array:
    """The softmax at a temperature, in float64."""
    return normalised(np.exp(below_peak(logits.astype(np.float64)) / temperature))


def nucleus(probs: Array, top_p: float | None) -> Array:
    """The fewest likeliest tokens whose mass reaches p, renormalised."""
    if top_p is None or top_p == 1:
        return probs
    order = best_first(probs)
    ranked = np.take_along_axis(probs, order, -1)
    ranked[:, 1:] *= ranked.cumsum(-1)[:, :-1] < top_p
    kept = np.empty_like(probs)
    np.put_along_axis(kept, order, ranked, -1)
    return normalised(kept)


def inverse_cdf(probs: Array, uniforms: Array) -> Array:
    """One token for each row of probs [N,V], given a draw from [0, 1) for each or for all."""
    cumulative = probs.astype(np.float64).cumsum(-1)
    return (cumulative <= np.reshape(uniforms, (-1, 1)) * cumulative[:, -1:]).sum(-1)
