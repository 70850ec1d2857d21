"""Cases for the recurrent layers."""

from functools import partial
from math import sqrt
from typing import Any

import numpy as np

from seqlaws.cases import Axis, Case, Recipe, Sizes, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat, Shape, Values
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws.protocol import RecurrentWeights
from seqlaws.recipes import PASS_NONE
from seqlaws_properties.fills import PADDING_KNOBS, Fill
from seqlaws_properties.padding import before
from seqlaws_properties.recurrent import backward, spec

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}
_STATES = (None, None, PASS_NONE, "ordinary", "ordinary", "ordinary", "large", "sparse")
_WEIGHTS = (
    *("ordinary", "ordinary", "gentle", "positive", "chaotic", "saturated"),
    *("long memory", "long memory", "counting"),
)


def _weights(fill: Fill, order: str, inputs: int, width: int) -> dict[str, Values]:
    regime, rows = fill.knobs["weights"], len(order) * width
    # In half precision the allowance of a product of mixed signs outgrows it, unless it is small.
    spread = 0.75 if fill.format.is_half else 0.5
    w_ih = fill.normal(rows, inputs) / inputs**spread
    w_hh = fill.normal(rows, width) * 0.7 / width**spread
    b_ih, b_hh = fill.normal(rows) / 2, fill.normal(rows) / 2
    gate_of_row = np.repeat(list(order), width)
    if regime == "gentle":
        w_hh *= 0.7 / np.abs(w_hh).sum(0).max(initial=1.0)
    elif regime == "positive":  # long sums of like terms, which a half accumulator loses
        w_ih, w_hh = (1 + w_ih / 4) / inputs, (1 + w_hh / 4) / (2 * width)
    elif regime == "chaotic":
        w_ih, w_hh = w_ih * 3, w_hh * fill.pick((3, 8))
    elif regime == "saturated":
        b_ih += fill.signs(rows) * fill.pick((8, 25, 100, 800)) * (fill.rng.random(rows) < 0.6)
    elif order == "h" and regime in ("long memory", "counting"):
        # Small states keep tanh's slope near 1, and a signed permutation neither fades nor grows.
        turn = np.eye(width)[fill.rng.permutation(width)] * fill.signs(width, 1)
        quiet = 0.05 if fill.format.is_half else 0.004
        drift = 2 * quiet if fill.format.is_half else quiet / 4  # half resolves no less
        w_ih, b_ih, b_hh = w_ih * quiet, b_ih * drift, b_hh * drift
        w_hh = 0.995 * turn + w_hh * 0.002 / sqrt(width)
    elif regime in ("long memory", "counting"):
        w_ih, w_hh = w_ih / 2, w_hh * 0.004 / sqrt(width)
        holding = 7 if regime == "long memory" else 12
        # A GRU that lets less in than half precision resolves would show nothing.
        b_ih += (gate_of_row == "f") * holding + (gate_of_row == "z") * (
            1.5 if fill.format.is_half else holding
        )
        if regime == "counting":  # the cell grows by about 1 at each step
            b_ih += np.isin(gate_of_row, ("i", "g")) * 4
        else:
            b_ih -= (gate_of_row == "i") * 3
    return {"w_ih": w_ih, "w_hh": w_hh, "b_ih": b_ih, "b_hh": b_hh}


def _state(fill: Fill, name: str, batch: int, width: int) -> Any:
    match fill.knobs[name]:
        case "ordinary":
            quiet = fill.knobs["weights"] in ("long memory", "counting")
            return fill.normal(batch, width) * (0.1 if quiet else 0.6)
        case "large":
            return fill.normal(batch, width) * fill.pick(
                (3, 3, 20) if name == "h0" else (8, 200, 4e3)
            )
        case "sparse":
            return fill.rows((batch, width), "zeros", 1.0)
    return fill.knobs[name]


def _inputs(fill: Fill, shape: Shape) -> Values:
    if fill.knobs["values"] != "silence":
        return fill.rows(shape, fill.knobs["values"], 40.0 if fill.format.is_half else 2e3)
    # One frame, repeated until the state has settled, and then new ones.
    x, time = fill.normal(*shape), shape[1]
    x[:, time // 8 : time - time // 8] = x[:, :1] * fill.pick((0, 1))
    return x


def _build(op: str, recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill = Fill(recipe, fmt, conventions)
    batch, time, inputs, width = (recipe.sizes[n] for n in ("batch", "time", "inputs", "width"))
    x = _inputs(fill, (batch, time, inputs))
    lengths = fill.lengths(batch, time)
    return {
        "x": fill.padded(x, before(lengths, time), fill.within(500, 1e12)),
        "lengths": lengths,
        **_weights(fill, spec.gate_order(op, conventions), inputs, width),
        **{name: _state(fill, name, batch, width) for name in ("h0", "c0") if name in recipe.knobs},
        "reverse": recipe.knobs["reverse"],
    }


def _work(gates: int, sizes: Sizes) -> Work:
    positions, rows = sizes["batch"] * sizes["time"], gates * sizes["width"]
    columns = sizes["inputs"] + sizes["width"]
    elements = positions * (3 * rows + sizes["inputs"]) + rows * columns
    return Work(elements, products=positions * rows * columns, steps=sizes["time"])


def _shapes(case: Case) -> dict[str, Shape]:
    (batch, time, _), width = case["x"].shape, case["w_hh"].shape[1]
    finals = dict.fromkeys("hc" if case.op == "lstm" else "h", (batch, width))
    return {"outputs": (batch, time, width), **finals}


def _batched(case: Case) -> tuple[str, ...]:
    return tuple(name for name in ("x", "lengths", "h0", "c0") if case.get(name) is not None)


for _op, _gates in _GATES.items():
    register(
        Operation(
            _op,
            Space(
                axes={
                    "batch": Axis("rows"),
                    "time": Axis("steps", most=257, beyond=(1025,)),
                    "inputs": Axis("input channels"),
                    "width": Axis("hidden units", most=257, beyond=(513,)),
                },
                knobs={
                    "values": ("ordinary",) * 4
                    + ("positive", "zeros", "large", "tiny", "constant", "silence"),
                    "weights": _WEIGHTS,
                    **PADDING_KNOBS,
                    **dict.fromkeys(("h0", "c0") if _op == "lstm" else ("h0",), _STATES),
                    "reverse": (None, False, True, True),
                },
                work=partial(_work, _gates),
                build=partial(_build, _op),
                together=("batch", "time"),
            ),
            shapes=_shapes,
            reference=spec.reference,
            gradient=backward.gradient,
            batched=_batched,
            padded=("x",),
            weights_type=RecurrentWeights,
            follows_output=True,
        )
    )
