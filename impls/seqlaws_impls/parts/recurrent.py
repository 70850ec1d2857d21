"""A recurrent layer as a cell and a loop. A state is (h,), or (h, c) for an LSTM."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from seqlaws.protocol import Array, RecurrentWeights
from seqlaws_impls.parts.arrays import real_positions, widened

State: TypeAlias = tuple[Array, ...]
Activation: TypeAlias = Callable[[Array], Array]
# Takes one position's projected input [B,G*H].
Cell: TypeAlias = Callable[[Array, State, RecurrentWeights], State]


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def rnn_cell(
    inputs: Array, state: State, weights: RecurrentWeights, tanh: Activation = np.tanh
) -> State:
    return (tanh(inputs + state[0] @ weights.w_hh.T + weights.b_hh),)


def gru_cell(inputs: Array, state: State, weights: RecurrentWeights) -> State:
    (h,) = state
    r_x, z_x, n_x = _gates(inputs, 3)
    r_h, z_h, n_h = _gates(h @ weights.w_hh.T + weights.b_hh, 3)
    update = logistic(z_x + z_h)
    return ((1 - update) * np.tanh(n_x + logistic(r_x + r_h) * n_h) + update * h,)


def lstm_cell(
    inputs: Array,
    state: State,
    weights: RecurrentWeights,
    sigmoid: Activation = logistic,
    store: Activation = np.asarray,
) -> State:
    """`store` is applied to the new cell state."""
    h, c = state
    i, f, g, o = _gates(inputs + h @ weights.w_hh.T + weights.b_hh, 4)
    c = store(sigmoid(f) * c + sigmoid(i) * np.tanh(g))
    return sigmoid(o) * np.tanh(c), c


def scan(
    cell: Cell,
    x: Array,
    lengths: Array,
    weights: RecurrentWeights,
    *,
    reverse: bool = False,
    carry_outputs: bool = False,
    **initial: Array | None,
) -> State:
    """The outputs and the final state, given `h0` and, for an LSTM, `c0`.

    Each step is computed in at least float32, and its state is stored in x's dtype.
    """
    batch, time, _ = x.shape
    real = real_positions(lengths, x)[..., None]
    weights = RecurrentWeights(*map(widened, weights))
    inputs = widened(x) @ weights.w_ih.T + weights.b_ih
    zeros = np.zeros((batch, weights.w_hh.shape[1]), x.dtype)
    given = [initial[name] for name in ("h0", "c0") if name in initial]
    state = tuple(zeros if part is None else part for part in given)
    outputs = np.empty((batch, time, zeros.shape[1]), x.dtype)
    for t in reversed(range(time)) if reverse else range(time):
        stepped = cell(inputs[:, t], tuple(map(widened, state)), weights)
        state = tuple(
            np.where(real[:, t], new.astype(x.dtype), old)
            for new, old in zip(stepped, state, strict=True)
        )
        outputs[:, t] = state[0]
    return outputs if carry_outputs else np.where(real, outputs, zeros[:, None]), *state


def regated(weights: RecurrentWeights, stored: str, wanted: str) -> RecurrentWeights:
    """Weights whose gates are stacked in the `stored` order, restacked in the `wanted` one."""
    rows = np.arange(len(weights.b_ih)).reshape(len(stored), -1)
    order = rows[[stored.index(gate) for gate in wanted]].ravel()
    return RecurrentWeights(*(part[order] for part in weights))


def _gates(stacked: Array, count: int) -> Array:
    return stacked.reshape(len(stacked), count, -1).swapaxes(0, 1)
