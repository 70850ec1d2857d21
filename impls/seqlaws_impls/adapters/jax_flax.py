"""jax.nn and flax.linen as a backend. Each function is jitted, as it would be in a model."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqlaws.protocol import Array, MultiHeadWeights, RecurrentWeights

array_library = "jax"
dtypes = ("float16", "bfloat16", "float32", "float64")
conventions = {
    "empty_attention_row": "uniform",
    "outputs_at_padding": "unspecified",
    "length_zero": "unspecified",
}


@partial(jax.jit, static_argnames="axis")
def softmax(x: Array, *, axis: int = -1) -> Array:
    return jax.nn.softmax(x, axis)


@partial(jax.jit, static_argnames="axis")
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    return jax.nn.log_softmax(x, axis)


@jax.jit
def embed(table: Array, tokens: Array) -> Array:
    return nn.Embed(*table.shape).apply({"params": {"embedding": table}}, tokens)


@jax.jit
def linear(x: Array, weight: Array, bias: Array) -> Array:
    return nn.Dense(len(weight)).apply({"params": _dense(weight, bias)}, x)


@jax.jit
def layer_norm(x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
    return nn.LayerNorm(epsilon=eps).apply({"params": {"scale": gain, "bias": bias}}, x)


def rnn(x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> Array:
    return _recur("rnn", x, lengths, weights, **options)


def gru(x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> Array:
    return _recur("gru", x, lengths, weights, **options)


def lstm(x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> Array:
    return _recur("lstm", x, lengths, weights, **options)


@partial(jax.jit, static_argnames=("causal", "scale"))
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    mask: Array | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Array:
    if v.shape != k.shape:
        raise NotImplementedError("jax.nn wants values as wide as keys")
    q, k, v = (one.swapaxes(1, 2) for one in (q, k, v))
    result = jax.nn.dot_product_attention(q, k, v, mask=mask, is_causal=causal, scale=scale)
    return result.swapaxes(1, 2)


@partial(jax.jit, static_argnames="heads")
def multi_head_attention(
    x: Array, memory: Array, weights: MultiHeadWeights, heads: int, *, mask: Array | None = None
) -> Array:
    width = x.shape[-1]
    params = {
        name: {"kernel": weight.T.reshape(width, heads, -1), "bias": bias.reshape(heads, -1)}
        for name, weight, bias in zip(("query", "key", "value"), weights, weights[4:], strict=False)
    }
    params["out"] = {"kernel": weights.w_o.T.reshape(heads, -1, width), "bias": weights.b_o}
    return nn.MultiHeadDotProductAttention(heads).apply({"params": params}, x, memory, mask=mask)


def _dense(weight: Array, bias: Array | None = None) -> dict[str, Array]:
    return {"kernel": weight.T} | ({} if bias is None else {"bias": bias})


def _cell(kind: str, weights: RecurrentWeights) -> tuple[nn.RNNCellBase, dict[str, Any]]:
    """Flax has one bias to a gate, so the two are added, unless a GRU's reset parts them."""
    gates = {"rnn": [""], "gru": "rzn", "lstm": "ifgo"}[kind]
    params: dict[str, Any] = {}
    width = weights.w_hh.shape[1]
    parts = (jnp.split(part, len(gates)) for part in weights)
    for gate, w_ih, w_hh, b_ih, b_hh in zip(gates, *parts, strict=True):
        both = b_ih + b_hh
        biases = (b_ih, b_hh) if gate == "n" else (None, both) if kind == "lstm" else (both, None)
        params |= {f"i{gate}": _dense(w_ih, biases[0]), f"h{gate}": _dense(w_hh, biases[1])}
    return {"rnn": nn.SimpleCell, "gru": nn.GRUCell, "lstm": nn.LSTMCell}[kind](width), params


def _recur(
    kind: str,
    x: Array,
    lengths: Array,
    weights: RecurrentWeights,
    h0: Array | None = None,
    c0: Array | None = None,
    reverse: bool = False,
) -> tuple[Array, ...]:
    zeros = jnp.zeros((len(x), weights.w_hh.shape[1]), x.dtype)
    h0, c0 = (zeros if state is None else state for state in (h0, c0))
    outputs, final = _scan(kind, x, lengths, weights, (c0, h0) if kind == "lstm" else h0, reverse)
    return (outputs, *final[::-1]) if kind == "lstm" else (outputs, final)


@partial(jax.jit, static_argnames=("kind", "reverse"))
def _scan(
    kind: str, x: Array, lengths: Array, weights: RecurrentWeights, carry: Any, reverse: bool
) -> Any:
    cell, params = _cell(kind, weights)
    layer = nn.RNN(cell, return_carry=True, reverse=reverse, keep_order=True)
    variables = {"params": {"cell": params}}
    return layer.apply(variables, x, initial_carry=carry, seq_lengths=lengths)[::-1]
