"""Right torch operations with backward passes of their own, or other routes through autodiff."""

from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from seqlaws.protocol import Array
from seqlaws_impls import torch as bundled
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.autodiff import with_backward
from seqlaws_impls.validation import check_scored_targets


@unusual("softmax", library="torch", dtypes=("float32", "float64"))
def softmax_with_a_written_backward(x: Array, *, axis: int = -1) -> Array:
    probs = x.detach().softmax(axis)

    def backward(upstream: Array) -> Array:
        return probs * upstream - probs * (probs * upstream).sum(axis, keepdim=True)

    return with_backward(probs, x, backward)


@unusual("sequence_log_prob", library="torch")
def log_prob_with_a_fused_backward(logits: Array, targets: Array, lengths: Array) -> Array:
    check_scored_targets(logits, targets, lengths)
    real = (torch.arange(targets.shape[1]) < lengths[:, None])[..., None]
    log_probs, chosen = logits.detach().log_softmax(2), targets[..., None]

    def backward(upstream: Array) -> Array:
        slopes = torch.zeros_like(log_probs).scatter(2, chosen, 1) - log_probs.exp()
        return torch.where(real, slopes * upstream[:, None, None], 0)

    total = torch.where(real, log_probs.gather(2, chosen), 0).sum((1, 2))
    return with_backward(total, logits, backward)


@unusual("gru", library="torch")
def gru_recomputed_in_the_backward_pass(*arguments: Any, **options: Any) -> Any:
    return checkpoint(bundled.gru, *arguments, use_reentrant=False, **options)


@unusual("rnn", library="torch", conventions={"outputs_at_padding": "unspecified"})
def rnn_leaves_its_input_at_padding(x: Array, lengths: Array, weights: Any, **options: Any) -> Any:
    outputs, final = bundled.rnn(x, lengths, weights, **options)
    real = (torch.arange(x.shape[1]) < lengths[:, None])[..., None]
    return torch.where(real, outputs, x[..., :1]), final


@unusual("log_softmax", library="torch", dtypes=("float64",))
def log_softmax_differentiated_through_its_leader(x: Array) -> Array:
    leader = x.argmax(-1, keepdim=True)
    gaps = x - x.gather(-1, leader)
    return gaps - gaps.exp().scatter(-1, leader, 0).sum(-1, keepdim=True).log1p()
