"""The knobs that a target's cases can turn, and the building of a case from a recipe."""

from itertools import pairwise
from typing import Any

import numpy as np

from seqlaws.calls import Call
from seqlaws.cases import Case, Recipe, SameAs
from seqlaws.decoders import SCRIPT
from seqlaws.dtypes import FORMATS, is_float
from seqlaws.layouts import overlap_shift

# A knob with this value passes its option as None, where None would leave the option out.
PASS_NONE = "None"


def knobs_for(call: Call) -> dict[str, tuple[Any, ...]]:
    """The operation's knobs, less the options that the function lacks, plus the library's."""
    options = call.operation.signature.options
    knobs = {
        name: values if name not in options or call.takes(name) else (None,)
        for name, values in call.operation.space.knobs.items()
    }
    contiguous, *others = call.library.layouts
    knobs["layout"] = (contiguous,) * max(1, len(others) - 3) + tuple(others)
    if call.library.has_autodiff:
        tracked = ("on",) if call.operation.gradient else ()
        knobs["autodiff"] = ("idle", "off", *tracked)
    return knobs


def build(call: Call, recipe: Recipe, dtype: str) -> Case:
    operation, conventions = call.operation, call.target.conventions
    args: dict[str, Any] = {}
    aliases = {}
    for name, value in operation.space.build(recipe, FORMATS[dtype], conventions).items():
        if isinstance(value, SameAs):
            aliases[name] = value.name
        elif isinstance(value, str) and value == PASS_NONE:
            args[name] = None
        elif value is not None:
            args[name] = FORMATS[dtype].snap(value) if is_float(value) else value
    layouts = _lay_out(args, recipe, scripted=operation.signature.is_scripted)
    autodiff = recipe.knobs.get("autodiff", "idle")
    return Case(operation.name, dtype, args, conventions, recipe.seed, layouts, aliases, autodiff)


def _lay_out(args: dict[str, Any], recipe: Recipe, *, scripted: bool) -> dict[str, str]:
    """Give the recipe's layout to all of the arrays or to some. Some layouts dictate values."""
    layout = recipe.knobs["layout"]
    if layout == "contiguous":
        return {}
    rng = np.random.default_rng([recipe.seed, 2])
    private = SCRIPT[1:] if scripted else ()  # the table's layout is that of the logits given out
    names = [n for n, value in args.items() if isinstance(value, np.ndarray) and n not in private]
    if layout == "shared":
        for earlier, later in pairwise(name for name in names if is_float(args[name])):
            shape, memory, luck = args[later].shape, args[earlier].ravel(), rng.random()
            if args[earlier].shape == shape and luck < 0.35:
                shift = overlap_shift(shape)
                args[later] = np.append(memory[shift:], args[later].ravel()[-shift:]).reshape(shape)
            elif args[earlier].shape == shape and luck < 0.7:
                args[later] = memory.reshape(shape, order="F")
    elif layout == "expanded" or rng.random() < 0.4:
        sure = names[rng.integers(len(names))]
        names = [name for name in names if name == sure or rng.random() < 0.3]
    if layout == "expanded":
        for name in names:
            values = args[name]
            axis = int(rng.integers(max(1, values.ndim - 1)))
            args[name] = np.broadcast_to(values.take([0], axis), values.shape).copy()
    return dict.fromkeys(names, layout)
