"""Which positions of a padded batch are real."""

import numpy as np

from seqlaws.cases import Case, InvalidCase
from seqlaws.conventions import Conventions
from seqlaws.dtypes import Values


def allows_empty_rows(conventions: Conventions) -> bool:
    return conventions["length_zero"] in ("initial_state", "zeros")


def before(lengths: Values, time: int) -> Values:
    """[B,T]: True before each row's length."""
    return np.arange(time) < lengths[:, None]


def real_positions(case: Case, name: str) -> Values:
    """[B,T]: the real positions of a padded argument."""
    lengths, time = case["lengths"], case[name].shape[1]
    if lengths.min() < (0 if allows_empty_rows(case.conventions) else 1) or lengths.max() > time:
        raise InvalidCase("a length is out of range")
    return before(lengths, time)
