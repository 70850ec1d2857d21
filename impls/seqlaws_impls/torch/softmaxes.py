"""Softmax and its logarithm. Torch's kernels subtract the maximum first, as the protocol needs."""

import torch
from torch import Tensor

from seqlaws_impls import validation

from .tensors import narrow, widen, widest

_CACHED = 2**17  # elements that fit a CPU core's own cache
_RUN = 64  # neighbouring tokens, when a large vocabulary is searched by runs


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


def top_tokens(logits: Tensor, count: int) -> Tensor:
    """[N,count]: the likeliest, in no order. They lie in the runs with the largest maxima."""
    rows, vocab_size = logits.shape
    runs = vocab_size // _RUN
    if runs < 4 * count or logits.numel() < 2**14:
        return logits.argmax(1, True) if count == 1 else logits.topk(count, sorted=False).indices
    peaks = logits[:, : runs * _RUN].unflatten(1, (runs, _RUN)).amax(2)
    best = peaks.topk(count, sorted=False).indices[..., None]
    tokens = torch.arange(_RUN, device=logits.device).add(best, alpha=_RUN).flatten(1)
    if vocab_size % _RUN:
        leftover = torch.arange(runs * _RUN, vocab_size, device=logits.device)
        tokens = torch.cat([tokens, leftover.expand(rows, -1)], 1)
    return tokens.gather(1, logits.gather(1, tokens).topk(count, sorted=False).indices)
