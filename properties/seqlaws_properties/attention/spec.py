"""Dot-product, multi-head and additive attention, each with its gradient."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from seqlaws.cases import Case, InvalidCase
from seqlaws.dtypes import Shape, Values
from seqlaws.operations import Arrays, Estimate, Estimates
from seqlaws_properties.balls import GRADIENT_SAFETY, SAFETY, Ball, exact, inputs
from seqlaws_properties.layers.spec import affine, affine_backward, as_rows, gradient_estimates
from seqlaws_properties.padding import real_positions
from seqlaws_properties.softmax.spec import softmax, softmax_backward


def score_shape(case: Case) -> Shape:
    """(B, Hq, Lq, Lk)."""
    if case.op == "attention":
        return (*case["q"].shape[:3], case["k"].shape[2])
    return (len(case["x"]), case["heads"], case["x"].shape[1], case["memory"].shape[1])


def with_polarity(mask: Values, polarity: str) -> Values:
    """Turns "True attends" into the declared polarity, and back."""
    return ~mask if polarity == "true_blocks" else mask


def causal_pattern(queries: int, keys: int, alignment: str) -> Values:
    return np.tri(queries, keys, keys - queries if alignment == "bottom_right" else 0, dtype=bool)


def visible(case: Case) -> Values:
    """[B,Hq,Lq,Lk]: which keys each query sees."""
    shape, conventions = score_shape(case), case.conventions
    seen = np.ones(shape, bool)
    if case.get("mask") is not None:
        seen &= with_polarity(case["mask"], conventions["mask_polarity"])
    if case.get("causal"):
        seen &= causal_pattern(shape[2], shape[3], conventions["causal_alignment"])
    return seen


@dataclass(frozen=True)
class Attended:
    """Attention over [B,H,L,D] operands, with all that its gradient needs."""

    q: Ball
    k: Ball
    v: Ball
    scale: float
    scores: Ball
    weights: Ball
    is_empty: Values  # [B,H,Lq,1]: the queries that see no key

    @property
    def context(self) -> Ball:
        return self.weights @ self.v


def _attend(case: Case, q: Ball, k: Ball, v: Ball) -> Attended:
    seen, scale = visible(case), case.get("scale", 1 / sqrt(q.shape[-1]))
    is_empty = ~seen.any(-1, keepdims=True)
    # The scale may be applied to q instead of to the product, which rounds q once more.
    scores = ((q.stored() @ k.transposed) * scale).where(seen, -np.inf)
    if case.conventions["empty_attention_row"] == "uniform":
        scores = scores.where(~is_empty)
    return Attended(q, k, v, scale, scores, softmax(scores), is_empty)


def _recomputed(weights: Ball, scores: Ball) -> Ball:
    """A backward pass may round the scores anew, and not renormalise the weights they give."""
    if scores.radius.max() > 1:
        raise InvalidCase("the scores are too uncertain to have a gradient")
    drift = (weights.value + weights.radius) * np.expm1(scores.radius)
    return Ball(weights.value, weights.radius + drift, weights.rounding)


def _attend_backward(case: Case, at: Attended, upstream: Ball) -> tuple[Ball, Ball, Ball]:
    if at.is_empty.any() and case.conventions["empty_attention_row"] != "zeros":
        raise InvalidCase("such an empty row has no gradient to speak of")
    weights = _recomputed(at.weights, at.scores)
    d_scores = softmax_backward(weights, upstream @ at.v.transposed) * at.scale
    return d_scores @ at.k, d_scores.transposed @ at.q, weights.transposed @ upstream


def _with_empty_rows(case: Case, result: Ball, is_empty: Values) -> Estimates:
    value, allowance = result.estimate()
    if case.conventions["empty_attention_row"] == "nan":
        value = np.where(is_empty, np.nan, value)
    elif case.conventions["empty_attention_row"] == "unspecified":
        allowance = np.where(is_empty, np.inf, allowance)
    return {"result": Estimate(value, allowance)}


def _grouped(case: Case, safety: int) -> Attended:
    q, k, v = inputs(case, "q", "k", "v", safety=safety)
    key_head = np.arange(q.shape[1]) // (q.shape[1] // k.shape[1])
    return _attend(case, q, k[:, key_head], v[:, key_head])


def attention(case: Case, got: Arrays | None) -> Estimates:
    at = _grouped(case, SAFETY)
    return _with_empty_rows(case, at.context, at.is_empty)


def attention_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    at = _grouped(case, GRADIENT_SAFETY)
    d_q, *shared = _attend_backward(case, at, exact(upstream["result"], at.q.rounding))
    batch, key_heads = case["k"].shape[:2]
    d_k, d_v = (d.reshape(batch, key_heads, -1, *d.shape[2:]).sum(2) for d in shared)
    return gradient_estimates(q=d_q, k=d_k, v=d_v)


def _split_heads(channels: Ball, heads: int) -> Ball:
    return channels.map(lambda x: x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2))


def _merge_heads(heads: Ball) -> Ball:
    return heads.map(lambda x: x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1))


_SOURCES = {"q": "x", "k": "memory", "v": "memory"}


def _multi_head(case: Case, safety: int) -> Attended:
    projected = (
        affine(*inputs(case, source, f"w_{name}", f"b_{name}", safety=safety))
        for name, source in _SOURCES.items()
    )
    return _attend(case, *(_split_heads(channels, case["heads"]) for channels in projected))


def multi_head(case: Case, got: Arrays | None) -> Estimates:
    at = _multi_head(case, SAFETY)
    result = affine(_merge_heads(at.context), *inputs(case, "w_o", "b_o"))
    return _with_empty_rows(case, result, at.is_empty.any(1))


def multi_head_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    at, (w_o,) = _multi_head(case, GRADIENT_SAFETY), inputs(case, "w_o", safety=GRADIENT_SAFETY)
    above, below = exact(upstream["result"], w_o.rounding), {}
    d_context, below["w_o"], below["b_o"] = affine_backward(_merge_heads(at.context), w_o, above)
    d_heads = _attend_backward(case, at, _split_heads(d_context, case["heads"]))
    for (name, source), d_head in zip(_SOURCES.items(), d_heads, strict=True):
        operand, weight = inputs(case, source, f"w_{name}", safety=GRADIENT_SAFETY)
        d_source, below[f"w_{name}"], below[f"b_{name}"] = affine_backward(
            operand, weight, _merge_heads(d_head)
        )
        below[source] = below[source] + d_source if source in below else d_source
    return gradient_estimates(**below)


_ADDITIVE = ("query", "keys", "w_query", "w_key", "w_score")


def _additive(case: Case, safety: int) -> tuple[Ball, Ball, Ball]:
    """The hidden layer [B,T,A], the scores [B,T] and the weights [B,T]."""
    query, keys, w_query, w_key, w_score = inputs(case, *_ADDITIVE, safety=safety)
    hidden = ((query @ w_query.transposed)[:, None] + keys @ w_key.transposed).tanh()
    real = real_positions(case, "keys")
    scores = (hidden @ w_score[:, None])[..., 0].where(real, -np.inf)
    return hidden, scores, softmax(scores)


def additive(case: Case, got: Arrays | None) -> Estimates:
    (keys,), (_, _, weights) = inputs(case, "keys"), _additive(case, SAFETY)
    return {"context": (weights[:, None] @ keys)[:, 0].estimate(), "weights": weights.estimate()}


def additive_gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    query, keys, w_query, w_key, w_score = inputs(case, *_ADDITIVE, safety=GRADIENT_SAFETY)
    hidden, scores, weights = _additive(case, GRADIENT_SAFETY)
    weights = _recomputed(weights, scores)
    d_context, d_weights = (exact(upstream[name], keys.rounding) for name in ("context", "weights"))
    d_scores = softmax_backward(weights, (keys @ d_context[..., None])[..., 0] + d_weights)[
        ..., None
    ]
    d_raw = d_scores * w_score * (1 - hidden * hidden)
    d_keys, d_w_key, _ = affine_backward(keys, w_key, d_raw)
    d_query, d_w_query, _ = affine_backward(query, w_query, d_raw.sum(1))
    return gradient_estimates(
        query=d_query,
        keys=d_keys + weights[..., None] * d_context[:, None],
        w_query=d_w_query,
        w_key=d_w_key,
        w_score=as_rows(d_scores * hidden).sum(0),
    )
