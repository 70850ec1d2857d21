"""Scripts and options for `unroll` and the three searches."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from seqlaws.cases import Axis, Case, Recipe, Sizes, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat, Shape, Values
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws.recipes import PASS_NONE
from seqlaws_properties.fills import HOLES, REGIMES, SPIKES, VOCABULARY_SIZES, Fill
from seqlaws_properties.sampling.cases import FILTER_KNOBS, filter_options
from seqlaws_properties.search import scoring, spec, unroll

_MOST_SOURCES = 5  # larger batches repeat these, so that every row can be judged
_SCRIPT_KNOBS: dict[str, tuple[Any, ...]] = {
    "values": ("ordinary",) * 4 + ("spread",) * 5 + ("ties",) * 3 + REGIMES,
    "spike": ("none",) * 8 + SPIKES,
    "holes": ("none", *HOLES),
    "logits": ("the same at each step", *["by prefix"] * 5),
    "eos_comes": (
        *("by chance", "by chance", "often", "rarely", "first", "last", "never"),
        *("staggered", "staggered", "early or late", "early or late"),
    ),
    "eos_id": ("0", "last", "any", "any"),
    "bos_id": ("0", "eos", "any", "any"),
}


def _eos_shifts(fill: Fill, sources: int, cap: int) -> Values:
    """[S,T]: what is added to an EOS logit that starts out near the top of its row."""
    pattern, steps, rng = fill.knobs["eos_comes"], np.arange(cap), fill.rng
    never = -60.0 if fill.conventions["eos_at_cap"] == "forced" else -np.inf
    held_back = fill.pick((never, -12.0))
    due = rng.integers(cap + 1, size=(sources, 1))
    if cap > 9:  # a long cap is there to be reached
        due[0] = cap - rng.integers(3)
    shifts = {
        "by chance": np.where((cap > 9) & (steps < due), held_back, 0.0),
        "often": np.where((cap > 9) & (steps < due), held_back, 2.0),
        "rarely": np.full(cap, -3.0 - np.log(cap)),
        "first": np.where((steps == 0) & (due % 3 != 1), 12.0, -1.0 - np.log(cap)),
        "last": np.where(steps < cap - 1, never, 5.0),
        "never": np.full(cap, never),
        "staggered": np.where(steps < due, held_back, 5.0),
        # Some finish at once, and a longer one overtakes them under a length penalty.
        "early or late": np.where(
            steps < rng.integers(1, 4), 0.0, np.where(steps < due, -9.0, 3.0)
        ),
    }[pattern]
    return np.broadcast_to(shifts, (sources, cap)).copy()


def _late_winner(fill: Fill, table: Shape, shifts: Shape, eos: int) -> tuple[Values, Values]:
    """A script that fills the beam with finishers at step 1, which only the longest overtakes.

    One token is nearly sure at each step, so going on is nearly free. Passing up EOS at step 1
    costs just less than the length penalty can make up by the cap: no earlier stop is right.
    """
    (rows, vocabulary), (sources, cap) = table, shifts
    gap = 8 + np.log(vocabulary)
    logits = fill.normal(rows, vocabulary) / 4 - gap
    logits[np.arange(rows), (eos + fill.rng.integers(1, vocabulary, size=rows)) % vocabulary] = 0
    logits[:, eos] = 0
    toll = (
        gap * (cap / 2) ** fill.knobs["length_penalty"] * fill.rng.uniform(0.5, 0.9, (sources, 1))
    )
    return logits, np.where(np.arange(cap) == 1, np.minimum(toll, fill.within(2e4, 1e9)), -30.0)


def _script(fill: Fill, batch: int, vocabulary: int, cap: int) -> dict[str, Any]:
    knobs, anywhere = fill.knobs, fill.rng.integers(vocabulary, size=2).tolist()
    eos = {"0": 0, "last": vocabulary - 1}.get(knobs["eos_id"], anywhere[0])
    rows = (31 if vocabulary < 1000 else 5) if knobs["logits"] == "by prefix" else 1
    table = fill.logits(rows, vocabulary, reach=fill.within(max(30, 8e3 / cap), 1e28))
    shifts = _eos_shifts(fill, min(batch, _MOST_SOURCES), cap)
    if vocabulary == 1:
        shifts[:] = 0
    elif (knobs.get("length_penalty") or 0) > 0 and cap > (knobs["late_winner_past"] or cap):
        table, shifts = _late_winner(fill, table.shape, shifts.shape, eos)
    else:
        top = table.max(-1)
        alone = np.isinf(np.delete(table, eos, 1)).all(-1)
        table[alone, eos - 1] = top[alone]
        if knobs["values"] in ("constant", "ties"):
            table[:, eos] = top
        else:
            table[:, eos] = top + fill.normal(rows) * 1.5 - 1
        if knobs["holes"] == "scattered" and fill.conventions["eos_at_cap"] != "forced":
            table[fill.rng.random(rows) < 0.3, eos] = -np.inf
    sources = np.where(
        np.arange(batch) < len(shifts), np.arange(batch), fill.rng.integers(len(shifts), size=batch)
    )
    return {
        "table": table,
        "eos_shift": shifts,
        "sources": fill.rng.permutation(sources),
        "bos": {"0": 0, "eos": eos}.get(knobs["bos_id"], anywhere[1]),
        "eos": eos,
    }


def _unroll_options(fill: Fill, sizes: Sizes) -> dict[str, Any]:
    shape, pattern = (sizes["batch"], sizes["cap"]), fill.knobs["teacher"]
    shares = {"all true": 1.0, "all false": 0.0, "mixed": 0.5, "mostly true": 0.9}
    teacher = fill.rng.random(shape) < shares[pattern] if pattern in shares else pattern
    return {"targets": fill.ids(sizes["vocabulary"], *shape), "teacher": teacher}


def _greedy_options(fill: Fill, sizes: Sizes) -> dict[str, Any]:
    return {"max_length": sizes["cap"]}


def _sample_options(fill: Fill, sizes: Sizes) -> dict[str, Any]:
    seed = {"0": 0, "largest": 2**31 - 1}.get(fill.knobs["seeds"], int(fill.rng.integers(2**31)))
    return {"max_length": sizes["cap"], "seed": seed, **filter_options(fill, sizes["vocabulary"])}


def _beam_options(fill: Fill, sizes: Sizes) -> dict[str, Any]:
    penalty = fill.knobs["length_penalty"]
    return {"beam_width": sizes["width"], "max_length": sizes["cap"], "length_penalty": penalty}


def _build(
    options: Callable[[Fill, Sizes], dict[str, Any]],
    recipe: Recipe,
    fmt: FloatFormat,
    conventions: Conventions,
) -> dict[str, Any]:
    fill, sizes = Fill(recipe, fmt, conventions), recipe.sizes
    return _script(fill, sizes["batch"], sizes["vocabulary"], sizes["cap"]) | options(fill, sizes)


def _work(sizes: Sizes) -> Work:
    width, judged = sizes.get("width", 1), min(sizes["batch"], _MOST_SOURCES)
    rows = sizes["cap"] * width * (sizes["batch"] / 2 + 2 * judged)
    steps = sizes["cap"] * (2 * judged if "width" in sizes else 1) + judged * width
    return Work(rows * (sizes["vocabulary"] + 40) + 5 * sizes["vocabulary"], steps=steps)


def _space(
    options: Callable[[Fill, Sizes], dict[str, Any]], knobs: dict[str, Any], **axes: Axis
) -> Space:
    shared = {
        "batch": Axis("sources"),
        "vocabulary": Axis("tokens in the vocabulary", beyond=VOCABULARY_SIZES),
        "cap": Axis("steps", most=257, beyond=(513, 1025)),
    }
    return Space(shared | axes, _SCRIPT_KNOBS | knobs, _work, partial(_build, options))


def _batched(case: Case) -> tuple[str, ...]:
    names = () if case.op == "sample_search" else ("sources", "targets", "teacher")
    return tuple(name for name in names if case.get(name) is not None)


_TEACHERS = (None, PASS_NONE, "all true", "all false", "mixed", "mixed", "mostly true")
_PENALTIES = (None, None, 0.0, 1.0, 1.0, 0.6, 2.0, 3, -0.5, -2.0, 5e-4)

register(
    Operation(
        "unroll",
        _space(_unroll_options, {"teacher": _TEACHERS}),
        shapes=lambda case: {"logits": (*case["targets"].shape, case["table"].shape[1])},
        reference=unroll.reference,
        batched=_batched,
        follows_output=True,
    )
)

for _name, _search_space in {
    "greedy_search": _space(_greedy_options, {}),
    "sample_search": _space(
        _sample_options, {**FILTER_KNOBS, "seeds": ("any", "any", "0", "largest")}
    ),
    "beam_search": _space(
        _beam_options,
        {"length_penalty": _PENALTIES, "late_winner_past": (None, None, 16, 16, 2)},
        cap=Axis("steps", most=257, beyond=(513,)),
        width=Axis("beams", most=257),
    ),
}.items():
    register(
        Operation(
            _name,
            _search_space,
            shapes=lambda case: {},
            reference=scoring.check_script,
            batched=_batched,
            judge=spec.judge,
        )
    )
