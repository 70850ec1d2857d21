"""Opening a transformers checkpoint, and reading what its config implies."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import transformers

from seqlaws.errors import UsageError, one_line
from seqlaws.model_protocol import Facts, Side, Tokens

_LIMITS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
_SPANS = (
    *("sliding_window", "window_size", "attention_chunk_size", "local_radius"),
    *("relative_attention_max_distance", "original_max_position_embeddings"),
)
_MOST_NAMED = 3


def load_checkpoint(name: str, dtype: str, trust_remote_code: bool) -> tuple[Any, tuple[str, ...]]:
    """The model, and what was amiss with its weights."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        config = transformers.AutoConfig.from_pretrained(place, trust_remote_code=trust_remote_code)
        _refuse_other_heads(config)
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        model, found = getattr(transformers, kind).from_pretrained(
            place,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they are reported as a broken law
        )
    except Exception as error:
        if "trust_remote_code" in str(error):
            why = "it needs to run code of its own. If you trust it, pass --trust-remote-code"
            raise UsageError(f"cannot load {name}: {why}") from error
        raise UsageError(f"cannot load {name}: {one_line(str(error))}") from error
    return model, _load_problems(model, found)


def _refuse_other_heads(config: Any) -> None:
    for name in config.architectures or ():
        kind = getattr(transformers, name, None)
        if kind and not name.endswith("Model") and not kind.can_generate():
            raise ValueError(f"it is a {name}, which does not generate")


def _load_problems(model: Any, found: Mapping[str, Any]) -> tuple[str, ...]:
    def pattern(key: str) -> str:
        return re.sub(r"\d+", "#", key.removeprefix(f"{model.base_model_prefix}."))

    # Checkpoints often carry harmless extras. A further layer of a kind that the model has is not.
    kinds = {pattern(key) for key, _ in model.named_parameters() if "relative_attention" not in key}
    groups = {
        "missing, and left random": sorted(found["missing_keys"]),
        "of another shape, and left random": sorted(key for key, *_ in found["mismatched_keys"]),
        "never used": sorted(key for key in found["unexpected_keys"] if pattern(key) in kinds),
    }
    return tuple(
        f"{len(keys)} weights are {what}: {', '.join(keys[:_MOST_NAMED])}"
        for what, keys in groups.items()
        if keys
    )


def load_tokenizer(name: str, trust_remote_code: bool) -> Any:
    """None where there is none. Without its files, transformers may build one that is empty."""
    try:
        found = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=trust_remote_code
        )
    except Exception:
        return None
    return found if len(found) > len(found.all_special_ids) + 2 else None


def _as_tokens(ids: Any) -> Tokens:
    return () if ids is None else (ids,) if isinstance(ids, int) else tuple(ids)


def special_ids(model: Any, name: str) -> Tokens:
    """As `generate` would take them."""
    text = model.config.get_text_config(decoder=True)
    found = (
        getattr(source, name, None) for source in (model.generation_config, model.config, text)
    )
    return next(filter(None, map(_as_tokens, found)), ())


def facts_of(model: Any, tokenizer: Any, problems: tuple[str, ...]) -> Facts:
    config, is_causal = (
        model.config.get_text_config(decoder=True),
        not model.config.is_encoder_decoder,
    )
    size = min(config.vocab_size, model.get_input_embeddings().weight.shape[0])
    names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    special = {token for name in names for token in special_ids(model, name)}
    if tokenizer is not None:
        size, special = min(size, len(tokenizer)), special | set(tokenizer.all_special_ids)
    settings = {**(getattr(config, "rope_parameters", None) or {})}
    settings |= {
        name: getattr(config, name) for name in (*_LIMITS, *_SPANS) if hasattr(config, name)
    }

    def numbers(keys: tuple[str, ...]) -> Tokens:
        return tuple(n for key in keys if isinstance(n := settings.get(key), int) and n > 0)

    unchecked = ["sampling, and the checkpoint's own generation settings, which are set aside"]
    sides: tuple[Side, ...] = ("right", "left")
    if not is_causal and any("embed_positions" in name for name, _ in model.named_modules()):
        sides = ("right",)
        unchecked.append("left padding, which moves this encoder's absolute positions")
    quantised = getattr(model.config, "quantization_config", None)
    return Facts(
        ordinary_tokens=[token for token in range(size) if token not in special],
        eos=special_ids(model, "eos_token_id"),
        dtype="quantised" if quantised else str(model.dtype).removeprefix("torch."),
        longest=min(numbers(_LIMITS), default=None),
        is_one_sequence=is_causal,
        spans=numbers(_SPANS),
        pass_paddings=("right",) if is_causal else sides,
        step_paddings=("left",) if is_causal else sides,
        load_problems=problems,
        unchecked=tuple(unchecked),
    )
