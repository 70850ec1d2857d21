"""Softmax and its logarithm. Torch's kernels subtract the maximum first, as the protocol needs."""

from torch import Tensor

from seqlaws_impls import validation

from .tensors import narrow, widen, widest


def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    validation.check_softmax(x, axis)
    return narrow(widen(x).softmax(axis), x)


def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    validation.check_softmax(x, axis)
    return narrow(widen(x).log_softmax(axis), x)


def log_probs_of(logits: Tensor, tokens: Tensor) -> Tensor:
    """[N,V], [N,K] -> [N,K]: the log-softmax at these tokens, wide enough to be summed for long."""
    return widest(widen(logits).log_softmax(-1).gather(-1, tokens))
