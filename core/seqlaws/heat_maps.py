"""Where in an output the wrong elements lie, small enough to keep with a result."""

import numpy as np

from seqlaws.expectations import Violation
from seqlaws.results import HeatMap

_MOST_CELLS = (24, 72)
_FARTHEST = 1e9  # stands for NaN and infinity too, which JSON lacks


def heat_map(violation: Violation, *, shrunk: bool = True) -> HeatMap | None:
    """None where there is no output, or only one element of it."""
    if violation.apart is None or violation.apart.size < 2:
        return None
    shape = violation.apart.shape
    cells = np.minimum(violation.apart, _FARTHEST).squeeze()
    cells = cells.reshape(-1, cells.shape[-1])
    for axis, most in enumerate(_MOST_CELLS):
        starts = np.unique(np.arange(most) * cells.shape[axis] // most)
        cells = np.maximum.reduceat(cells, starts, axis)
    return HeatMap(list(shape), [[float(f"{cell:.2g}") for cell in row] for row in cells], shrunk)
