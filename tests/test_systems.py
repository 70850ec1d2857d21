"""The bundled systems: one set of weights on every backend, and the laws of their wiring."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

import seqlaws
from seqlaws_impls import numpy as bundled
from seqlaws_impls.miswired import MISWIRED
from seqlaws_impls.models import Config, build, initial_weights, load, save
from seqlaws_impls.models.specimens import CONFIGS
from seqlaws_properties.models import LAWS

ATTENDING = CONFIGS["encoder-decoder, attention"]
SOURCES, TARGETS = [[2, 3, 4], [4]], [[3, 1], [2, 2, 4, 1]]

CAUGHT_BY = {
    "LabelsNotShifted": "output_probabilities_sum_to_one",
    "LabelsNotShiftedInTheLoss": "loss_is_the_negated_score",
    "SeesTheTokenThatItPredicts": "predicted_token_is_hidden",
    "EncoderGetsNoGradient": "tied_gradient_is_the_sum_over_steps",
    "LossCountsPadding": "loss_is_the_negated_score",
    "ContextTakenFromPadding": "padded_equals_alone",
    "BackwardStateTakenAtTheEnd": "last_state_context_is_the_last_state",
    "AttendsToPadding": "padded_equals_alone",
    "NoCausalMask": "future_tokens_are_irrelevant",
    "CachedStepsStayAtPositionZero": "cached_steps_equal_full_pass",
    "CellNotReordered": "cache_follows_beam_reorder",
    "TargetCutToTheSource": "source_and_target_lengths_are_independent",
    "EmptySourceGetsPadding": "empty_source_is_refused",
    "OneTokenSqueezedAway": "one_source_token_is_enough",
    "OneBackendReadsBackward": "backends_agree",
    "StateDetachedBetweenSteps": "tied_gradient_is_the_sum_over_steps",
}


@pytest.mark.parametrize("name", MISWIRED)
def test_a_miswired_model_breaks_its_law(name):
    report = seqlaws.check_model(MISWIRED[name](0), seed=0)
    assert CAUGHT_BY[name] in [result.law for result in report.failures]


def test_every_law_of_wiring_catches_something():
    laws = {law.__name__ for law in LAWS if law.__module__.endswith("wiring")}
    assert laws <= set(CAUGHT_BY.values())


@pytest.mark.parametrize("backend", ["python", "numpy", "torch"])
def test_the_worked_decoder_step(backend):
    config = Config("language_model", 1, 1, width=1, hidden=1, cell="rnn", eos=0)
    weights = {name: np.zeros_like(one) for name, one in initial_weights(config).items()}
    for name, value in {"source.table": 0.1, "forward0.w_hh": 1, "forward0.w_ih": 2}.items():
        weights[name] += value
    model = build(config, weights, backend)
    h, token = model.kit.array(np.array([[0.5]])), model.kit.array(np.array([[0]]))
    _, (after,) = model.step((h,), token)
    assert float(after[0][0]) == pytest.approx(0.6044, abs=1e-4)


def test_saved_weights_give_the_same_model_and_pass_as_a_file(run):
    weights = initial_weights(ATTENDING, 3)
    weights["keys.weight"] = weights["keys.weight"].T  # not contiguous
    save("m.safetensors", ATTENDING, weights)
    config, loaded = load("m.safetensors")
    assert config == ATTENDING
    assert all(np.array_equal(loaded[name], weights[name]) for name in weights)
    save(
        "tagger.safetensors",
        CONFIGS["two-way GRU tagger"],
        initial_weights(CONFIGS["two-way GRU tagger"]),
    )
    code, out, _ = run("model", "tagger.safetensors", "--seed", 0)
    assert (code, "backends_agree" in out, "cached_steps" in out) == (0, True, False)
    assert "tied_gradient" in out


def test_weights_in_bfloat16_open_in_a_new_process():
    model = build(ATTENDING, initial_weights(ATTENDING), dtype="bfloat16")
    save("m.safetensors", ATTENDING, model.numpy_weights())
    code = (
        "from seqlaws_impls.models import load; print(load('m.safetensors')[1]['keys.bias'].dtype)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "bfloat16\n"


def header(**changes):
    config = {"system": "feed_forward", "source_vocab": 2, "target_vocab": 2}
    return {"seqlaws.model": json.dumps({"format": 1, "config": config} | changes)}


def test_format_1_opens():
    shapes = {"source.table": (2, 32), "head.weight": (32, 32), "head.bias": (32,)}
    shapes |= {"output.weight": (2, 32), "output.bias": (2,)}
    arrays = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    safetensors.numpy.save_file(arrays, "m.safetensors", header())
    assert build(*load("m.safetensors")).logits([[0, 1]]).tolist() == [[[33, 33]]]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (None, "no seqlaws.model"),
        (header(format=2), "format 2"),
        (header(config={"system": "tagger"}), "source_vocab"),
        (header(), "no array for source.table"),
    ],
)
def test_a_file_that_is_no_model_is_refused(run, metadata, cause):
    safetensors.numpy.save_file({"w": np.zeros(2)}, "m.safetensors", metadata)
    code, _, err = run("model", "m.safetensors")
    assert (code, cause in err) == (2, True), err


def test_a_cut_or_missing_file_is_refused(run):
    save("m.safetensors", ATTENDING, initial_weights(ATTENDING))
    Path("cut.safetensors").write_bytes(Path("m.safetensors").read_bytes()[:-9])
    for name in ("cut.safetensors", "gone.safetensors"):
        code, _, err = run("model", name)
        assert (code, f"cannot read {name}" in err) == (2, True)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"system": "transfomer"}, "Did you mean 'transformer'"),
        ({"system": "transformer", "heads": 5}, "divide"),
        ({"system": "classifier", "context": "attention"}, "only an encoder_decoder"),
        ({"system": "tagger", "hidden": 0}, "hidden"),
        ({"system": "encoder_decoder", "eos": 9}, "vocabulary"),
        ({"system": "transformer", "eos": np.int64(1)}, "eos must be a Python int"),
        ({"system": "tagger", "bidirectional": 1}, "bidirectional must be a Python bool"),
    ],
)
def test_a_senseless_config_is_refused(choices, cause):
    with pytest.raises(seqlaws.UsageError, match=cause):
        Config(source_vocab=5, target_vocab=5, **choices)


def test_a_partial_backend_is_used_where_it_can_be():
    used = []

    def lstm(x, lengths, weights):  # no starting state, and no reverse
        used.append(len(x[0]))
        return bundled.lstm(x, lengths, weights)

    config = CONFIGS["encoder-decoder, last state"]
    weights = initial_weights(config)
    got = build(config, weights, SimpleNamespace(lstm=lstm)).logits(SOURCES, TARGETS)
    assert np.array_equal(got, build(config, weights).logits(SOURCES, TARGETS))
    assert used == [3]


def checked(**backend):
    backend = SimpleNamespace(dtypes=["float32"], **backend)
    return seqlaws.check(backend, ops=["model"], profile="quick", seed=0)


def test_a_fault_in_a_partial_backend_does_not_pass_for_noise():
    report = checked(linear=lambda x, weight, bias: bundled.linear(x, weight, bias * 1.01))
    (failed,) = report.failures
    assert (failed.law, failed.failure.shown_input[0][:7]) == ("backends_agree", "system:")


def test_a_backend_that_no_model_calls_has_no_verdict():
    assert checked(softmax=bundled.softmax).exit_code == 2


def test_a_function_that_no_model_calls_is_named():
    report = checked(embed=bundled.embed, softmax=bundled.softmax)
    assert report.passed
    assert all(result.note.startswith("no model used softmax of") for result in report.results)


def test_a_loss_without_options_is_used():
    report = checked(cross_entropy=lambda logits, targets, lengths: np.float32(7))
    assert [result.law for result in report.failures] == ["loss_is_the_negated_score"]


def test_a_backend_may_return_tuples_for_lists():
    def linear(x, weight, bias):
        if isinstance(x[0], list | tuple):
            return tuple(linear(part, weight, bias) for part in x)
        return tuple(np.add(np.dot(weight, x), bias).tolist())

    backend = SimpleNamespace(array_library="python", linear=linear)
    assert seqlaws.check(backend, ops=["model"], profile="quick", seed=0).passed


def test_a_convention_that_would_change_a_model_is_named():
    with pytest.raises(seqlaws.UsageError, match="lstm_gate_order"):
        checked(lstm=bundled.lstm, conventions={"lstm_gate_order": "ifog"})


def test_a_backend_that_dies_in_a_model_fails_once(run, write):
    write(
        "dies.py",
        "import os\ndtypes = ['float32']\ndef pool(states, lengths, *, mode): os._exit(3)",
    )
    code, out, _ = run("check", "dies.py", "--op", "model", "--profile", "quick", "--jobs", 1)
    assert (code, out.count("exit code 3")) == (1, 1)


def test_a_transformer_step_projects_only_the_new_token():
    rows = []

    def linear(x, weight, bias):
        rows.append(x[..., 0].size)
        return bundled.linear(x, weight, bias)

    config = CONFIGS["Transformer"]
    decoder = build(config, initial_weights(config), SimpleNamespace(linear=linear)).decoder([[2]])
    bundled.unroll(decoder, np.full((1, 20), 2))
    assert set(rows) == {1}


@pytest.mark.parametrize("backend", ["python", "numpy", "torch"])
def test_a_decoder_takes_any_kind_of_indices_and_no_rows(backend):
    model = build(ATTENDING, initial_weights(ATTENDING), backend)
    decoder, read = model.decoder(SOURCES), model.kit.library.read
    _, state = decoder.step(decoder.start(), (0, 0))
    expected, _ = decoder.step(state, [2, 3])
    got, _ = decoder.step(decoder.select(state, np.array([1, 0], np.int32)), np.uint8([3, 2]))
    np.testing.assert_allclose(read(got)[::-1], read(expected), atol=1e-6)
    assert len(decoder.step(decoder.select(state, []), [])[0]) == 0


def test_tags_that_do_not_match_their_source_are_refused():
    config = CONFIGS["two-way GRU tagger"]
    with pytest.raises(ValueError, match="its own length"):
        build(config, initial_weights(config)).loss([[1, 2], [3, 4]], [[0, 0], [0]])
