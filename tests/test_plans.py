"""The cases reach what the docs say that they reach, whatever the seed."""

from itertools import combinations, product

import numpy as np
import pytest

from seqlaws.api import open_target
from seqlaws.calls import Call
from seqlaws.laws import operation
from seqlaws.layouts import LAYOUTS, pack, pack_all
from seqlaws.names import OPERATION_NAMES
from seqlaws.plans import planned, rungs
from seqlaws.profiles import PROFILES
from seqlaws.recipes import build, knobs_for
from seqlaws.trials import is_valid, quietly


def plan(op, seed=0, dtype="float32"):
    call = Call(open_target("numpy"), operation(op))
    return call, list(planned(call, dtype, PROFILES["default"], seed))


@pytest.mark.parametrize("op", OPERATION_NAMES)
def test_every_rung_of_every_axis_and_every_pair_of_options_is_reached(op):
    call, recipes = plan(op)
    for name, axis in call.operation.space.axes.items():
        assert set(rungs(axis)) <= {recipe.sizes[name] for recipe in recipes}, name
    knobs = knobs_for(call)
    paired = [name for name in knobs if name in (*call.operation.signature.options, "values")]
    for one, other in combinations(paired, 2):
        met = {(recipe.knobs[one], recipe.knobs[other]) for recipe in recipes}
        assert met == set(product(knobs[one], knobs[other]))


@pytest.mark.parametrize("op", OPERATION_NAMES)
def test_nearly_every_case_is_valid_input_even_in_float16(op):
    call, recipes = plan(op, dtype="float16")
    with quietly():
        valid = [is_valid(call, build(call, recipe, "float16")) for recipe in recipes[:200]]
    assert np.mean(valid) > 0.95


def test_the_seed_changes_the_numbers_and_not_the_plan():
    first, second = plan("attention", 1)[1], plan("attention", 2)[1]
    assert [(r.sizes, r.knobs) for r in first] == [(r.sizes, r.knobs) for r in second]
    assert [r.seed for r in first] != [r.seed for r in second]


def test_every_mask_shape_that_broadcasts_is_reached():
    _, recipes = plan("attention")
    shapes = {r.knobs["mask_shape"] for r in recipes if r.knobs["mask"] not in (None, "None")}
    assert len(shapes) == 2**2 + 2**3 + 2**4


def test_each_layout_keeps_the_values_and_moves_them_in_memory():
    values = np.broadcast_to(np.arange(60.0).reshape(3, 4, 5), (2, 3, 4, 5))
    views = [pack(values, layout).view() for layout in LAYOUTS if layout != "shared"]
    assert all(np.array_equal(view, values) for view in views)
    assert len({view.strides for view in views}) == len(views)


def test_shared_arrays_overlap_where_their_values_allow():
    series = np.arange(12.0).reshape(4, 3)
    arrays = {"early": series[:-1], "late": series[1:], "other": -series}
    views = {n: p.view() for n, p in pack_all(arrays, dict.fromkeys(arrays, "shared")).items()}
    assert all(np.array_equal(views[name], arrays[name]) for name in arrays)
    assert np.shares_memory(views["early"], views["late"])
