"""Cases for embedding, linear, layer norm and pooling."""

from math import sqrt
from typing import Any

import numpy as np

from seqlaws.cases import Axis, Recipe, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat, Shape, Values
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws_properties.fills import (
    PADDING_KNOBS,
    REGIMES,
    SPIKES,
    VOCABULARY_SIZES,
    Fill,
)
from seqlaws_properties.layers import spec
from seqlaws_properties.padding import before

_RANKS = (2, 2, 1, 3, 3, 4)
_IDS = (*["scattered"] * 4, "sorted", "positions", "nearly positions", "nearly positions")
_WIDE = (4097, 8193)


def _leading(recipe: Recipe) -> Shape:
    rows = recipe.sizes["rows"]
    return {1: (), 2: (rows,), 3: (2, rows), 4: (rows, 1 + rows % 2, 2)}[recipe.knobs["rank"]]


def _tokens(fill: Fill, vocabulary: int, batch: int, time: int) -> Values:
    """Position ids count up, alike in all rows, and invite a slice in place of a gather."""
    pattern, ids = fill.knobs["ids"], fill.ids(vocabulary, batch, time)
    if pattern in ("scattered", "sorted"):
        return np.sort(ids) if pattern == "sorted" else ids
    ids = np.tile(np.arange(time) + fill.pick((0, 0, 2)), (batch, 1))
    if pattern == "nearly positions":  # one id repeats its neighbour, in all rows or in the last
        place = int(fill.rng.integers(time))
        ids[fill.pick((0, 0, -1)) :, place] = ids[0, max(place - 1, 0)]
    return ids


def _embed(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, sizes = Fill(recipe, fmt, conventions), recipe.sizes
    tokens = _tokens(fill, sizes["vocabulary"], sizes["batch"], sizes["time"])
    shape = max(sizes["vocabulary"], int(tokens.max()) + 1), sizes["width"]
    return {
        "table": fill.rows(shape, recipe.knobs["values"], fill.within(2e4, 1e30)),
        "tokens": tokens,
    }


def _linear(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, knobs = Fill(recipe, fmt, conventions), recipe.knobs
    width, outputs = recipe.sizes["inputs"], recipe.sizes["outputs"]
    x = fill.rows((*_leading(recipe), width), knobs["values"], fill.within(4e3 / sqrt(width), 1e15))
    weight = fill.rows((outputs, width), knobs["weights"], 4.0) / fill.pick((sqrt(width), width))
    if knobs["values"] == "cancelling":
        x, weight = fill.rows(x.shape, "cancelling", 1e3), 1 + fill.normal(outputs, width) / 32
    return {
        "x": fill.spiked(x, min(width, 50), fill.within(500, 1e4)),
        "weight": weight * fill.pick((1, 1, 1, fill.within(1, 100))),
        "bias": fill.normal(outputs) * fill.pick((1, 1, 1, 0.01, 30, 0)),
    }


def _layer_norm(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, width = Fill(recipe, fmt, conventions), recipe.sizes["width"]
    regime = recipe.knobs["values"]
    # The mean's own rounding grows with an offset, and must stay well below the deviation.
    offset_reach = 0.02 / (min(fmt.roundoff, 2.0**-24) * (8 + width))
    reach = offset_reach if regime in ("offset", "negative", "mixed") else 1e9
    x = fill.rows((*_leading(recipe), width), regime, min(reach, fill.within(1.5e4, reach)))
    return {
        "x": fill.spiked(x, sqrt(width), 1e3),
        "gain": fill.rows((width,), recipe.knobs["gain"], 8.0),
        "bias": fill.normal(width) * fill.pick((1, 0.1, 0.1, 0)),
        "eps": recipe.knobs["eps"],
    }


def _pool(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, mode, regime = (
        Fill(recipe, fmt, conventions),
        recipe.knobs["mode"],
        recipe.knobs["values"],
    )
    batch, time, width = (recipe.sizes[name] for name in ("batch", "time", "width"))
    reach = fill.within(2.5e4 / (time if mode == "sum" and regime != "cancelling" else 1), 1e32)
    series = fill.rows((batch, width, time), regime, reach)
    states = fill.spiked(series, time / 4 + 1, 1e3).swapaxes(1, 2)
    lengths = fill.lengths(batch, time)
    states = fill.padded(states, before(lengths, time), fill.within(6e4, 1e32))
    return {"states": states, "lengths": lengths, "mode": mode}


register(
    Operation(
        "embed",
        Space(
            axes={
                "batch": Axis("rows"),
                "time": Axis("positions"),
                "vocabulary": Axis("table rows", beyond=VOCABULARY_SIZES),
                "width": Axis("channels"),
            },
            knobs={"values": REGIMES, "ids": _IDS},
            work=lambda n: Work((n["batch"] * n["time"] + n["vocabulary"] / 2) * n["width"]),
            build=_embed,
            together=("vocabulary", "width"),
        ),
        shapes=lambda case: {"result": (*case["tokens"].shape, case["table"].shape[1])},
        reference=spec.embed,
        gradient=spec.embed_gradient,
        batched=lambda case: ("tokens",),
    )
)

register(
    Operation(
        "linear",
        Space(
            axes={
                "rows": Axis("rows"),
                "inputs": Axis("input channels", beyond=_WIDE),
                "outputs": Axis("output channels", beyond=(4097, 50_000)),
            },
            knobs={
                "values": (*REGIMES, "positive", "positive", "cancelling", "cancelling"),
                "spike": SPIKES,
                "weights": ("ordinary", "ordinary", "positive", "positive", "zeros", "ties"),
                "rank": _RANKS,
            },
            work=lambda n: Work(
                2 * n["rows"] * (n["inputs"] + n["outputs"]) + n["inputs"] * n["outputs"],
                products=2 * n["rows"] * n["inputs"] * n["outputs"],
            ),
            build=_linear,
            together=("rows", "inputs", "outputs"),
        ),
        shapes=lambda case: {"result": (*case["x"].shape[:-1], len(case["bias"]))},
        reference=spec.linear,
        gradient=spec.linear_gradient,
        batched=lambda case: ("x",) if case["x"].ndim > 1 else (),
    )
)

register(
    Operation(
        "layer_norm",
        Space(
            axes={"rows": Axis("rows"), "width": Axis("channels", beyond=_WIDE)},
            knobs={
                "values": (*REGIMES, "offset", "tiny"),
                "spike": SPIKES,
                "gain": ("positive", "ordinary", "ordinary", "zeros"),
                "rank": _RANKS,
                "eps": (None, None, None, 1e-5, 1e-12, 1e-6, 1e-2, 2.0),
            },
            work=lambda n: Work(4 * n["rows"] * n["width"]),
            build=_layer_norm,
        ),
        shapes=lambda case: {"result": case["x"].shape},
        reference=spec.layer_norm,
        gradient=spec.layer_norm_gradient,
        batched=lambda case: ("x",) if case["x"].ndim > 1 else (),
    )
)

register(
    Operation(
        "pool",
        Space(
            axes={
                "batch": Axis("rows"),
                "time": Axis("positions", beyond=(4097,)),
                "width": Axis("channels"),
            },
            knobs={
                "values": (*REGIMES, "cancelling"),
                "spike": SPIKES,
                **PADDING_KNOBS,
                "mode": (None, "last", "mean", "mean", "max", "max", "sum", "sum"),
            },
            work=lambda n: Work(n["batch"] * n["time"] * n["width"]),
            build=_pool,
        ),
        shapes=lambda case: {"result": case["states"].shape[::2]},
        reference=spec.pool,
        gradient=spec.pool_gradient,
        batched=lambda case: ("states", "lengths"),
        padded=("states",),
    )
)
