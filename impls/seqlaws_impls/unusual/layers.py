"""Right embeddings, linear layers, layer norms and pooling."""

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.arrays import as_tf32, tiles, widened
from seqlaws_impls.validation import check_pool


@unusual("embed", dtypes=("bfloat16",))
def embed_returning_a_transposed_view(table: Array, tokens: Array) -> Array:
    return table.T.take(tokens.T, 1).T


@unusual("linear", conventions={"matmul_precision": "tf32"})
def linear_in_tf32(x: Array, weight: Array, bias: Array) -> Array:
    return bundled.linear(as_tf32(x), as_tf32(weight), bias)


@unusual("linear", dtypes=("bfloat16", "float32"))
def linear_in_tiles_rounded_before_the_bias(x: Array, weight: Array, bias: Array) -> Array:
    x_wide, weight = widened(x), widened(weight)
    products = [x_wide[..., part] @ weight[:, part].T for part in tiles(x.shape[-1], 16)]
    return np.asarray(sum(reversed(products))).astype(x.dtype) + bias


@unusual("layer_norm", dtypes=("float16", "float32"))
def layer_norm_by_welford(x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
    # Uncentred, every running mean would be rounded at the scale of the row's offset.
    shifted = widened(x) - widened(x).mean(-1, keepdims=True)
    counts = np.arange(1, len(gain) + 1, dtype=np.float32)
    means = shifted.cumsum(-1) / counts
    updates = (shifted - means)[..., 1:] * (shifted[..., 1:] - means[..., :-1])
    variance = updates.sum(-1, keepdims=True) / len(gain)
    return ((shifted - means[..., -1:]) / np.sqrt(variance + eps) * gain + bias).astype(x.dtype)


@unusual("pool", dtypes=("float16", "float32"), conventions={"length_zero": "unspecified"})
def pool_from_running_totals(states: Array, lengths: Array, *, mode: str = "last") -> Array:
    check_pool(states, lengths + (lengths == 0), mode)
    combine = np.maximum if mode == "max" else np.add
    running = states if mode == "last" else combine.accumulate(widened(states), 1)
    pooled = running[np.arange(len(states)), lengths - 1]
    return (pooled / lengths[:, None] if mode == "mean" else pooled).astype(states.dtype)
