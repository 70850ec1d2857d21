"""Masks of every pattern, in every shape that broadcasts."""

from itertools import product
from typing import Any

import numpy as np

from seqlaws.dtypes import Shape, Values
from seqlaws.recipes import PASS_NONE
from seqlaws_properties.attention.spec import causal_pattern, with_polarity
from seqlaws_properties.fills import Fill

_AXES = ("B", "H", "Lq", "Lk")
_EVERY_SHAPE = [
    "x".join(names)
    for rank in (2, 3, 4)
    for names in product(*((name, "1") for name in _AXES[-rank:]))
]

MASK_KNOBS: dict[str, tuple[Any, ...]] = {
    "mask": (
        *(None, None, None, PASS_NONE, "scattered", "scattered", "trailing", "leading", "leading"),
        *("all but one", "window", "empty rows", "empty rows", "all true", "few", "blocks"),
    ),
    # The shapes that models really use come up more often than the rest.
    "mask_shape": ("LqxLk", "Bx1x1xLk", "Bx1xLqxLk", "BxHxLqxLk") * 4 + tuple(_EVERY_SHAPE),
    "causal": (None, False, True, True),
}


def mask_and_unseen(fill: Fill, scores: Shape) -> tuple[Any, Values]:
    """The `mask` argument for scores [B,H,Lq,Lk], and [B,Lk]: the keys that no query sees."""
    pattern, seen = fill.knobs["mask"], np.ones(scores, bool)
    mask = pattern
    if pattern not in (None, PASS_NONE):
        sizes = dict(zip(_AXES, scores, strict=True))
        shape = tuple(sizes.get(name, 1) for name in fill.knobs["mask_shape"].split("x"))
        attends = _pattern(fill, shape, pattern)
        if fill.conventions["empty_attention_row"] == "unspecified":
            attends[..., -1, 0] = True  # a case of nothing but empty rows would prove nothing
        seen &= attends
        mask = with_polarity(attends, fill.conventions["mask_polarity"])
    if fill.knobs["causal"]:
        seen &= causal_pattern(scores[2], scores[3], fill.conventions["causal_alignment"])
    return mask, ~seen.any((1, 2))


def model_mask(rng: np.random.Generator, batch: int, length: int) -> Values:
    """A self-attention mask as models make them, which kernels are tempted to recognise."""
    query, key = np.arange(length)[:, None], np.arange(length)
    edge = rng.integers(1, length + 1, (batch, 1, 1, 1))
    right, left = key < edge, key >= length - edge
    masks = (
        *(right, right, left, left),
        key <= query,
        (key <= query) & (right if rng.random() < 0.5 else left),
        right & (query < edge),  # padded queries see nothing
        (key <= query) & (key > query - edge[0, 0]),  # a sliding window
        (key < edge) == (query < edge),  # two sequences packed in one row
        (key <= query) | right,  # a prefix that sees all of itself
    )
    mask = masks[rng.integers(len(masks))]
    if rng.random() < 0.25:
        mask = np.broadcast_to(mask, (batch, 1, length, length)).copy()
    return mask


def _pattern(fill: Fill, shape: Shape, pattern: str) -> Values:
    queries, keys = shape[-2:]
    if pattern == "window":
        centre = (np.arange(queries)[:, None] + 0.5) * keys / queries - 0.5
        near = np.abs(np.arange(keys) - centre) <= fill.pick((0.5, 2, keys / 4 + 0.5))
        return np.broadcast_to(near, shape).copy()
    if pattern == "blocks":  # whole tiles shown or hidden, on the grid or just off it
        side, off = fill.pick((2, 16, 32, 64)) if keys > 64 else 2, fill.pick((0, 0, 1))
        tiles = fill.rng.random((*shape[:-2], queries // side + 2, keys // side + 2)) < 0.6
        rows, columns = ((np.arange(size) + off) // side for size in (queries, keys))
        return tiles[..., rows[:, None], columns]
    if pattern == "empty rows" or (keys == 1 and pattern != "all true"):
        kept = fill.rng.random((*shape[:-1], 1)) < 0.6
        return kept & ~fill.hidden(shape, fill.pick(("none", "scattered")))
    if pattern in ("leading", "trailing") and fill.rng.random() < 0.5:  # alike for all queries
        return np.broadcast_to(~fill.hidden((*shape[:-2], 1, keys), pattern), shape).copy()
    return ~fill.hidden(shape, pattern)
