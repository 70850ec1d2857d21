"""Cases for the three kinds of attention."""

from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np

from seqlaws.cases import Axis, Case, Recipe, SameAs, Sizes, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat, Shape, Values
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws.protocol import MultiHeadWeights
from seqlaws.recipes import PASS_NONE
from seqlaws_properties.attention import spec
from seqlaws_properties.attention.masks import MASK_KNOBS, mask_and_unseen
from seqlaws_properties.fills import PADDING_KNOBS, PADDINGS, REGIMES, SPIKES, Fill
from seqlaws_properties.padding import before

_PAYLOADS = ("ordinary", "ordinary", "ordinary", "positive", "large", "zeros", "tiny")
_SHARPNESS = ("ordinary", "ordinary", "ordinary", "flat", "peaked", "large", "negative", "huge")


def _payload(fill: Fill, regime: str, shape: Shape) -> Values:
    """Values [...,L,D] to be averaged. Each channel leans one way, so that a mean is not 0."""
    lean = fill.signs(*shape[:-2], 1, shape[-1])
    if regime == "large":  # in float16 their sum overflows, though their mean does not
        return (lean + fill.normal(*shape) / 4) * fill.within(5e3, 1e6)
    values = fill.rows(shape, regime, 4.0)
    return values + lean if regime == "ordinary" and shape[-2] > 4 else values


def _spread(fill: Fill, terms: int) -> float:
    """The scale that keeps a sum of mixed terms near 1, and its allowance well below that."""
    return float(terms ** -(0.9 if fill.format.is_half else 0.5))


def _attention(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    knobs, n = recipe.knobs, recipe.sizes
    is_one_array = knobs["operands"] == "all one array" and n["keys"] * n["queries"] < 100
    if is_one_array:
        n, knobs = {**n, "group": 1, "keys": n["queries"]}, {**knobs, "values": "ordinary"}
    if knobs["widths"] == "equal":  # all that many fused kernels take
        n = {**n, **dict.fromkeys(("width", "value_width"), max(n["width"], n["value_width"]))}
    fill = Fill(replace(recipe, knobs=knobs), fmt, conventions)
    heads, width, regime = n["key_heads"] * n["group"], n["width"], knobs["values"]
    q_shape, k_shape = (n["batch"], heads, n["queries"]), (n["batch"], n["key_heads"], n["keys"])
    scale = knobs["scale"] if isinstance(knobs["scale"], float) else 1 / sqrt(width)
    balance = sqrt(_spread(fill, width) / scale)
    q, k = fill.normal(*q_shape, width) * balance, fill.normal(*k_shape, width) * balance
    if regime in ("constant", "ties", "zeros", "tiny"):
        q = (
            fill.rows(q.shape, "zeros", 1.0) * (regime != "constant") * 0.1
            if regime != "ties"
            else q
        )
        k = np.round(k) if regime == "ties" else k
    reach = fill.within(2e4 * min(scale, 1.0), 1e32)
    if regime == "aligned":  # modest channels that all pull one way, and add up to a large score
        size = _tempered(fill, 4 * width * scale) / (width * scale)
        q, k = size * fill.pick((1, -1)) * (1 + q / (16 * balance)), 1 + k / (16 * balance)
    elif regime != "ordinary" or knobs["spike"] != "none":
        # One channel carries the regime: along it, a query's scores are a multiple of the pattern.
        pattern = _score_pattern(fill, k_shape, reach)
        root, channel = sqrt(np.abs(pattern).max(initial=1.0) / scale), fill.pick((0, -1))
        q[..., channel] = root * fill.rng.uniform(0.6, 1, q_shape)
        k[..., channel] = pattern / (root * scale)
    mask, unseen = mask_and_unseen(fill, (*q_shape, n["keys"]))
    seen = np.broadcast_to(~unseen[:, None], k_shape)
    loudest = min(reach / np.abs(q).sum(-1).max(initial=1.0), fill.within(2e4, 1e12))
    v = _payload(fill, knobs["v_values"], (*k_shape, n["value_width"]))
    k, v = fill.padded(k, seen, loudest), fill.padded(v, seen, fill.within(2e4, 1e12))
    operands: dict[str, Any] = {"q": q, "k": k, "v": v}
    if knobs["operands"] != "separate":
        operands["v"] = SameAs("k")
    if is_one_array:
        operands |= {"k": SameAs("q"), "v": SameAs("q")}
    return {
        **operands,
        "mask": mask,
        "causal": knobs["causal"],
        "scale": knobs["scale"],
    }


def _score_pattern(fill: Fill, shape: Shape, reach: float) -> Values:
    """Scores are rounded in proportion to their size: large ones need wide gaps to be judged."""
    regime, roundoff = fill.knobs["values"], fill.format.roundoff
    if regime in ("offset", "negative", "mixed", "rising", "falling"):
        reach = min(reach, 2e-4 / roundoff if not fill.format.is_half else reach)
    pattern = fill.finite_logits(shape, reach)
    size = np.abs(pattern.max(-1, keepdims=True))
    # Lift one key, now and then the very first, clear of rivals that rounding could blur.
    blurred = (size * roundoff > 0.004) & (fill.rng.random(size.shape) < 0.9)
    place = fill.rng.integers(shape[-1], size=size.shape) * (fill.rng.random(size.shape) < 0.7)
    winner = blurred & (np.arange(shape[-1]) == place)
    return np.where(winner, pattern.max(-1, keepdims=True) + 0.3 * size + 3, pattern)


def _gain(fill: Fill) -> float:
    """By how much the `scores` knob multiplies scores of about 1."""
    huge = fill.within(1e3, fill.pick((1e5, 3e10)))
    gains = {"flat": 0.01, "peaked": 5, "large": fill.pick((60, 600)), "huge": huge}
    return _tempered(fill, gains.get(fill.knobs["scores"], 1))


def _tempered(fill: Fill, size: float) -> float:
    """Half precision rounds large scores so coarsely that they show little but overflow."""
    kept = {"bfloat16": 0.15, "float16": 0.4}.get(fill.format.name, 1)
    return size if fill.rng.random() < kept else min(size, fill.within(5, 1.2))


def _multi_head(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, knobs, n = Fill(recipe, fmt, conventions), recipe.knobs, recipe.sizes
    heads, width, attends_to_itself = n["heads"], n["heads"] * n["width"], knobs["memory"] == "x"
    queries, keys = n["queries"], n["keys"]
    if knobs["memory"] != "separate":  # within the work that was planned for
        queries = keys = min(queries, max(keys, 33))
    x = fill.rows((n["batch"], queries, width), knobs["values"], 4.0)
    memory = fill.rows((n["batch"], keys, width), knobs["values"], 4.0)
    weights = {f"w_{name}": _projection(fill, width) for name in "qkvo"}
    weights |= {f"b_{name}": fill.normal(width) / 2 for name in "qkvo"}
    root = sqrt(_gain(fill) * _spread(fill, n["width"]) * sqrt(n["width"]))
    for name in ("w_q", "w_k", "b_q", "b_k"):
        weights[name] *= root * (0.6 if fmt.is_half else 1)
    if knobs["scores"] == "negative":  # each head's scores all far below zero
        depth = _tempered(fill, 12) if fmt.is_half else fill.pick((12, 40, 150))
        weights["b_q"][:: n["width"]], weights["b_k"][:: n["width"]] = depth, -depth
    mask, unseen = mask_and_unseen(fill, (n["batch"], heads, queries, keys))
    memory = fill.padded(memory, ~unseen, fill.within(300 / root**2, 1e12))
    if knobs["memory"] == "a copy of x":
        memory = x.copy()
    return {
        "x": x,
        "memory": SameAs("x") if attends_to_itself else memory,
        **weights,
        "heads": heads,
        "mask": mask,
        "causal": knobs["causal"],
    }


def _projection(fill: Fill, width: int) -> Values:
    """[E,E]. In half precision three dense products in a row would drown in their allowance."""
    weight = fill.normal(width, width) * _spread(fill, width)
    if fill.format.is_half:
        weight = weight / 4 + np.eye(width)[fill.rng.permutation(width)] * fill.signs(width, 1)
    return weight


def _additive(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, knobs, n = Fill(recipe, fmt, conventions), recipe.knobs, recipe.sizes
    hidden, lengths = n["hidden"], fill.lengths(n["batch"], n["time"])
    keys = _payload(fill, knobs["key_values"], (n["batch"], n["time"], n["key_width"]))
    drive = fill.pick((8, 60, 600)) if knobs["tanh"] == "saturated" else 1
    w_key = fill.normal(hidden, n["key_width"]) * _spread(fill, n["key_width"]) * drive
    w_query = fill.normal(hidden, n["query_width"]) * _spread(fill, n["query_width"]) * drive
    w_score = fill.normal(hidden) * _spread(fill, hidden) * _gain(fill)
    query = fill.normal(n["batch"], n["query_width"])
    if knobs["key_values"] == "large":
        w_key /= np.abs(keys).max()
    if knobs["scores"] == "negative":  # one saturated unit drags every score far below zero
        query[:, 0], w_query[0, 0] = 2.0, 30.0
        w_score[0] = -(_tempered(fill, 20) if fmt.is_half else fill.pick((150, 1500, 2e4)))
    if knobs["scores"] == "aligned":  # modest units that all pull one way
        query[:, 0], w_query[:, 0] = 2.0, 1.0
        size = _tempered(fill, 1.5 * hidden) / hidden
        w_score = size * fill.pick((1, -1)) * fill.rng.uniform(0.8, 1, hidden)
    reach = fill.within(1e4 / np.abs(w_key).sum(-1).max(initial=1.0), 1e12)
    return {
        "query": query,
        "keys": fill.padded(keys, before(lengths, n["time"]), reach),
        "lengths": lengths,
        "w_query": w_query,
        "w_key": w_key,
        "w_score": w_score,
    }


def _attention_work(n: Sizes) -> Work:
    heads, channels = n["batch"] * n["key_heads"] * n["group"], n["width"] + n["value_width"]
    scores = heads * n["queries"] * n["keys"]
    return Work(2 * scores + heads * (n["queries"] + n["keys"]) * channels, scores * channels)


def _multi_head_work(n: Sizes) -> Work:
    width, positions = n["heads"] * n["width"], n["batch"] * (n["queries"] + n["keys"])
    scores = n["batch"] * n["heads"] * n["queries"] * n["keys"]
    products = 2 * positions * width**2 + 2 * scores * n["width"]
    return Work(2 * scores + 4 * positions * width + 3 * width**2, products)


def _additive_work(n: Sizes) -> Work:
    positions, widths = n["batch"] * n["time"], n["key_width"] + n["query_width"]
    elements = positions * (2 * n["hidden"] + n["key_width"]) + (n["hidden"] + n["batch"]) * widths
    return Work(elements, positions * n["hidden"] * widths)


def _with_mask(case: Case, *names: str) -> tuple[str, ...]:
    mask = case.get("mask")
    has_rows = mask is not None and mask.ndim == 4 and len(mask) > 1
    return (*(name for name in names if name in case.args), *(("mask",) if has_rows else ()))


register(
    Operation(
        "attention",
        Space(
            axes={
                "batch": Axis("rows"),
                "key_heads": Axis("key heads", most=257),
                "group": Axis("query heads for each key head", most=129),
                "queries": Axis("queries"),
                "keys": Axis("keys", beyond=(4097,)),
                "width": Axis("channels in q and k"),
                "value_width": Axis("channels in v"),
            },
            knobs={
                "values": ("ordinary", "ordinary", "aligned", "brink", *REGIMES),
                "spike": ("none", "none", *SPIKES),
                "v_values": _PAYLOADS,
                "widths": ("free", "equal"),
                "operands": (*["separate"] * 10, "v is k", "all one array"),
                "padding": PADDINGS,
                **MASK_KNOBS,
                "scale": (None, None, None, PASS_NONE, 1.0, 0.3, 0.02, 4.0),
            },
            work=_attention_work,
            build=_attention,
            loud=("values", "spike", "scores", "mask_shape"),
            together=("queries", "keys"),
        ),
        shapes=lambda case: {"result": (*case["q"].shape[:3], case["v"].shape[3])},
        reference=spec.attention,
        gradient=spec.attention_gradient,
        batched=lambda case: _with_mask(case, "q", "k", "v"),
    )
)

register(
    Operation(
        "multi_head_attention",
        Space(
            axes={
                "batch": Axis("rows"),
                "heads": Axis("heads", most=129),
                "queries": Axis("queries"),
                "keys": Axis("keys"),
                "width": Axis("channels in each head", most=257),
            },
            knobs={
                "values": ("ordinary", "ordinary", "ordinary", "positive", "zeros", "constant"),
                "scores": _SHARPNESS,
                "memory": (*["separate"] * 4, "x", "x", "as long as x", "a copy of x"),
                "padding": PADDINGS,
                **MASK_KNOBS,
            },
            work=_multi_head_work,
            build=_multi_head,
            loud=("values", "spike", "scores", "mask_shape"),
            together=("queries", "keys"),
        ),
        shapes=lambda case: {"result": case["x"].shape},
        reference=spec.multi_head,
        gradient=spec.multi_head_gradient,
        batched=lambda case: _with_mask(case, "x", "memory"),
        weights_type=MultiHeadWeights,
    )
)

register(
    Operation(
        "additive_attention",
        Space(
            axes={
                "batch": Axis("rows"),
                "time": Axis("keys", beyond=(4097,)),
                "query_width": Axis("channels in the query"),
                "key_width": Axis("channels in the keys"),
                "hidden": Axis("hidden units"),
            },
            knobs={
                "key_values": _PAYLOADS,
                "scores": (*_SHARPNESS, "aligned"),
                "tanh": ("ordinary", "ordinary", "ordinary", "saturated"),
                **PADDING_KNOBS,
            },
            work=_additive_work,
            build=_additive,
        ),
        shapes=lambda case: {"context": case["keys"].shape[::2], "weights": case["keys"].shape[:2]},
        reference=spec.additive,
        gradient=spec.additive_gradient,
        batched=lambda case: ("query", "keys", "lengths"),
        padded=("keys",),
    )
)
