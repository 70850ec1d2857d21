"""Right jax operations. Each is one compiled function, so a new shape costs one compilation."""

from functools import partial

import jax
import jax.numpy as jnp

from seqlaws.protocol import Array, RecurrentWeights
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.arrays import real_positions


@partial(jax.jit, static_argnums=1)
def _log_softmax(x: Array, axis: int) -> Array:
    shifted = x - jax.lax.stop_gradient(x.max(axis, keepdims=True))
    return shifted - jnp.log(jnp.exp(shifted).sum(axis, keepdims=True))


@unusual("log_softmax", library="jax")
def log_softmax_in_jax(x: Array, *, axis: int = -1) -> Array:
    return _log_softmax(x, axis % x.ndim)


@jax.jit
def _linear(x: Array, weight: Array, bias: Array) -> Array:
    return jnp.einsum("...i,oi->...o", x, weight, precision="highest") + bias


@unusual("linear", library="jax")
def linear_in_jax(x: Array, weight: Array, bias: Array) -> Array:
    return _linear(x, weight, bias)


@jax.jit
def _rnn(x: Array, real: Array, weights: RecurrentWeights, h0: Array | None) -> tuple[Array, Array]:
    def step(h: Array, position: tuple[Array, Array]) -> tuple[Array, Array]:
        inputs, is_real = position
        stepped = jnp.tanh(inputs + _linear(h, weights.w_hh, weights.b_hh))
        return jnp.where(is_real, stepped, h), jnp.where(is_real, stepped, 0)

    real = real.T[..., None]
    inputs = _linear(jnp.where(real, x.swapaxes(0, 1), 0), weights.w_ih, weights.b_ih)
    h, outputs = jax.lax.scan(step, jnp.zeros_like(inputs[0]) if h0 is None else h0, (inputs, real))
    return outputs.swapaxes(0, 1), h


@unusual("rnn", library="jax")
def rnn_as_a_jax_scan(
    x: Array, lengths: Array, weights: RecurrentWeights, *, h0: Array | None = None
) -> tuple[Array, Array]:
    outputs, h = _rnn(x, real_positions(lengths, x), weights, h0)
    return outputs, h
