"""The distribution that sampling draws from."""

import torch
from torch import Tensor

from seqlaws_impls import validation

from .tensors import narrow, widest


def sampling_probs(
    logits: Tensor,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Tensor:
    validation.check_sampling_probs(logits, temperature, top_k, top_p)
    weights = sampling_weights(logits, temperature, top_k, top_p)
    return narrow(weights / weights.sum(-1, keepdim=True), logits)


def sampling_weights(
    logits: Tensor, temperature: float, top_k: int | None, top_p: float | None
) -> Tensor:
    """[B,V] in proportion to the probabilities, in float64, which holds any temperature.

    Tokens are ranked by their logits, which rounding has not yet merged into ties. They are
    dropped by multiplying, so that a NaN row stays NaN.
    """
    wide = widest(logits)
    weights = ((wide - wide.amax(-1, keepdim=True)) / temperature).exp()
    survivors = logits.shape[1]
    if top_k is not None and top_k < survivors:
        kept = logits >= logits.topk(top_k).values[:, -1:]
        weights, survivors = weights * kept, max(1, int(kept.sum(1).max()))
    if top_p is not None and top_p < 1:
        weights = weights * _nucleus(logits.topk(survivors).indices, weights, top_p)
    return weights


def _nucleus(order: Tensor, weights: Tensor, top_p: float) -> Tensor:
    """True for each token whose betters hold less than `top_p`. `order` ranks all with weight."""
    mass = weights.gather(-1, order).cumsum(-1)
    kept = torch.ones_like(weights, dtype=torch.bool)
    return kept.scatter_(-1, order[:, 1:], mass[:, :-1] < top_p * mass[:, -1:])
