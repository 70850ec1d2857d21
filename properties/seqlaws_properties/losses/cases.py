"""Cases for the losses."""

from typing import Any

import numpy as np

from seqlaws.cases import Axis, Case, Recipe, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat, Shape
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws_properties.fills import (
    LOGIT_KNOBS,
    PADDING_KNOBS,
    VOCABULARY_SIZES,
    Fill,
)
from seqlaws_properties.losses import spec
from seqlaws_properties.padding import before

_OPTIONS = {
    "reduction": (None, "token_mean", "sequence_mean", "sum", "none", "none"),
    "label_smoothing": (None, None, 0.0, 0.1, 0.01, 0.75, 5e-4),
}


def _build(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, knobs = Fill(recipe, fmt, conventions), recipe.knobs
    batch, time, classes = (recipe.sizes[name] for name in ("batch", "time", "classes"))
    lengths = fill.lengths(batch, time)
    # In float16 the result must fit, though a sum that is still to be divided need not.
    summed = {"sum": lengths.sum(), "sequence_mean": time}.get(knobs.get("reduction", ""), 1)
    reach = fill.within(6e4 / (summed if "reduction" in knobs else time), 1e30)
    logits = fill.logits(batch, time, classes, reach=reach if reach >= 6e4 else max(reach / 3, 2))
    targets = fill.ids(classes, batch, time)
    if knobs["targets"] != "any":
        impossible = np.take_along_axis(logits, targets[..., None], -1)[..., 0] == -np.inf
        likeliest = fill.rng.random(targets.shape) < (0.8 if knobs["targets"] == "likely" else 0)
        targets = np.where(impossible | likeliest, logits.argmax(-1), targets)
    logits = fill.padded(logits, before(lengths, time), fill.within(1.5e4, 1e30))
    options = {name: knobs.get(name) for name in _OPTIONS}
    return {"logits": logits, "targets": targets, "lengths": lengths, **options}


def _space(options: dict[str, tuple[Any, ...]]) -> Space:
    return Space(
        axes={
            "batch": Axis("rows"),
            "time": Axis("positions", beyond=(4097,)),
            "classes": Axis("classes", beyond=VOCABULARY_SIZES),
        },
        knobs={
            **LOGIT_KNOBS,
            **PADDING_KNOBS,
            "targets": ("possible", "possible", "possible", "likely", "any"),
            **options,
        },
        work=lambda sizes: Work(sizes["batch"] * sizes["time"] * (sizes["classes"] + 2)),
        build=_build,
        together=("batch", "time"),
    )


def _shape(case: Case) -> Shape:
    if case.op == "sequence_log_prob":
        return (len(case["lengths"]),)
    return tuple(case["targets"].shape) if case.get("reduction") == "none" else ()


for _name, _options in (("sequence_log_prob", {}), ("cross_entropy", _OPTIONS)):
    register(
        Operation(
            _name,
            _space(_options),
            shapes=lambda case: {"result": _shape(case)},
            reference=spec.reference,
            gradient=spec.gradient,
            batched=lambda case: ("logits", "targets", "lengths") if _shape(case) else (),
            padded=("logits", "targets"),
        )
    )
