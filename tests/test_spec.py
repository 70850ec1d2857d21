"""The spec that judges every backend, itself judged by mpmath."""

from itertools import cycle
from random import Random
from types import SimpleNamespace

import exact
import ml_dtypes
import numpy as np
import pytest
from mpmath import mp

from seqlaws.calls import Call
from seqlaws.cases import InvalidCase, Recipe
from seqlaws.decoders import ScriptedDecoder
from seqlaws.dtypes import FORMATS, is_float
from seqlaws.laws import operation
from seqlaws.libraries import open_library
from seqlaws.names import OPERATION_NAMES
from seqlaws.recipes import build, knobs_for
from seqlaws.targets import describe
from seqlaws_properties.search import beam, scoring

DIGITS = 50
SHARE = 0.25  # of its allowance that the spec's own rounding may use up
TINY = 1e-10  # the most that an allowance may be on ordinary values, relative to 1 + the value

# Knobs that choose how wild the numbers are. An ordinary case leaves them at their first value.
REGIME_KNOBS = ("values", "spike", "payload", "scores", "tanh", "weights", "padding", "eps")
SEARCH_OPS = ("unroll", "greedy_search", "sample_search", "beam_search")
ARRAY_OPS = [op for op in OPERATION_NAMES if op not in SEARCH_OPS]
NUMPY = open_library("numpy", "cpu")

DEPARTURES = [
    ("cross_entropy", {"smoothing_classes": "others"}),
    ("cross_entropy", {"length_zero": "zeros"}),
    ("pool", {"length_zero": "zeros"}),
    ("rnn", {"length_zero": "zeros"}),
    ("gru", {"gru_gate_order": "zrn"}),
    ("gru", {"gru_reset": "before_product"}),
    ("gru", {"gru_gate_order": "nrz", "gru_reset": "before_product"}),
    ("lstm", {"lstm_gate_order": "iofg", "length_zero": "initial_state"}),
    ("lstm", {"lstm_gate_order": "igfo", "forget_bias": 1.0}),
    ("attention", {"causal_alignment": "bottom_right"}),
    ("attention", {"mask_polarity": "true_blocks"}),
    ("additive_attention", {"length_zero": "zeros"}),
    ("multi_head_attention", {"causal_alignment": "bottom_right"}),
]
DIFFERENTIABLE = [(op, {}) for op in ARRAY_OPS if op != "sampling_probs"] + DEPARTURES
FORWARD_ONLY = [
    ("sampling_probs", {}),
    ("attention", {"empty_attention_row": "uniform"}),
    ("rnn", {"outputs_at_padding": "carried"}),
]
SCORING_CONVENTIONS = [
    {},
    {"length_penalty_formula": "gnmt"},
    {"eos_in_length": False},
    {"eos_at_cap": "forced"},
    {"eos_at_cap": "forced_free"},
]


def label(value):
    if isinstance(value, dict):
        return ",".join(f"{key}={choice}" for key, choice in value.items()) or "default"
    return value


@pytest.fixture(autouse=True)
def high_precision():
    with mp.workdps(DIGITS), np.errstate(all="ignore"):
        yield


def valid_cases(op, conventions, count, sizes=(1, 2, 2, 3, 3)):
    """Up to `count` pairs of a small case and whether it is ordinary, as one in three is.

    Each knob goes through all of its values before it repeats one.
    """
    backend = SimpleNamespace(**{op: lambda *args, **options: None}, conventions=conventions)
    call, rng = Call(describe(backend, "spec"), operation(op)), Random(f"{op} {conventions}")
    knobs = knobs_for(call) | {"layout": ("contiguous",)}
    turns = {name: shuffled_forever(values, rng) for name, values in knobs.items()}
    for _, is_ordinary in zip(range(count), cycle((True, False, False))):
        chosen = {
            name: values[0] if is_ordinary and name in REGIME_KNOBS else next(turns[name])
            for name, values in knobs.items()
        }
        axes = {name: rng.choice(sizes) for name in call.operation.space.axes}
        case = build(call, Recipe(axes, chosen, rng.getrandbits(31)), "float64")
        try:
            call.operation.reference(case, None)
        except InvalidCase:
            continue
        yield case, is_ordinary


def shuffled_forever(values, rng):
    while True:
        yield from rng.sample(values, len(values))


def arguments(case):
    """The arguments in mpmath. One array in two roles becomes two arrays."""
    given = {name: case[name] for name in (*case.args, *case.aliases) if case[name] is not None}
    return {name: exact.precise(v) if is_float(v) else v for name, v in given.items()}


def evaluate(case, args):
    results = getattr(exact, case.op)(case.conventions, **args)
    names = operation(case.op).shapes(case)
    return dict(zip(names, results if len(names) > 1 else [results], strict=True))


def in_float64(results):
    return {name: values.astype(float) for name, values in results.items()}


def assert_close(estimate, truth, is_ordinary, what):
    value, allowance, truth = map(np.asarray, (*estimate, truth))
    assert value.shape == truth.shape, what
    for index in np.ndindex(truth.shape):
        spec, room, true = float(value[index]), float(allowance[index]), truth[index]
        where = f"{what} at {index}: {spec!r} +- {room:.3g}, but exactly {true}"
        assert np.isfinite(room), where
        assert spec == true or abs(spec - true) <= SHARE * room, where
        assert not is_ordinary or room <= TINY * (1 + abs(true)), where


def test_every_array_operation_is_covered():
    assert len(ARRAY_OPS) == 15
    with_gradients = {op for op in OPERATION_NAMES if operation(op).gradient}
    assert with_gradients == {op for op, _ in DIFFERENTIABLE}


@pytest.mark.parametrize(("op", "conventions"), DIFFERENTIABLE + FORWARD_ONLY, ids=label)
def test_values(op, conventions):
    count, compared = 36 if conventions else 72, []
    for case, is_ordinary in valid_cases(op, conventions, count, sizes=(1, 2, 2, 3, 3, 4)):
        try:
            truth = evaluate(case, arguments(case))
        except exact.Tie:
            continue
        # Only a recurrence is shown the answer: its spec takes each step from the output before.
        got = in_float64(truth) if "outputs" in truth else None
        estimates = operation(op).reference(case, got)
        assert estimates.keys() == truth.keys()
        for name, values in truth.items():
            assert_close(estimates[name], values, is_ordinary, f"{name} of case {case.seed}")
        compared.append(is_ordinary)
    assert len(compared) >= 0.7 * count
    assert sum(compared) >= 0.2 * count


def test_sampling_cuts():
    """Rows long enough for top-k and top-p to cut, judged with and without a result to follow."""
    were_cut = 0
    for case, is_ordinary in valid_cases("sampling_probs", {}, 90, sizes=(2, 3, 6, 9)):
        try:
            truth = evaluate(case, arguments(case))
        except exact.Tie:
            continue
        for got in (None, in_float64(truth)):
            estimate = operation(case.op).reference(case, got)["result"]
            assert_close(estimate, truth["result"], is_ordinary, f"case {case.seed}")
        were_cut += ((truth["result"] == 0) & np.isfinite(case["logits"])).any()
    assert were_cut >= 25


def central_difference(case, args, name, direction, upstream):
    """The slope of the results, weighted by `upstream`, as one argument moves along a direction."""

    def objective(step):
        results = evaluate(case, args | {name: args[name] + exact.precise(direction) * step})
        return mp.fsum(
            results[result][index] * float(weight)
            for result, weights in upstream.items()
            for index, weight in np.ndenumerate(weights)
            if weight
        )

    # The step must register beside inputs of 1e32, and the difference cancels as many digits again.
    with mp.workdps(3 * DIGITS):
        step = mp.mpf(10) ** -DIGITS
        return (objective(step) - objective(-step)) / (2 * step)


def has_kink(case):
    if case.op != "pool" or case.get("mode") != "max":
        return False
    rows = (row[:length] for row, length in zip(case["states"], case["lengths"], strict=True))
    return any(((row == row.max(0, initial=-np.inf)).sum(0) > 1).any() for row in rows)


@pytest.mark.parametrize(("op", "conventions"), DIFFERENTIABLE, ids=label)
def test_gradients(op, conventions):
    is_dear = operation(op).weights_type or "attention" in op
    count, decisive = 24 if is_dear else 48, {}
    for case, is_ordinary in valid_cases(op, conventions, count):
        if has_kink(case):
            continue
        args, rng = arguments(case), case.rng()
        got = in_float64(evaluate(case, args))
        # A result that is infinite has no slope.
        upstream = {name: rng.standard_normal(v.shape) * np.isfinite(v) for name, v in got.items()}
        try:
            gradients = operation(op).gradient(case, got, upstream)
        except InvalidCase:
            continue
        for name in (name for name in args if is_float(case[name])):
            value, allowance = gradients[name]
            assert value.shape == case[name].shape
            direction = rng.standard_normal(value.shape)
            slope = mp.fdot(value.ravel().tolist(), direction.ravel().tolist())
            room = (allowance * np.abs(direction)).sum() + 10.0**-DIGITS
            truth = central_difference(case, args, name, direction, upstream)
            what = f"the gradient of {name} in case {case.seed}: {slope} +- {room}, not {truth}"
            assert abs(slope - truth) <= SHARE * room, what
            assert not is_ordinary or room <= 100 * TINY * (1 + abs(truth)), what
            decisive[name] = decisive.get(name, 0) + (room < 1e-6 * abs(truth))
    decisive.pop("b_k", None)  # it moves all of a query's scores alike, so its gradient is 0
    assert decisive
    assert min(decisive.values()) >= count / 4, decisive


def test_unroll():
    compared = 0
    for case, is_ordinary in valid_cases("unroll", {}, 40):
        try:
            truth = exact.unroll(ScriptedDecoder(case, NUMPY), case["targets"], case.get("teacher"))
        except exact.Tie:
            continue
        estimate = operation("unroll").reference(case, None)["logits"]
        assert_close(estimate, truth, is_ordinary, f"case {case.seed}")
        compared += 1
    assert compared >= 30


def searches(conventions, count, sizes):
    """For the first row of each script: the case, whether it is ordinary, its source and search."""
    for case, is_ordinary in valid_cases("beam_search", conventions, count, sizes):
        decoder, penalty = ScriptedDecoder(case, NUMPY), case.get("length_penalty", 0.0)
        search = exact.Search(case.conventions, decoder, 0, case["max_length"], penalty)
        yield case, is_ordinary, int(case["sources"][0]), search


@pytest.mark.parametrize("conventions", SCORING_CONVENTIONS, ids=label)
def test_every_sequence_and_its_score(conventions):
    cases = scores = 0
    for case, is_ordinary, source, search in searches(conventions, 36, sizes=(1, 2, 3, 3, 4, 4)):
        truth = search.every_sequence()
        assert sorted(beam.every_sequence(case, source)) == sorted(truth)
        walks = scoring.walk(case, [(source, tokens) for tokens in truth])
        estimates = zip(walks.scores, walks.allowances, strict=True)
        for (tokens, score), estimate in zip(truth.items(), estimates, strict=True):
            what = f"{tokens} in case {case.seed}"
            assert_close(estimate, score, is_ordinary, what)
        cases, scores = cases + 1, scores + len(truth)
    assert cases >= 30
    assert scores >= 200


@pytest.mark.parametrize("conventions", SCORING_CONVENTIONS, ids=label)
def test_beam_without_ties(conventions):
    compared = pruned = 0
    for case, is_ordinary, source, search in searches(conventions, 60, sizes=(1, 2, 2, 3, 4, 5)):
        try:
            truth = search.beam(case["beam_width"])
        except exact.Tie:
            continue
        ((result, met_ties),) = beam.results(case, source, set(), np.empty(0, int))
        assert not met_ties
        assert sorted(found.tokens for found in result) == sorted(truth)
        for (tokens, *estimate), in_that_place in zip(result, truth.values(), strict=True):
            what = f"{tokens} in case {case.seed}"
            assert_close(estimate, truth[tokens], is_ordinary, what)
            assert_close(estimate, in_that_place, is_ordinary, f"the rank of {what}")
        compared += 1
        pruned += len(beam.every_sequence(case, source)) > len(truth)
    assert compared >= 40
    assert pruned >= 15


@pytest.mark.parametrize("scalar", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_formats_have_the_limits_of_their_types(scalar):
    info, fmt = ml_dtypes.finfo(scalar), FORMATS[np.dtype(scalar).name]
    assert (fmt.numpy, fmt.is_half) == (scalar, info.bits == 16)
    assert [2 * fmt.roundoff, fmt.smallest, fmt.largest] == [
        float(limit) for limit in (info.eps, info.tiny, info.max)
    ]
