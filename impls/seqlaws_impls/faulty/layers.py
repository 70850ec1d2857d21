"""Broken embeddings, linear layers, layer norms and pooling."""

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import as_tf32, read_as_packed, real_positions, running_sum

_packed_tables: dict[int, tuple[Array, Array]] = {}
_last_lengths: dict[tuple[int, ...], Array] = {}


@faulty("embed", "special_values")
def embed_zeroes_token_zero(table: Array, tokens: Array) -> Array:
    return table[tokens] * (tokens != 0)[..., None]


@faulty("embed", "precision")
def embed_passes_ids_through_float16(table: Array, tokens: Array) -> Array:
    return table.take(tokens.astype(np.float16).astype(np.int64), 0, mode="clip")


@faulty("embed", "state")
def embed_caches_table_by_identity(table: Array, tokens: Array) -> Array:
    if id(table) not in _packed_tables:
        _packed_tables.clear()
        _packed_tables[id(table)] = table, table.copy()  # holding the table keeps its id unique
    return _packed_tables[id(table)][1][tokens]


@faulty("embed", "strides")
def embed_reads_tokens_as_packed(table: Array, tokens: Array) -> Array:
    return table[read_as_packed(tokens)]


@faulty("linear", "threshold")
def linear_drops_inner_tail_past_1024(x: Array, weight: Array, bias: Array) -> Array:
    width = x.shape[-1]
    used = width if width < 1024 else width - width % 32
    return bundled.linear(x[..., :used], weight[:, :used], bias)


@faulty("linear", "threshold")
def linear_repeats_first_256_biases(x: Array, weight: Array, bias: Array) -> Array:
    return bundled.linear(x, weight, np.resize(bias[:256], len(bias)))


@faulty("linear", "indexing")
def linear_guesses_orientation_of_square_weight(x: Array, weight: Array, bias: Array) -> Array:
    return bundled.linear(x, weight.T if len(weight) == x.shape[-1] else weight, bias)


@faulty("linear", "strides")
def linear_reads_weight_as_packed(x: Array, weight: Array, bias: Array) -> Array:
    return bundled.linear(x, read_as_packed(weight), bias)


@faulty("linear", "precision", dtypes=("bfloat16",))
def linear_accumulates_in_bfloat16(x: Array, weight: Array, bias: Array) -> Array:
    return running_sum(x[..., None, :] * weight)[..., 0] + bias


@faulty("linear", "precision")
def linear_uses_undeclared_tf32_from_128_outputs(x: Array, weight: Array, bias: Array) -> Array:
    if len(weight) >= 128:
        x, weight = as_tf32(x), as_tf32(weight)
    return bundled.linear(x, weight, bias)


def _centred(x: Array) -> Array:
    wide = x.astype(np.float64) - x[..., :1].astype(np.float64)
    return wide - wide.mean(-1, keepdims=True)


@faulty("layer_norm", "special_values")
def layer_norm_subtracts_squared_mean(
    x: Array, gain: Array, bias: Array, *, eps: float = 1e-5
) -> Array:
    squares, wide = (x * x).astype(np.float64), x.astype(np.float64)
    variance = squares.mean(-1, keepdims=True) - wide.mean(-1, keepdims=True) ** 2
    return (_centred(x) / np.sqrt(variance.clip(0) + eps) * gain + bias).astype(x.dtype)


@faulty("layer_norm", "formula")
def layer_norm_adds_eps_outside_root(
    x: Array, gain: Array, bias: Array, *, eps: float = 1e-5
) -> Array:
    centred = _centred(x)
    return (centred / (centred.std(-1, keepdims=True) + eps) * gain + bias).astype(x.dtype)


@faulty("layer_norm", "precision", dtypes=("float16",))
def layer_norm_variance_overflows_half(
    x: Array, gain: Array, bias: Array, *, eps: float = 1e-5
) -> Array:
    centred = _centred(x)
    variance = centred.var(-1, keepdims=True)
    variance[np.isinf(variance.astype(x.dtype))] = np.inf
    return (centred / np.sqrt(variance + eps) * gain + bias).astype(x.dtype)


@faulty("layer_norm", "threshold")
def layer_norm_ignores_eps_past_512_channels(
    x: Array, gain: Array, bias: Array, *, eps: float = 1e-5
) -> Array:
    return bundled.layer_norm(x, gain, bias, eps=eps if len(gain) <= 512 else 1e-5)


@faulty("pool", "padding")
def pool_last_takes_final_column(states: Array, lengths: Array, *, mode: str = "last") -> Array:
    pooled = bundled.pool(states, lengths, mode=mode)
    return states[:, -1].copy() if mode == "last" else pooled


@faulty("pool", "special_values")
def pool_max_hides_padding_at_minus_10000(
    states: Array, lengths: Array, *, mode: str = "last"
) -> Array:
    if mode != "max":
        return bundled.pool(states, lengths, mode=mode)
    return np.where(real_positions(lengths, states)[..., None], states, -1e4).max(1)


@faulty("pool", "precision", dtypes=("float16",))
def pool_mean_rounds_sum_to_half(states: Array, lengths: Array, *, mode: str = "last") -> Array:
    if mode != "mean":
        return bundled.pool(states, lengths, mode=mode)
    return (bundled.pool(states, lengths, mode="sum") / lengths[:, None]).astype(states.dtype)


@faulty("pool", "state")
def pool_caches_lengths_by_their_sum(states: Array, lengths: Array, *, mode: str = "last") -> Array:
    key = (*states.shape, real_positions(lengths, states).sum())
    if key not in _last_lengths:
        _last_lengths.clear()
        _last_lengths[key] = lengths.copy()
    return bundled.pool(states, _last_lengths[key], mode=mode)


@faulty("pool", "threshold")
def pool_repeats_first_1024_lengths(states: Array, lengths: Array, *, mode: str = "last") -> Array:
    checked = real_positions(lengths, states).sum(1)
    return bundled.pool(states, np.resize(checked[:1024], len(checked)), mode=mode)
