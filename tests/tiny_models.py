"""Small transformers models with random weights, of many architectures."""

import torch
import transformers

_IDS = {"vocab_size": 96, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_LLAMA = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 96,
}
_GROUPED = {**_LLAMA, "num_key_value_heads": 2}
_GPT = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 96}
_BART = {
    "d_model": 32,
    "max_position_embeddings": 96,
    "decoder_start_token_id": 2,
    "init_std": 0.2,
    **{
        f"{half}_{key}": value
        for half in ("encoder", "decoder")
        for key, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 48}.items()
    },
}
_T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
_BUCKETS = {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20}

ARCHITECTURES = {
    "gpt2": _GPT,
    "llama": _GROUPED,
    "mistral": {**_GROUPED, "sliding_window": 12},
    "mixtral": {**_GROUPED, "num_local_experts": 4},
    "gemma2": {**_GROUPED, "head_dim": 8, "sliding_window": 12},
    "qwen3": {**_GROUPED, "head_dim": 8},
    "gpt_neox": _LLAMA,
    "opt": {**_LLAMA, "ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "gptj": {**_GPT, "rotary_dim": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "t5": {**_T5, **_BUCKETS, "decoder_start_token_id": 0},
    "bart": _BART,
    "marian": {**_BART, "decoder_vocab_size": 96},
    "m2m_100": _BART,
}


def tiny(architecture, **changes):
    torch.manual_seed(0)
    settings = {"initializer_range": 0.2, **_IDS, **ARCHITECTURES[architecture], **changes}
    config = transformers.AutoConfig.for_model(architecture, **settings)
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    return getattr(transformers, kind).from_config(config)
