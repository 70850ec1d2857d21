"""torch.nn and its functional kernels as a backend. The protocol's defaults are PyTorch's own.

Its other modes are attributes, listed at the end: `torch-native:flash`, for one.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from seqlaws.names import OPERATION_NAMES
from seqlaws_impls import validation

if TYPE_CHECKING:
    from seqlaws.protocol import MultiHeadWeights, RecurrentWeights

array_library = "torch"
dtypes = ("float16", "bfloat16", "float32", "float64")

conventions = {"nan_in_input": "propagates"}

_IGNORED = -100


def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return functional.softmax(x, axis)


def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return functional.log_softmax(x, axis)


def sequence_log_prob(logits: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    return -cross_entropy(logits, targets, lengths, reduction="none").sum(1)


def cross_entropy(
    logits: Tensor,
    targets: Tensor,
    lengths: Tensor,
    *,
    reduction: str = "token_mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    validation.check_lengths(lengths, logits, "logits")  # Torch sees only the labels made of them.
    padding = torch.arange(targets.shape[1], device=lengths.device) >= lengths[:, None]
    loss = functional.cross_entropy(
        logits.flatten(0, 1),
        targets.masked_fill(padding, _IGNORED).flatten(),
        ignore_index=_IGNORED,
        reduction={"token_mean": "mean", "sequence_mean": "sum"}.get(reduction, reduction),
        label_smoothing=label_smoothing,
    )
    if reduction == "none":
        return loss.reshape(targets.shape)
    return loss / len(targets) if reduction == "sequence_mean" else loss


def embed(table: Tensor, tokens: Tensor) -> Tensor:
    return functional.embedding(tokens, table)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.linear(x, weight, bias)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, *, eps: float = 1e-5) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, bias, eps)


def rnn(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    *,
    h0: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, ...]:
    return _run_packed(nn.RNN, x, lengths, weights, [h0], reverse)


def gru(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    *,
    h0: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, ...]:
    return _run_packed(nn.GRU, x, lengths, weights, [h0], reverse)


def lstm(
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    *,
    h0: Tensor | None = None,
    c0: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, ...]:
    return _run_packed(nn.LSTM, x, lengths, weights, [h0, c0], reverse)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    if causal and mask is not None:  # The kernel takes one or the other.
        mask, causal = mask & _causal_mask(q, k), False
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1]
    )


def multi_head_attention(
    x: Tensor,
    memory: Tensor,
    weights: MultiHeadWeights,
    heads: int,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
    need_weights: bool = False,
) -> Tensor:
    batch, queries, width = x.shape
    if causal:  # Here `is_causal` is only a hint about a mask that must be passed anyway.
        mask = _causal_mask(x, memory) if mask is None else mask & _causal_mask(x, memory)
    blocked = None
    if mask is not None:
        blocked = ~mask.expand(batch, heads, queries, memory.shape[1]).flatten(0, 1)
    parameters = {
        "in_proj_weight": torch.cat([weights.w_q, weights.w_k, weights.w_v]),
        "in_proj_bias": torch.cat([weights.b_q, weights.b_k, weights.b_v]),
        "out_proj.weight": weights.w_o,
        "out_proj.bias": weights.b_o,
    }
    layer = nn.MultiheadAttention(width, heads, batch_first=True, device="meta")
    options = {"attn_mask": blocked, "need_weights": need_weights}
    result: Tensor = torch.func.functional_call(layer, parameters, (x, memory, memory), options)[0]
    return result


def _causal_mask(queries: Tensor, keys: Tensor) -> Tensor:
    return queries.new_ones(queries.shape[-2], keys.shape[-2], dtype=torch.bool).tril()


def _run_packed(
    kind: Any,
    x: Tensor,
    lengths: Tensor,
    weights: RecurrentWeights,
    initial: list[Tensor | None],
    reverse: bool,
) -> tuple[Tensor, ...]:
    """Torch reads backward only as the second half of a bidirectional layer, so that is taken."""
    batch, time, features = x.shape
    width = weights.w_hh.shape[1]
    suffixes = ("_l0", "_l0_reverse") if reverse else ("_l0",)
    parameters = {
        name + suffix: weight.contiguous()
        for name, weight in zip(
            ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), weights, strict=True
        )
        for suffix in suffixes
    }
    states = tuple(
        (x.new_zeros(batch, width) if state is None else state).repeat(len(suffixes), 1, 1)
        for state in initial
    )
    # On the meta device a layer allocates nothing and draws no random weights.
    layer = kind(features, width, bidirectional=reverse, device="meta")
    packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
    arguments = (packed, states if kind is nn.LSTM else states[0])
    packed, final = torch.func.functional_call(layer, parameters, arguments)
    outputs, _ = pad_packed_sequence(packed, batch_first=True, total_length=time)
    return outputs[..., -width:], *(state[-1] for state in (final if kind is nn.LSTM else [final]))


def _mode(device: str = "cpu", **attributes: Any) -> SimpleNamespace:
    shared = {"array_library": array_library, "dtypes": dtypes, "conventions": conventions}
    return SimpleNamespace(**shared | attributes, device=device)


def _only(kernel: SDPBackend, device: str = "cpu") -> SimpleNamespace:
    """Attention by one fused kernel. What it does not take is skipped."""

    def forced(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
        try:
            with sdpa_kernel(kernel):
                return attention(q, k, v, **options)
        except RuntimeError as error:
            if str(error).startswith(("No available kernel", "No viable backend")):
                raise NotImplementedError("this kernel does not take these inputs") from error
            raise

    return _mode(device, attention=forced)


math, flash = _only(SDPBackend.MATH), _only(SDPBackend.FLASH_ATTENTION)
need_weights = _mode(
    multi_head_attention=partial(multi_head_attention, need_weights=True),
    conventions=conventions | {"empty_attention_row": "nan"},
)
cuda = _mode("cuda", **{op: one for op, one in globals().items() if op in OPERATION_NAMES})
cuda_flash = _only(SDPBackend.FLASH_ATTENTION, "cuda")
cuda_efficient = _only(SDPBackend.EFFICIENT_ATTENTION, "cuda")
cuda_cudnn = _only(SDPBackend.CUDNN_ATTENTION, "cuda")
