"""Backpropagation through time, from the steps that the target's own outputs imply."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from seqlaws.cases import Case
from seqlaws.operations import Arrays, Estimates
from seqlaws_properties.balls import GRADIENT_SAFETY, Ball, exact, joined
from seqlaws_properties.layers.spec import affine_backward, as_rows, gradient_estimates
from seqlaws_properties.recurrent.spec import (
    Steps,
    candidate_weights,
    gate_order,
    in_reading_order,
    shifted,
    split_gates,
    steps_of,
)

States: TypeAlias = dict[str, Ball]
# From a step's number and the gradients of the states after it, to those of its gates' inputs
# (side by side, as in the weights) and of the states before it.
StepBack: TypeAlias = Callable[[int, States], tuple[Ball, States]]


def _side_by_side(gates: dict[str, Ball], order: str) -> Ball:
    return joined([gates[gate] for gate in order], lambda parts: np.concatenate(parts, -1))


def _sigmoid_slope(gate: Ball) -> Ball:
    return gate * (1 - gate)


def _tanh_slope(gate: Ball) -> Ball:
    return 1 - gate * gate


def _rnn(case: Case, steps: Steps) -> StepBack:
    slope = _tanh_slope(steps.gates["h"])

    def back(step: int, after: States) -> tuple[Ball, States]:
        d_raw = after["h"] * slope[:, step]
        return d_raw, {"h": d_raw @ steps.weights.w_hh}

    return back


def _gru(case: Case, steps: Steps) -> StepBack:
    order, reset_first = gate_order("gru", case.conventions), _resets_first(case)
    r, z, n, m = (steps.gates[gate] for gate in "rznm")
    # z and 1 - z may be two sigmoids, whose slopes err apart: so the difference is taken last.
    to_n, slope = (1 - z) * _tanh_slope(n), _sigmoid_slope(z)
    to_z = steps.before * slope - n * slope
    to_r = (steps.before if reset_first else m) * _sigmoid_slope(r)
    w_n, _ = candidate_weights(case, steps.weights)

    def back(step: int, after: States) -> tuple[Ball, States]:
        d_h = after["h"]
        raw, direct = {"n": d_h * to_n[:, step], "z": d_h * to_z[:, step]}, d_h * z[:, step]
        d_reset_product = raw["n"] @ w_n if reset_first else raw["n"]
        raw["r"], passed = d_reset_product * to_r[:, step], d_reset_product * r[:, step]
        if reset_first:
            direct, passed = direct + passed, passed.where(False)
        through_weights = _side_by_side({**raw, "n": passed}, order) @ steps.weights.w_hh
        return _side_by_side(raw, order), {"h": direct + through_weights}

    return back


def _resets_first(case: Case) -> bool:
    return bool(case.conventions["gru_reset"] == "before_product")


def _lstm(case: Case, steps: Steps) -> StepBack:
    order = gate_order("lstm", case.conventions)
    (i, f, g, o), squashed = (steps.gates[gate] for gate in "ifgo"), steps.states["c"].tanh()
    h_to_c = o * _tanh_slope(squashed)
    slopes = {
        "i": g * _sigmoid_slope(i),
        "f": shifted(steps.initial["c"], steps.states["c"]) * _sigmoid_slope(f),
        "g": i * _tanh_slope(g),
        "o": squashed * _sigmoid_slope(o),
    }
    to_gates = _side_by_side(slopes, order)

    def back(step: int, after: States) -> tuple[Ball, States]:
        d_c = after["c"] + after["h"] * h_to_c[:, step]
        reaching = _side_by_side({"i": d_c, "f": d_c, "g": d_c, "o": after["h"]}, order)
        d_raw = reaching * to_gates[:, step]
        return d_raw, {"h": d_raw @ steps.weights.w_hh, "c": d_c * f[:, step]}

    return back


def gradient(case: Case, got: Arrays, upstream: Arrays) -> Estimates:
    steps, lengths = steps_of(case, got, GRADIENT_SAFETY), case["lengths"][:, None]
    rounding, time = steps.x.rounding, steps.x.shape[1]
    back = {"rnn": _rnn, "gru": _gru, "lstm": _lstm}[case.op](case, steps)
    from_outputs = exact(in_reading_order(case, upstream["outputs"]), rounding).where(steps.real)
    from_finals = {name: exact(upstream[name], rounding) for name in steps.states}

    carried, history = {name: ball.where(False) for name, ball in from_finals.items()}, []
    for step in reversed(range(time)):
        if (is_last := lengths == step + 1).any():
            carried = {name: from_finals[name].where(is_last, carried[name]) for name in carried}
        d_raw, before = back(step, {**carried, "h": carried["h"] + from_outputs[:, step]})
        carried = {name: ball.capped() for name, ball in before.items()}
        history.append(d_raw)
    d_raw = joined(history[::-1], lambda parts: np.stack(parts, 1))

    d_x, d_w_ih, d_b_ih = affine_backward(steps.x, steps.weights.w_ih, d_raw)
    d_w_hh, d_b_hh = _recurrent_parameters(case, steps, d_raw)
    if case.conventions["length_zero"] == "initial_state":
        carried = {name: carried[name].where(lengths, from_finals[name]) for name in carried}
    return gradient_estimates(
        x=d_x.map(lambda values: in_reading_order(case, values)),
        w_ih=d_w_ih,
        w_hh=d_w_hh,
        b_ih=d_b_ih,
        b_hh=d_b_hh,
        **{f"{name}0": ball for name, ball in carried.items()},
    )


def _recurrent_parameters(case: Case, steps: Steps, d_raw: Ball) -> tuple[Ball, Ball]:
    """The gradients of w_hh and b_hh: each step's contribution, summed."""
    order = gate_order(case.op, case.conventions)
    above, below = split_gates(d_raw, order), dict.fromkeys(order, steps.before)
    if case.op == "gru":
        reset_side = below if _resets_first(case) else above
        reset_side["n"] = reset_side["n"] * steps.gates["r"]
    blocks = {gate: as_rows(below[gate]).transposed @ as_rows(above[gate]) for gate in order}
    return _side_by_side(blocks, order).transposed, as_rows(_side_by_side(above, order)).sum(0)
