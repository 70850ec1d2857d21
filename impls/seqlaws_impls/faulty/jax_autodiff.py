"""jax operations with a wrong gradient."""

from functools import partial

import jax
import jax.numpy as jnp

from seqlaws.protocol import Array
from seqlaws_impls.gallery import faulty


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _softmax(x: Array, axis: int) -> Array:
    return jax.nn.softmax(x, axis)


def _softmax_backward(axis: int, probs: Array, upstream: Array) -> tuple[Array]:
    return (probs * (upstream - (probs * upstream).sum(-1, keepdims=True)),)


_softmax.defvjp(lambda x, axis: (jax.nn.softmax(x, axis),) * 2, _softmax_backward)
_compiled_softmax = jax.jit(_softmax, static_argnums=1)


@faulty("softmax", "gradient", library="jax")
def softmax_backward_sums_over_the_last_axis(x: Array, *, axis: int = -1) -> Array:
    return _compiled_softmax(x, axis)


@jax.jit
def _layer_norm_through_deviation(x: Array, gain: Array, bias: Array, eps: float) -> Array:
    x = x - x.mean(-1, keepdims=True)
    deviation = x.std(-1, keepdims=True)  # a root, whose slope at 0 is infinite
    return (x - x.mean(-1, keepdims=True)) / jnp.sqrt(deviation**2 + eps) * gain + bias


@faulty("layer_norm", "gradient", library="jax")
def layer_norm_gradient_is_nan_for_constant_rows(
    x: Array, gain: Array, bias: Array, *, eps: float = 1e-5
) -> Array:
    return _layer_norm_through_deviation(x, gain, bias, eps)
