"""Real checkpoints, which are downloaded from the Hugging Face hub."""

import pytest
import torch
import transformers
from ctranslate2.converters import TransformersConverter

T5, GPT = "google-t5/t5-small", "distilbert/distilgpt2"


@pytest.mark.parametrize("name", [T5, GPT])
def test_a_released_model_passes(run, name):
    code, out, _ = run("model", name, "--seed", 0)
    assert (code, "skipped" in out, "inconclusive" in out) == (0, False, False), out


@pytest.mark.parametrize(
    ("name", "quantization"), [(T5, "float32"), (T5, "int8"), (GPT, "float32")]
)
def test_a_conversion_differs_by_rounding(run, name, quantization):
    copy = TransformersConverter(name).convert("converted", quantization=quantization)
    code, out, _ = run("model", name, "--against", copy, "--seed", 0)
    assert (code, "drift: at most" in out) == (0, True), out


@pytest.mark.parametrize(("share", "expected"), [(0, 0), (0.001, 1)])
def test_a_copy_passes_unless_one_layer_is_disturbed(run, share, expected):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    weight = model.encoder.block[3].layer[1].DenseReluDense.wo.weight.data
    weight += share * weight.std() * torch.randn(weight.shape, generator=torch.manual_seed(0))
    model.save_pretrained("copy")
    assert run("model", T5, "--against", "copy", "--seed", 0)[0] == expected
