"""Softmax and its logarithm. Torch's kernels subtract the maximum first, as the protocol needs."""

from math import isqrt

import torch
from torch import Tensor

from seqlaws_impls import validation

from .tensors import narrow, widen, widest

_CACHED = 2**17  # elements that fit a CPU core's own cache


def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    validation.check_softmax(x, axis)
    return narrow(widen(x).softmax(axis), x)


def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    validation.check_softmax(x, axis)
    return narrow(widen(x).log_softmax(axis), x)


def log_probs_of(logits: Tensor, tokens: Tensor) -> Tensor:
    """[N,V], [N,K] -> [N,K]: the log-softmax at these tokens, wide enough to be summed for long."""
    if logits.numel() <= _CACHED or not logits.is_cpu:
        return widest(widen(logits).log_softmax(-1).gather(-1, tokens))
    rows = max(1, torch.get_num_threads() * _CACHED // logits.shape[1])
    blocks = zip(logits.split(rows), tokens.split(rows), strict=True)
    return widest(torch.cat([widen(x).log_softmax(-1).gather(-1, ids) for x, ids in blocks]))


def run_peaks(logits: Tensor, run: int) -> Tensor:
    """[N,runs]: the maximum of each run of neighbouring tokens. The last may be shorter."""
    if run == 1:
        return logits
    whole = logits.shape[1] // run * run
    peaks: Tensor = logits.narrow(1, 0, whole).unflatten(1, (-1, run)).amax(2)
    if whole == logits.shape[1]:
        return peaks
    return torch.cat([peaks, logits[:, whole:].amax(1, True)], 1)


def run_length(logits: Tensor) -> int:
    """Torch finds maxima far faster than their places, so many are searched by runs first."""
    vocab_size = logits.shape[1]
    return 1 if logits.numel() < 2**14 or vocab_size < 128 else 32 * (1 + isqrt(vocab_size) // 50)


def likeliest(logits: Tensor) -> Tensor:
    """[N]: the argmax."""
    best = run_peaks(logits, run := run_length(logits)).argmax(1, True)
    if run > 1:
        tokens = torch.arange(run, device=logits.device).add(best, alpha=run)
        tokens.clamp_(max=logits.shape[1] - 1)
        best = tokens.gather(1, logits.gather(1, tokens).argmax(1, True))
    return best[:, 0]
