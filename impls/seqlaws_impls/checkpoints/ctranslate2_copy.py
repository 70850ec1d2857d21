"""A CTranslate2 conversion, as a copy to compare with the model that it was made from."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import ctranslate2
import numpy as np

from seqlaws.errors import UsageError, one_line
from seqlaws.model_protocol import Facts, Model, Tokens
from seqlaws.protocol import Array

_DTYPES = ("float32", "int8", "int16", "int32", "float16", "bfloat16")  # by their ids in model.bin


@dataclass(frozen=True)
class Conversion:
    engine: Any
    source_names: list[str]
    facts: Facts

    def greedy_steps(self, source: Tokens, steps: int) -> tuple[Tokens, Array]:
        names = [[self.source_names[token] for token in source]]
        # An id past the vocabulary is an end token that never comes.
        options = {"beam_size": 1, "return_logits_vocab": True, "end_token": [2**30]}
        if self.facts.is_one_sequence:
            (found,) = self.engine.generate_batch(
                names, max_length=steps, include_prompt_in_result=False, **options
            )
        else:
            (found,) = self.engine.translate_batch(
                names,
                max_input_length=0,
                max_decoding_length=steps,
                min_decoding_length=0,
                **options,
            )
        logits = np.array([np.array(step).ravel() for step in found.logits[0]], np.float64)
        return tuple(logits.argmax(-1).tolist()), logits


def open_copy(given: Any, original: Model, trust_remote_code: bool) -> Conversion:
    folder, is_causal = Path(given).expanduser(), original.facts.is_one_sequence
    try:
        ctranslate2.set_log_level(40)  # it warns when half weights are widened for a CPU
        engine = (ctranslate2.Generator if is_causal else ctranslate2.Translator)(str(folder))
        source, target = (_vocabulary(folder, side) for side in ("source", "target"))
        eos = target.index(json.loads((folder / "config.json").read_bytes())["eos_token"])
        with (folder / "model.bin").open("rb") as file:
            dtype = max(_variables(file))[1]
    except (OSError, RuntimeError, ValueError, LookupError, StopIteration, struct.error) as error:
        raise UsageError(f"cannot load {given}: {one_line(repr(error))}") from error
    # Users pass the tokenizer's spellings, so those are what the copy must know.
    tokenizer = getattr(original, "tokenizer", None)
    if tokenizer is not None:
        spelt = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
        source = spelt + source[len(spelt) :]
    return Conversion(engine, source, replace(original.facts, eos=(eos,), dtype=dtype))


def _vocabulary(folder: Path, side: str) -> list[str]:
    paths = (folder / f"{name}vocabulary.json" for name in ("shared_", f"{side}_", ""))
    names: list[str] = json.loads(next(path for path in paths if path.exists()).read_bytes())
    return names


def _variables(file: BinaryIO) -> Iterator[tuple[int, str]]:
    """Each variable's number of elements and dtype. The library tells only what it computes in."""

    def read(form: str) -> Any:
        return struct.unpack(f"<{form}", file.read(struct.calcsize(f"<{form}")))

    def skip_name() -> None:
        file.seek(read("H")[0], 1)

    read("I")
    skip_name()
    for _ in range(read("II")[1]):
        skip_name()
        shape = read(f"{read('B')[0]}I")
        kind, size = read("BI")
        file.seek(size, 1)
        yield int(np.prod(shape)), _DTYPES[kind]
