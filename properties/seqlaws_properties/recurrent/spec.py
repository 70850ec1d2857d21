"""Recurrent layers, judged one step at a time.

With large weights a recurrence is chaotic, and two right runs part ways within a few steps. So each
step starts from the target's own previous output. An LSTM's cell is not an output, but it follows
from the gates, and its error only shrinks from step to step.
"""

from dataclasses import dataclass

import numpy as np

from seqlaws.cases import Case
from seqlaws.conventions import Conventions
from seqlaws.dtypes import Values
from seqlaws.operations import Arrays, Estimate, Estimates
from seqlaws.protocol import RecurrentWeights
from seqlaws_properties.balls import SAFETY, Ball, exact, inputs, joined
from seqlaws_properties.layers.spec import affine
from seqlaws_properties.padding import real_positions


def gate_order(op: str, conventions: Conventions) -> str:
    return "h" if op == "rnn" else str(conventions[f"{op}_gate_order"])


def reversed_rows(values: Values, lengths: Values) -> Values:
    """[B,T,...] with each row's real positions reversed, and its padding left in place."""
    positions = np.arange(values.shape[1])
    source = np.where(positions < lengths[:, None], lengths[:, None] - 1 - positions, positions)
    return values[np.arange(len(values))[:, None], source]


def in_reading_order(case: Case, values: Values) -> Values:
    """Positions as the layer meets them. Applied twice, it restores them."""
    return reversed_rows(values, case["lengths"]) if case.get("reverse") else values


@dataclass(frozen=True)
class Steps:
    """Every step of a layer, [B,T,...] in reading order."""

    x: Ball
    weights: RecurrentWeights
    real: Values  # [B,T,1]
    initial: dict[str, Ball]  # "h", and "c" for an LSTM
    before: Ball  # the state that each step starts from
    gates: dict[str, Ball]  # after their activations; a GRU's "m" is what its reset multiplies
    states: dict[str, Ball]  # after each step


def split_gates(stacked: Ball, order: str) -> dict[str, Ball]:
    width = stacked.shape[-1] // len(order)
    return {gate: stacked[..., i * width : (i + 1) * width] for i, gate in enumerate(order)}


def shifted(first: Ball, series: Ball) -> Ball:
    """[B,H] followed by all but the last step of [B,T,H]."""
    return joined([first[:, None], series[:, :-1]], lambda parts: np.concatenate(parts, 1))


def steps_of(case: Case, got: Arrays | None, safety: int = SAFETY) -> Steps:
    x, *parameters = inputs(case, "x", *RecurrentWeights._fields, safety=safety)
    x, weights = x.map(lambda values: in_reading_order(case, values)), RecurrentWeights(*parameters)
    (batch, time, _), width = x.shape, weights.w_hh.shape[1]
    real = real_positions(case, "x")[..., None]
    initial = {
        name: exact(case.get(f"{name}0", np.zeros((batch, width))), x.rounding)
        for name in ("hc" if case.op == "lstm" else "h")
    }
    outputs = in_reading_order(case, got["outputs"]) if got else np.zeros((batch, time, width))
    # An output that no right step could give is reported where it first appears, not passed on.
    possible = real & (np.abs(outputs) <= 2 * np.maximum(np.abs(initial["h"].value[:, None]), 1))
    # The target may carry a state that is finer than the output it shows.
    before = shifted(initial["h"], exact(np.where(possible, outputs, 0.0), x.rounding).stored())

    order = gate_order(case.op, case.conventions)
    from_x = split_gates(affine(x, weights.w_ih, weights.b_ih), order)
    from_h = split_gates(affine(before, weights.w_hh, weights.b_hh), order)
    if case.op == "rnn":
        gates = {"h": (from_x["h"] + from_h["h"]).tanh()}
        states = dict(gates)
    elif case.op == "gru":
        gates, states = _gru(case, weights, before, from_x, from_h)
    else:
        gates, states = _lstm(case, initial["c"], from_x, from_h)
    return Steps(x, weights, real, initial, before, gates, states)


def candidate_weights(case: Case, weights: RecurrentWeights) -> tuple[Ball, Ball]:
    """The rows of a GRU's recurrent weight and bias that make its candidate."""
    order = case.conventions["gru_gate_order"]
    rows = split_gates(weights.w_hh.transposed, order)["n"].transposed
    return rows, split_gates(weights.b_hh, order)["n"]


def _gru(
    case: Case,
    weights: RecurrentWeights,
    before: Ball,
    from_x: dict[str, Ball],
    from_h: dict[str, Ball],
) -> tuple[dict[str, Ball], dict[str, Ball]]:
    reset, update = ((from_x[gate] + from_h[gate]).sigmoid() for gate in "rz")
    if case.conventions["gru_reset"] == "after_product":
        recurrent = reset * from_h["n"]
    else:
        recurrent = affine(reset * before, *candidate_weights(case, weights))
    candidate = (from_x["n"] + recurrent).tanh()
    state = (1 - update) * candidate + update * before
    gates = {"r": reset, "z": update, "n": candidate, "m": from_h["n"]}
    return gates, {"h": state}


def _lstm(
    case: Case, cell: Ball, from_x: dict[str, Ball], from_h: dict[str, Ball]
) -> tuple[dict[str, Ball], dict[str, Ball]]:
    raw = {gate: from_x[gate] + from_h[gate] for gate in "ifgo"}
    if bias := case.conventions["forget_bias"]:
        raw["f"] = raw["f"] + bias
    gates = {gate: raw[gate].tanh() if gate == "g" else raw[gate].sigmoid() for gate in "ifgo"}
    written, history = gates["i"] * gates["g"], []
    for step in range(written.shape[1]):
        cell = (gates["f"][:, step] * cell + written[:, step]).capped()
        history.append(cell)
    cells = joined(history, lambda parts: np.stack(parts, 1))
    return gates, {"h": gates["o"] * cells.tanh(), "c": cells}


def reference(case: Case, got: Arrays | None) -> Estimates:
    steps, lengths, conventions = steps_of(case, got), case["lengths"], case.conventions
    finals = {}
    for name, series in steps.states.items():
        unread = steps.initial[name] if conventions["length_zero"] == "initial_state" else 0.0
        finals[name] = series[np.arange(len(lengths)), lengths - 1].where(lengths[:, None], unread)
    padding: Ball | float = 0.0
    if conventions["outputs_at_padding"] == "carried":
        padding = (steps.initial if case.get("reverse") else finals)["h"][:, None]
    outputs = steps.states["h"].where(steps.real, padding)
    value, allowance = outputs.map(lambda values: in_reading_order(case, values)).estimate()
    if conventions["outputs_at_padding"] == "unspecified":
        allowance = np.where(steps.real, allowance, np.inf)
    return {"outputs": Estimate(value, allowance)} | {n: s.estimate() for n, s in finals.items()}
