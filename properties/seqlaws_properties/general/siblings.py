"""Cases that a cache could take for one another."""

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.decoders import SCRIPT
from seqlaws.dtypes import Values, is_float


def sibling_of(call: Call, case: Case) -> Case:
    """A case with the same shapes that differs in every array, in one, in an option, or barely."""
    rng = np.random.default_rng([case.seed, 3])
    arrays = [
        name
        for name, value in case.args.items()
        if isinstance(value, np.ndarray) and name not in SCRIPT[1:]
    ]
    options = [
        name
        for name in call.operation.signature.options
        if name not in arrays and case.get(name) not in (None, False)
    ]
    difference = rng.choice(["all", "all", "one", "barely", "barely", "option"])
    if difference == "option" and options:
        return case.changed(**{options[rng.integers(len(options))]: None})
    if difference == "one":
        arrays = [arrays[rng.integers(len(arrays))]]
    change = _swapped_inside if difference == "barely" else _redrawn
    return case.changed(**{name: change(case, name, rng) for name in arrays})


def _redrawn(case: Case, name: str, rng: np.random.Generator) -> Values:
    values: Values = case[name]
    if is_float(values):
        # Weights are scaled so that their products stay well above their allowance.
        power = (-1 if case.format.is_half else -0.5) if name.startswith("w") else 0
        spread = (1 + values.shape[-1]) ** power
        return case.format.snap(rng.standard_normal(values.shape) * spread)
    if name == "lengths" and len(set(values)) == 1:
        return values - (values > 1)
    return np.roll(values, 1)  # the same ids, lengths or mask entries, in other places


def _swapped_inside(case: Case, name: str, rng: np.random.Generator) -> Values:
    """Two slices change places, away from the edges: sums, extremes and corners stay the same."""
    values: Values = case[name].copy()
    axis = int(np.argmax(values.shape))
    inner = np.arange(values.shape[axis])[1:-1]
    if len(inner) < 2:
        return values if rng.random() < 0.5 else _redrawn(case, name, rng)
    pair = rng.choice(inner, 2, replace=False)
    others = [slice(1, -1) if size > 2 else slice(None) for size in values.shape]
    inside = values[(*others[:axis], slice(None), *others[axis + 1 :])].swapaxes(0, axis)
    inside[pair] = inside[pair[::-1]]
    return values
