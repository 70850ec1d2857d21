"""torch operations with a wrong gradient, or a result that depends on whether autodiff is on."""

from typing import Any

import torch

from seqlaws.protocol import Array, RecurrentWeights
from seqlaws_impls import torch as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.autodiff import with_backward, with_gradient_of


@faulty("log_softmax", "gradient", library="torch")
def log_softmax_backward_assumes_upstream_of_ones(x: Array, *, axis: int = -1) -> Array:
    result = bundled.log_softmax(x.detach(), axis=axis)
    return with_backward(result, x, lambda upstream: upstream * (1 - x.shape[axis] * result.exp()))


@faulty("softmax", "strides", library="torch")
def softmax_backward_reads_upstream_as_packed(x: Array, *, axis: int = -1) -> Array:
    def as_packed(upstream: Array) -> Array:
        in_memory = sorted(range(upstream.ndim), key=upstream.stride, reverse=True)
        return upstream.permute(in_memory).reshape(upstream.shape)

    result = bundled.softmax(x, axis=axis)
    return with_backward(result, result, as_packed)


@faulty("sequence_log_prob", "gradient", library="torch")
def log_prob_gradient_is_nan_at_impossible_tokens(
    logits: Array, *arguments: Any, **_: Any
) -> Array:
    logits = with_backward(logits, logits, lambda gradient: gradient + 0 * logits.detach())
    return bundled.sequence_log_prob(logits, *arguments)


@faulty("cross_entropy", "gradient", library="torch")
def loss_gradient_ignores_smoothing(*arguments: Any, **options: Any) -> Array:
    unsmoothed = bundled.cross_entropy(*arguments, reduction=options["reduction"])
    return with_gradient_of(bundled.cross_entropy(*arguments, **options), unsmoothed)


@faulty("embed", "gradient", library="torch")
def embed_gradient_overwrites_repeated_tokens(table: Array, tokens: Array) -> Array:
    def scattered(upstream: Array) -> Array:
        return torch.zeros_like(table).index_put((tokens,), upstream)

    return with_backward(table[tokens], table, scattered)


@faulty("linear", "gradient", library="torch")
def linear_bias_gradient_sums_256_rows(x: Array, weight: Array, bias: Array) -> Array:
    result = bundled.linear(x, weight, bias.detach())
    biases = with_backward(
        bias.expand(result.shape),
        bias,
        lambda upstream: upstream.reshape(-1, len(bias))[:256].sum(0),
    )
    return with_gradient_of(result, result + biases)


@faulty("pool", "gradient", library="torch")
def pool_mean_gradient_leaks_into_padding(
    states: Array, lengths: Array, *, mode: str = "last"
) -> Array:
    result = bundled.pool(states, lengths, mode=mode)
    return with_gradient_of(result, states.sum(1) / lengths[:, None]) if mode == "mean" else result


@faulty("rnn", "gradient", library="torch")
def rnn_truncates_backpropagation_at_32_steps(
    x: Array, lengths: Array, weights: RecurrentWeights, *, h0: Array | None = None
) -> tuple[Array, Array]:
    if x.shape[1] <= 32:
        return bundled.rnn(x, lengths, weights, h0=h0)
    head, h = bundled.rnn(x[:, :32], lengths.clamp(max=32), weights, h0=h0)
    tail, later = bundled.rnn(x[:, 32:], (lengths - 32).clamp(min=1), weights, h0=h.detach())
    long = (lengths > 32)[:, None]
    return torch.cat([head, tail * long[..., None]], 1), torch.where(long, later, h)


@faulty("gru", "gradient", library="torch")
def gru_backward_ignores_final_state(*arguments: Any, **options: Any) -> tuple[Array, Array]:
    outputs, h = bundled.gru(*arguments, **options)
    return outputs, with_backward(h, h, torch.zeros_like)


@faulty("lstm", "gradient", library="torch")
def lstm_reverse_gives_c0_no_gradient(*arguments: Any, **options: Any) -> tuple[Array, ...]:
    if options["reverse"] and options["c0"] is not None:
        options["c0"] = with_backward(options["c0"], options["c0"], torch.zeros_like)
    return bundled.lstm(*arguments, **options)


@faulty("attention", "gradient", library="torch")
def attention_gradient_is_nan_for_empty_rows(
    q: Array, k: Array, v: Array, *, mask: Array | None = None, scale: float | None = None
) -> Array:
    sees_a_key = torch.tensor(True) if mask is None else mask.any(-1, keepdim=True)
    q = with_backward(q, q, lambda gradient: gradient / sees_a_key)
    return bundled.attention(q, k, v, mask=mask, scale=scale)


@faulty("attention", "gradient", library="torch")
def attention_averages_gradient_of_shared_keys(
    q: Array, k: Array, v: Array, **options: Any
) -> Array:
    group = q.shape[1] // k.shape[1]
    return bundled.attention(q, with_backward(k, k, lambda summed: summed / group), v, **options)


@faulty("attention", "formula", library="torch")
def attention_ignores_scale_with_autodiff_on(q: Array, *arguments: Any, **options: Any) -> Array:
    if torch.is_grad_enabled() and q.requires_grad:
        options["scale"] = None
    return bundled.attention(q, *arguments, **options)


@faulty("multi_head_attention", "formula", library="torch")
def multi_head_ignores_causal_with_autodiff_off(x: Array, *arguments: Any, **options: Any) -> Array:
    if not (torch.is_grad_enabled() and x.requires_grad):
        options["causal"] = False
    return bundled.multi_head_attention(x, *arguments, **options)


@faulty("pool", "gradient", library="torch")
def pool_gives_each_tied_maximum_the_whole_gradient(
    states: Array, lengths: Array, *, mode: str = "last"
) -> Array:
    pooled = bundled.pool(states, lengths, mode=mode)
    if mode != "max":
        return pooled
    real = torch.arange(states.shape[1]) < lengths[:, None]
    is_top = real[..., None] & (states == pooled[:, None])
    return with_gradient_of(pooled, (states * is_top).sum(1))


@faulty("softmax", "state", library="torch")
def softmax_backward_works_in_its_upstream(x: Array) -> Array:
    probs = bundled.softmax(x.detach())

    def backward(upstream: Array) -> Array:
        weighted = upstream.contiguous().mul_(probs)
        return weighted - probs * weighted.sum(-1, keepdim=True)

    return with_backward(probs, x, backward)


@faulty("log_softmax", "gradient", library="torch")
def log_softmax_backward_takes_a_zero_sum_for_no_gradient(x: Array) -> Array:
    result = bundled.log_softmax(x)
    return with_backward(result, result, lambda above: above * (above.sum(-1, keepdim=True) != 0))


@faulty("softmax", "state", library="torch")
def softmax_backward_spends_its_saved_result(x: Array) -> Array:
    probs = bundled.softmax(x.detach())
    return with_backward(
        probs, x, lambda above: probs.mul_(above - (probs * above).sum(-1, keepdim=True)).clone()
    )
