"""What the bundled backends refuse. Every refusal is a ValueError that names the argument.

Arrays may be nested lists or anything with `shape`, `tolist`, `min` and `max`, so that one set of
rules serves every array library while importing none. Float values are never read.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from functools import lru_cache
from itertools import chain
from numbers import Integral, Real
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from seqlaws.protocol import Array, Decoder, MultiHeadWeights, RecurrentWeights

Shape: TypeAlias = tuple[int, ...]

REDUCTIONS = ("token_mean", "sequence_mean", "sum", "none")
POOL_MODES = ("last", "mean", "max", "sum")
SEED_LIMIT = 2**31

_NESTED = (list, tuple)
_LARGEST_EXPONENT = math.log(sys.float_info.max)


def shape_of(array: Array, name: str = "an array") -> Shape:
    """The shape of an array or of nested lists, which must not be ragged."""
    if not isinstance(array, _NESTED):
        return tuple(getattr(array, "shape", ()))
    shape: list[int] = []
    level = [array]
    while True:
        sizes = set(map(len, level))
        if len(sizes) > 1:
            raise ValueError(f"{name} is ragged: axis {len(shape)} has sizes {sorted(sizes)}")
        shape.append(sizes.pop())
        if not level[0] or not isinstance(level[0][0], _NESTED):
            return tuple(shape)
        level = list(chain.from_iterable(level))


def check_softmax(x: Array, axis: int) -> None:
    shape = shape_of(x, "x")
    _match_shapes((("x", "... V", shape),))
    _check_integer("axis", axis, -len(shape), len(shape) - 1)


def check_lengths(lengths: Array, padded: Array, name: str) -> None:
    """`lengths` has an entry from 1 to T for each row of the [B,T,...] array called `name`."""
    shape = shape_of(padded, name)
    if len(shape) < 2:
        raise ValueError(f"{name} must have a batch axis and a time axis, not the shape {shape}")
    batch, time = shape[:2]
    if (given := shape_of(lengths, "lengths")) != (batch,):
        raise ValueError(f"lengths must have the shape ({batch},) to match {name}, not {given}")
    for length in lengths if isinstance(lengths, _NESTED) else lengths.tolist():
        _check_integer("each of lengths", length, 1, time)


def check_scored_targets(logits: Array, targets: Array, lengths: Array) -> None:
    check_lengths(lengths, logits, "logits")
    sizes = _match(logits=("B T V", logits), targets=("B T", targets))
    _check_ids("targets", targets, sizes["V"])


def check_loss_options(reduction: str, label_smoothing: float) -> None:
    _check_choice("reduction", reduction, REDUCTIONS)
    if not (_is_finite(label_smoothing) and 0 <= label_smoothing < 1):
        raise ValueError(f"label_smoothing must lie in [0, 1), not {label_smoothing!r}")


def check_embed(table: Array, tokens: Array) -> None:
    sizes = _match(table=("V I", table), tokens=("B T", tokens))
    _check_ids("tokens", tokens, sizes["V"])


def check_linear(x: Array, weight: Array, bias: Array) -> None:
    _match(x=("... I", x), weight=("O I", weight), bias=("O", bias))


def check_layer_norm(x: Array, gain: Array, bias: Array, eps: float) -> None:
    _match(x=("... H", x), gain=("H", gain), bias=("H", bias))
    if not (_is_finite(eps) and eps >= 0):
        raise ValueError(f"eps must be a finite number of at least 0, not {eps!r}")


def check_pool(states: Array, lengths: Array, mode: str) -> None:
    check_lengths(lengths, states, "states")
    _match(states=("B T H", states))
    _check_choice("mode", mode, POOL_MODES)


def check_recurrent(
    x: Array, lengths: Array, weights: RecurrentWeights, gates: int, **initial: Array | None
) -> None:
    """`initial` holds the starting states by name, None where one was left out."""
    check_lengths(lengths, x, "x")
    sizes = _match(
        x=("B T I", x),
        w_hh=("G*H H", weights.w_hh),
        w_ih=("G*H I", weights.w_ih),
        b_ih=("G*H", weights.b_ih),
        b_hh=("G*H", weights.b_hh),
        **{name: ("B H", state) for name, state in initial.items() if state is not None},
    )
    if sizes["G*H"] != gates * sizes["H"]:
        raise ValueError(f"weights must have {gates} * {sizes['H']} rows, not {sizes['G*H']}")


def check_attention(q: Array, k: Array, v: Array, mask: Array | None, scale: float | None) -> None:
    sizes = _match(q=("B Hq Lq D", q), k=("B Hkv Lk D", k), v=("B Hkv Lk Dv", v))
    if sizes["Hq"] % sizes["Hkv"]:
        raise ValueError(f"the {sizes['Hkv']} heads of k must divide the {sizes['Hq']} heads of q")
    if mask is not None:
        _check_mask(mask, (sizes["B"], sizes["Hq"], sizes["Lq"], sizes["Lk"]))
    if scale is not None:
        _check_positive("scale", scale)


def check_additive_attention(
    query: Array, keys: Array, lengths: Array, w_query: Array, w_key: Array, w_score: Array
) -> None:
    check_lengths(lengths, keys, "keys")
    _match(
        keys=("B T K", keys),
        query=("B Q", query),
        w_query=("A Q", w_query),
        w_key=("A K", w_key),
        w_score=("A", w_score),
    )


def check_multi_head_attention(
    x: Array, memory: Array, weights: MultiHeadWeights, heads: int, mask: Array | None
) -> None:
    projections = {
        name: ("E E" if name.startswith("w_") else "E", array)
        for name, array in weights._asdict().items()
    }
    sizes = _match(x=("B Lq E", x), memory=("B Lk E", memory), **projections)
    _check_integer("heads", heads, 1)
    if sizes["E"] % heads:
        raise ValueError(f"heads must divide the width {sizes['E']}, and {heads} does not")
    if mask is not None:
        _check_mask(mask, (sizes["B"], heads, sizes["Lq"], sizes["Lk"]))


def check_sampling_probs(
    logits: Array, temperature: float, top_k: int | None, top_p: float | None
) -> None:
    _match(logits=("B V", logits))
    _check_filters(temperature, top_k, top_p)


def check_unroll(decoder: Decoder, targets: Array, teacher: Array | None) -> None:
    rows = _match(targets=("B T", targets))["B"]
    if rows != decoder.batch_size:
        raise ValueError(f"targets must have the decoder's {decoder.batch_size} rows, not {rows}")
    _check_ids("targets", targets, decoder.vocab_size)
    if teacher is not None:
        _match(targets=("B T", targets), teacher=("B T", teacher))
        _check_boolean("teacher", teacher)


def check_greedy_search(max_length: int) -> None:
    _check_integer("max_length", max_length, 1)


def check_sample_search(
    max_length: int, seed: int, temperature: float, top_k: int | None, top_p: float | None
) -> None:
    _check_integer("max_length", max_length, 1)
    _check_integer("seed", seed, 0, SEED_LIMIT - 1)
    _check_filters(temperature, top_k, top_p)


def check_beam_search(beam_width: int, max_length: int, length_penalty: float) -> None:
    _check_integer("beam_width", beam_width, 1)
    _check_integer("max_length", max_length, 1)
    if not _is_finite(length_penalty):
        raise ValueError(f"length_penalty must be a finite number, not {length_penalty!r}")
    if abs(length_penalty) * math.log(max_length) >= _LARGEST_EXPONENT:
        raise ValueError(f"length_penalty is too far from 0: {max_length} ** {length_penalty}")


def _match(**arrays: tuple[str, Array]) -> Mapping[str, int]:
    """The size of each axis, given every argument's layout (such as "B T V") and its value."""
    return _match_shapes(
        tuple((name, layout, shape_of(array, name)) for name, (layout, array) in arrays.items())
    )


@lru_cache(maxsize=256)  # A model calls with the same few shapes again and again.
def _match_shapes(arguments: tuple[tuple[str, str, Shape], ...]) -> Mapping[str, int]:
    sizes: dict[str, int] = {}
    owners: dict[str, str] = {}
    for name, layout, shape in arguments:
        if 0 in shape:
            raise ValueError(f"{name} must not be empty, but has the shape {shape}")
        axes = layout.removeprefix("...").split()
        named = shape[-len(axes) :] if layout.startswith("...") else shape
        if len(named) != len(axes):
            raise ValueError(f"{name} must have the axes [{layout}], not the shape {shape}")
        for axis, size in zip(axes, named, strict=True):
            owner = owners.setdefault(axis, name)
            if sizes.setdefault(axis, size) != size:
                raise ValueError(
                    f"{name} [{layout}] has {axis} = {size}, but {owner} has {axis} = {sizes[axis]}"
                )
    return sizes


def _check_mask(mask: Array, scores: Shape) -> None:
    shape = shape_of(mask, "mask")
    if not 2 <= len(shape) <= len(scores):
        raise ValueError(f"mask must have 2 to {len(scores)} axes, not the shape {shape}")
    if any(size not in (1, full) for size, full in zip(shape, scores[-len(shape) :], strict=True)):
        raise ValueError(f"mask must broadcast to {scores}, and its shape {shape} does not")
    _check_boolean("mask", mask)


def _check_boolean(name: str, array: Array) -> None:
    """Refuses an additive mask, whose 0 for "attend" would be read as its opposite."""
    while isinstance(array, _NESTED):
        array = array[0]
    kind = str(getattr(array, "dtype", type(array).__name__))
    if not kind.endswith("bool"):
        raise ValueError(f"{name} must be boolean, not {kind}")


def _check_ids(name: str, ids: Array, vocab_size: int) -> None:
    if isinstance(ids, _NESTED):
        extremes = min(map(min, ids)), max(map(max, ids))
    else:
        extremes = ids.min().item(), ids.max().item()
    for token in extremes:
        _check_integer(f"each of {name}", token, 0, vocab_size - 1)


def _check_filters(temperature: float, top_k: int | None, top_p: float | None) -> None:
    _check_positive("temperature", temperature)
    if top_k is not None:
        _check_integer("top_k", top_k, 1)
    if top_p is not None and not (_is_finite(top_p) and 0 < top_p <= 1):
        raise ValueError(f"top_p must lie in (0, 1], not {top_p!r}")


def _check_integer(name: str, value: int, least: int, most: float = math.inf) -> None:
    # The exact type is tried first because a test against an abstract class is slow.
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not (whole and least <= value <= most):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be an integer {span}, not {value!r}")


def _check_positive(name: str, value: float) -> None:
    if not (_is_finite(value) and value > 0):
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _is_finite(value: object) -> bool:
    return isinstance(value, (float, int, Real)) and math.isfinite(value)
