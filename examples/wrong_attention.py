"""Attention that skips the keys a causal block cannot see, and skips one too many.

It passes `allclose` on any input of up to 64 queries, and on any input without `causal`.
"""

import numpy as np

BLOCK = 64


def attention(q, k, v, *, causal=False):
    if k.shape[2] == 0:
        raise ValueError("k holds no keys")
    k, v = (x.repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    blocks = []
    for start in range(0, q.shape[2], BLOCK):
        rows = q[:, :, start : start + BLOCK]
        reach = max(BLOCK, start + rows.shape[2] - 1) if causal else k.shape[2]
        scores = rows @ k[:, :, :reach].swapaxes(2, 3) * q.shape[3] ** -0.5
        if causal:
            scores = np.where(np.tri(*scores.shape[2:], start, dtype=bool), scores, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        blocks.append(weights / weights.sum(-1, keepdims=True) @ v[:, :, :reach])
    return np.concatenate(blocks, axis=2)
