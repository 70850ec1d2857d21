"""Cases for softmax and log-softmax: every rank from 1 to 4, along every axis."""

from typing import Any

import numpy as np

from seqlaws.cases import Axis, Case, Recipe, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws_properties.fills import LOGIT_KNOBS, VOCABULARY_SIZES, Fill
from seqlaws_properties.softmax import spec


def _build(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    rows, width = recipe.sizes["rows"], recipe.sizes["width"]
    rank, axis = recipe.knobs["rank"], recipe.knobs["axis"]
    leading = {1: (), 2: (rows,), 3: (rows, 2), 4: (2, 1 + rows % 2, rows)}[rank]
    x = Fill(recipe, fmt, conventions).logits(*leading, width)
    if axis is not None:
        axis = max(-rank, min(axis, rank - 1))
    return {"x": np.moveaxis(x, -1, -1 if axis is None else axis), "axis": axis}


def _batched(case: Case) -> tuple[str, ...]:
    return ("x",) if case.get("axis", -1) % case["x"].ndim else ()


_SPACE = Space(
    axes={"rows": Axis("rows"), "width": Axis("entries", beyond=VOCABULARY_SIZES)},
    knobs={**LOGIT_KNOBS, "rank": (2, 2, 1, 3, 4), "axis": (None, None, -1, 0, 1, -2, 3, -4)},
    work=lambda sizes: Work(2 * sizes["rows"] * sizes["width"]),
    build=_build,
)

for _name in ("softmax", "log_softmax"):
    register(
        Operation(
            _name,
            _SPACE,
            shapes=lambda case: {"result": case["x"].shape},
            reference=spec.reference,
            gradient=spec.gradient,
            batched=_batched,
        )
    )
