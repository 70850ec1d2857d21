"""Attention over blocks of keys with an online softmax. `seqlaws check` passes it."""

import numpy as np

BLOCK = 64


def attention(q, k, v, *, causal=False):
    queries, keys = q.shape[2], k.shape[2]
    if keys == 0:
        raise ValueError("k holds no keys")
    k, v = (x.repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    top = np.full((*q.shape[:3], 1), -np.inf, q.dtype)
    total, result = 0, 0
    for start in range(0, keys, BLOCK):
        block = slice(start, start + BLOCK)
        scores = q @ k[:, :, block].swapaxes(2, 3) * q.shape[3] ** -0.5
        if causal:
            scores = np.where(np.tri(queries, keys, dtype=bool)[:, block], scores, -np.inf)
        new_top = np.maximum(top, scores.max(-1, keepdims=True))
        weights, shrink = np.exp(scores - new_top), np.exp(top - new_top)
        total = total * shrink + weights.sum(-1, keepdims=True)
        result = result * shrink + weights @ v[:, :, block]
        top = new_top
    return result / total
