"""Dot-product, multi-head and additive attention. Hidden keys and values are never read."""

from __future__ import annotations

from itertools import chain, compress
from math import sqrt, tanh
from operator import add
from typing import TYPE_CHECKING

from seqlaws_impls import validation

from .lists import Matrix, Nested, Vector, affine, columns, dots
from .softmaxes import vector_softmax

if TYPE_CHECKING:
    from seqlaws.protocol import MultiHeadWeights


def attention(
    q: list[list[Matrix]],
    k: list[list[Matrix]],
    v: list[list[Matrix]],
    *,
    mask: Nested | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> list[list[Matrix]]:
    validation.check_attention(q, k, v, mask, scale)
    return _attend(q, k, v, mask, causal, scale)


def multi_head_attention(
    x: list[Matrix],
    memory: list[Matrix],
    weights: MultiHeadWeights,
    heads: int,
    *,
    mask: Nested | None = None,
    causal: bool = False,
) -> list[Matrix]:
    validation.check_multi_head_attention(x, memory, weights, heads, mask)
    q = [_project_to_heads(steps, weights.w_q, weights.b_q, heads) for steps in x]
    k = [_project_to_heads(steps, weights.w_k, weights.b_k, heads) for steps in memory]
    v = [_project_to_heads(steps, weights.w_v, weights.b_v, heads) for steps in memory]
    return [
        [affine(list(chain(*parts)), weights.w_o, weights.b_o) for parts in zip(*row, strict=True)]
        for row in _attend(q, k, v, mask, causal, None)
    ]


def additive_attention(
    query: Matrix,
    keys: list[Matrix],
    lengths: list[int],
    w_query: Matrix,
    w_key: Matrix,
    w_score: Vector,
) -> tuple[Matrix, Matrix]:
    validation.check_additive_attention(query, keys, lengths, w_query, w_key, w_score)
    contexts, padded_weights = [], []
    for vector, steps, length in zip(query, keys, lengths, strict=True):
        real = steps[:length]
        from_query = dots(w_query, vector)
        features = [list(map(tanh, map(add, from_query, dots(w_key, key)))) for key in real]
        weights = vector_softmax(dots(features, w_score))
        contexts.append(dots(columns(real), weights))
        padded_weights.append(weights + [0.0] * (len(steps) - length))
    return contexts, padded_weights


def _attend(
    q: list[list[Matrix]],
    k: list[list[Matrix]],
    v: list[list[Matrix]],
    mask: Nested | None,
    causal: bool,
    scale: float | None,
) -> list[list[Matrix]]:
    factor = 1 / sqrt(len(q[0][0][0])) if scale is None else scale
    group = len(q[0]) // len(k[0])
    if mask is not None:
        for _ in range(4 - len(validation.shape_of(mask))):
            mask = [mask]

    def one_head(row: int, head: int) -> Matrix:
        head_mask = None if mask is None else _broadcast_item(_broadcast_item(mask, row), head)
        keys, values = k[row][head // group], v[row][head // group]
        return _attend_head(q[row][head], keys, values, head_mask, causal, factor)

    return [[one_head(row, head) for head in range(len(q[0]))] for row in range(len(q))]


def _attend_head(
    queries: Matrix, keys: Matrix, values: Matrix, mask: Nested | None, causal: bool, scale: float
) -> Matrix:
    all_channels = columns(values)
    results = []
    for position, query in enumerate(queries):
        # Causality cuts the keys alone: `dots` then stops each channel where the weights stop.
        seen, channels = keys[: position + 1] if causal else keys, all_channels
        if mask is not None and not all(shown := _broadcast_item(mask, position)):
            # A lone False stands for every key, and `compress` gives nothing for it, as it should.
            seen, channels = list(compress(seen, shown)), columns(compress(values, shown))
        if seen:
            weights = vector_softmax([score * scale for score in dots(seen, query)])
            results.append(dots(channels, weights))
        else:
            results.append([0.0] * len(all_channels))
    return results


def _broadcast_item(parts: Nested, index: int) -> Nested:
    part: Nested = parts[index if len(parts) > 1 else 0]
    return part


def _project_to_heads(steps: Matrix, weight: Matrix, bias: Vector, heads: int) -> list[Matrix]:
    """[L,E] -> [heads,L,E/heads]."""
    projected = [affine(vector, weight, bias) for vector in steps]
    depth = len(bias) // heads
    return [[vector[h * depth : (h + 1) * depth] for vector in projected] for h in range(heads)]
