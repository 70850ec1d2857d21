"""`seqlaws model`: right models pass, and each law catches a planted fault."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from tiny_models import ARCHITECTURES, tiny

import seqlaws
from seqlaws.model_checks import read_prompts
from seqlaws_properties.models import LAWS


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_right_model_passes_every_law_and_is_left_as_it_was(architecture):
    model = tiny(architecture)
    settings = model.generation_config
    report = seqlaws.check_model(model, seed=0)
    assert {r.law: r.failure or r.status for r in report.results if r.status != "passed"} == {}
    assert model.training
    assert model.generation_config is settings


def on_call(module, **changes):
    """Rewrite keyword arguments on their way into a module."""

    def rewrite(_, given, keywords):
        return given, keywords | {name: change(keywords) for name, change in changes.items()}

    module.register_forward_pre_hook(rewrite, with_kwargs=True)


def on_generate(model, before=lambda settings: None, after=lambda found: None):
    def generate(**inputs):
        before(model.generation_config)
        found = type(model).generate(model, **inputs)
        after(found)
        return found

    model.generate = generate


def mask_dropped(model):
    on_call(model.base_model, attention_mask=lambda given: None)


def encoder_mask_dropped(model):
    on_call(model.decoder, encoder_attention_mask=lambda given: None)


def cache_not_reordered(model):
    model._reorder_cache = lambda cache, rows: cache


def position_off_by_one(model):
    def shifted(given):
        positions = given.get("position_ids")
        return positions - 1 if positions is not None and positions.shape[1] == 1 else positions

    on_call(model.base_model, position_ids=shifted)


def positions_count_padding(model):
    on_call(model.base_model, position_ids=lambda given: None)


def cache_forgets_past_40(model):
    def windowed(given):
        cache = next((one for one in given.values() if isinstance(one, transformers.Cache)), None)
        rows = len(given["input_ids"])
        if cache is None or cache.get_seq_length() <= 40:
            return given.get("attention_mask")
        return torch.arange(cache.get_seq_length(), -1, -1).repeat(rows, 1) <= 40

    on_call(model.base_model, attention_mask=windowed)


def future_leaks(model):
    model.model.norm.register_forward_hook(lambda _, given, x: x + x.mean(1, keepdim=True) / 20)


def dropout_left_on(model):
    model.lm_head.register_forward_hook(lambda _, given, x: torch.nn.functional.dropout(x, 0.01))


def cap_off_by_one(model):
    def longer(settings):
        settings.max_new_tokens += bool(settings.output_scores)

    on_generate(model, before=longer)


def penalty_ignored(model):
    on_generate(model, before=lambda settings: setattr(settings, "length_penalty", 0.0))


def repeats_blocked_unasked(model):
    def block(settings):
        settings.no_repeat_ngram_size = 1 if settings.output_scores else None

    on_generate(model, before=block)


def beam_wider_than_asked(model):
    def narrow(settings):
        if settings.output_scores and settings.num_beams:
            settings.num_beams += 4

    on_generate(model, before=narrow)


FAULTS = [
    ("llama", mask_dropped, "padded_equals_alone"),
    ("t5", encoder_mask_dropped, "padded_equals_alone"),
    ("gpt2", positions_count_padding, "padded_equals_alone"),
    ("t5", cache_not_reordered, "cache_follows_beam_reorder"),
    ("llama", position_off_by_one, "cached_steps_equal_full_pass"),
    ("llama", cache_forgets_past_40, "cached_steps_equal_full_pass"),
    ("llama", future_leaks, "future_tokens_are_irrelevant"),
    ("gpt2", dropout_left_on, "passes_are_repeatable"),
    ("gpt2", cap_off_by_one, "generate_keeps_to_the_cap"),
    ("gpt2", penalty_ignored, "generate_scores_equal_rescoring"),
    ("t5", repeats_blocked_unasked, "generate_agrees_with_greedy_search"),
    ("gpt2", beam_wider_than_asked, "generate_agrees_with_beam_search"),
]


@pytest.mark.parametrize(("architecture", "plant", "law"), FAULTS)
def test_a_planted_fault_breaks_its_law(architecture, plant, law):
    model = tiny(architecture)
    plant(model)
    assert law in [result.law for result in seqlaws.check_model(model, seed=0).failures]


def test_every_law_has_a_planted_fault():
    wired = {one.__name__ for one in LAWS if one.__module__.endswith("wiring")}  # see test_systems
    planted = {law for *_, law in FAULTS} | {"every_weight_is_loaded"}
    assert planted | wired == {one.__name__ for one in LAWS}


def saved(model, folder, **config):
    model.save_pretrained(folder)
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return folder


@pytest.mark.parametrize(
    ("layers", "message"), [(1, "never used"), (3, "missing, and left random")]
)
def test_a_config_that_does_not_fit_its_weights_fails(run, layers, message):
    code, out, _ = run(
        "model", saved(tiny("gpt2"), "changed", n_layer=layers), "--html", "out.html"
    )
    assert (code, message in out, message in Path("out.html").read_text()) == (1, True, True)


def test_remote_code_is_not_run_unless_asked(run):
    saved(tiny("gpt2"), "custom", model_type="mine", auto_map={"AutoConfig": "mine.Config"})
    Path("custom/mine.py").write_text("open('ran', 'w').close()")
    code, _, err = run("model", "custom")
    assert (code, "--trust-remote-code" in err, Path("ran").exists()) == (2, True, False)


def test_prompts_are_used_and_one_too_long_is_refused(run, write):
    letters = {letter: 3 + place for place, letter in enumerate("abcdefghĠ")}
    transformers.GPT2Tokenizer({"<|endoftext|>": 2, **letters}, []).save_pretrained("small")
    saved(tiny("gpt2"), "small")
    code, out, _ = run("model", "small", "--prompts", write("prompts.txt", "a bad cafe\n\nbead\n"))
    assert (code, "up to 10 source tokens" in out) == (0, True)
    code, _, err = run("model", "small", "--prompts", write("long.txt", "a\n" + "b" * 89))
    assert (code, "prompt 2 has 89 tokens; from 1 to 88 fit" in err) == (2, True)


def test_prompts_read_the_same_however_they_were_saved():
    path = Path("prompts.txt")
    for content in ("\ufeffcafé\r\ntwo\r\n\r\n", "café \rtwo", "\n café\ntwo\t"):
        path.write_bytes(content.encode())
        assert read_prompts(path) == ["café", "two"]
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        path.write_bytes("café\ntwo".encode(encoding))
        with pytest.raises(seqlaws.UsageError, match="not UTF-8"):
            read_prompts(path)


def converted(source, quantization=None):
    from ctranslate2.converters import TransformersConverter

    class WithoutTokenizer(TransformersConverter):
        def load_tokenizer(self, *given, **keywords):
            words = {f"w{token}": token for token in range(96)}
            special = {"bos_token": "w1", "eos_token": "w2", "unk_token": "w3", "pad_token": "w0"}
            return transformers.GPT2Tokenizer(words, [], **special)

    return WithoutTokenizer(source).convert("converted", quantization=quantization)


def disturbed(model, share):
    weight = [one for one in model.parameters() if one.ndim == 2][-2]
    weight.data += share * weight.std().item() * torch.randn_like(weight)
    return model


@pytest.mark.parametrize("architecture", ["gpt2", "t5"])
@pytest.mark.parametrize(
    ("make", "code", "message"),
    [
        (lambda model: saved(model, "copy"), 0, "rounding, not a bug"),
        (lambda model: saved(model.bfloat16(), "copy"), 0, "rounded to bfloat16"),
        (lambda model: converted("original"), 0, "the greedy outputs are the same"),
        (lambda model: converted("original", "int8"), 0, "rounded to int8"),
        (lambda model: converted("original", "float16"), 0, "rounded to float16"),
        (lambda model: saved(disturbed(model, 0.01), "copy"), 1, "a bug, not rounding: step 0"),
        (lambda model: converted(saved(disturbed(model, 2), "copy"), "int8"), 1, "by a margin of"),
        (lambda model: saved(model, "copy", layer_norm_epsilon=0.01), 1, "a bug, not rounding"),
    ],
)
def test_a_copy_is_told_to_be_rounding_or_a_bug(run, architecture, make, code, message):
    model = tiny(architecture)
    saved(model, "original")
    ended, out, err = run("model", "original", "--against", make(model), "--seed", 0)
    assert (ended, message in out, "drift: at most" in out) == (code, True, True), out + err


def test_a_copy_with_another_eos_or_a_layer_less_fails(run):
    model = tiny("gpt2")
    saved(model, "original")
    model.generation_config.eos_token_id = 5
    code, out, _ = run("model", "original", "--against", saved(model, "copy", n_layer=1))
    assert (code, "the copy's EOS is [5], not [2]" in out, "never used" in out) == (1, True, True)
