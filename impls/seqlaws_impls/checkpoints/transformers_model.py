"""A transformers encoder-decoder or causal language model, in the protocol for whole models.

Cached steps are driven through the real `generate`, by a logits processor that records each step
and dictates the next. So position ids, cache classes and beam reordering are the ones that ship.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import torch
import transformers
from torch import Tensor

from seqlaws.errors import UsageError
from seqlaws.model_protocol import Beams, Facts, Model, Side, Tokens
from seqlaws.protocol import Array, Hypothesis
from seqlaws_impls.checkpoints import torch_rounding
from seqlaws_impls.checkpoints.transformers_loading import (
    facts_of,
    load_checkpoint,
    load_tokenizer,
    special_ids,
)


def open_model(given: Any, *, dtype: str, tokenizer: Any, trust_remote_code: bool) -> "Checkpoint":
    problems: tuple[str, ...] = ()
    if isinstance(given, str | PathLike):
        given, problems = load_checkpoint(str(given), dtype, trust_remote_code)
        tokenizer = tokenizer or load_tokenizer(given.name_or_path, trust_remote_code)
    elif not isinstance(given, transformers.PreTrainedModel) or not given.can_generate():
        raise UsageError(
            f"a {type(given).__name__} is neither a transformers model that generates, "
            "nor a seqlaws.model_protocol.Model"
        )
    return Checkpoint(given, tokenizer, facts_of(given, tokenizer, problems))


def open_copy(given: Any, original: Model, trust_remote_code: bool) -> "Checkpoint":
    """A copy runs in the dtype that it was saved in."""
    return open_model(given, dtype="auto", tokenizer=None, trust_remote_code=trust_remote_code)


@dataclass(frozen=True)
class Checkpoint:
    model: Any
    tokenizer: Any
    facts: Facts

    def full_pass(self, sources: Sequence[Tokens], targets: Sequence[Tokens], side: Side) -> Array:
        steps = len(targets[0])
        with self._plainly():
            if not self.facts.is_one_sequence:
                fed = self._tensor([(self._start, *target[:-1]) for target in targets])
                inputs = self._padded(sources, side)
                return _numpy(self.model(**inputs, decoder_input_ids=fed, use_cache=False).logits)
            whole = [source + target[:-1] for source, target in zip(sources, targets, strict=True)]
            inputs = self._padded(whole, "right")
            wanted = self._tensor([range(len(s) - 1, len(s) - 1 + steps) for s in sources])
            if "logits_to_keep" in inspect.signature(self.model.forward).parameters:
                inputs["logits_to_keep"], wanted = torch.unique(wanted, return_inverse=True)
            logits = self.model(**inputs, use_cache=False).logits
            return _numpy(logits.take_along_dim(wanted[..., None], 1))

    def cached_steps(
        self, sources: Sequence[Tokens], beams: Beams, side: Side
    ) -> Mapping[tuple[int, Tokens], Array]:
        guide = _Guide(beams, max(map(len, beams)))
        options = {"num_beams": guide.width, "max_new_tokens": len(beams)}
        self._generate(sources, side, options, logits_processor=[guide])
        return guide.seen

    def greedy_steps(self, source: Tokens, steps: int) -> tuple[Tokens, Array]:
        options = {"max_new_tokens": steps, "output_logits": True}
        found, (tokens,) = self._generate([source], "right", options)
        return tuple(tokens), _numpy(torch.cat(found.logits))

    def generate(
        self,
        sources: Sequence[Tokens],
        *,
        beam_width: int,
        max_length: int,
        length_penalty: float,
        eos: int,
    ) -> list[list[Hypothesis]]:
        options: dict[str, Any] = {"max_new_tokens": max_length, "eos_token_id": eos}
        options["output_scores"] = True
        if beam_width > 1:
            options |= dict.fromkeys(("num_beams", "num_return_sequences"), beam_width)
            options |= {"length_penalty": length_penalty, "early_stopping": "never"}
        found, rows = self._generate(sources, self.facts.step_paddings[0], options)
        rows = [self._unpadded(row, eos) for row in rows]
        if beam_width > 1:
            scores = found.sequences_scores.tolist()
        else:
            steps = self.model.compute_transition_scores(found.sequences, found.scores, None, True)
            scores = [float(one[: len(row)].sum()) for row, one in zip(rows, steps, strict=True)]
        pairs: list[Hypothesis] = list(zip(rows, scores, strict=True))
        return [pairs[start : start + beam_width] for start in range(0, len(pairs), beam_width)]

    def at_precision(self, precision: str) -> "Checkpoint":
        twin: Any = torch_rounding.at_precision(self.model, precision)
        if getattr(twin.config, "_experts_implementation", None) not in (None, "eager"):
            twin.set_experts_implementation("eager")  # the grouped kernels have no float64
        return replace(self, model=twin)

    def encode(self, text: str) -> Tokens | None:
        if self.tokenizer is None:
            return None
        return tuple(self.tokenizer(text, verbose=False).input_ids)

    def spell(self, token: int) -> str:
        text = self.tokenizer and self.tokenizer.decode([token])
        return f"token {token}" + (f" ({text!r})" if text else "")

    @property
    def _pad(self) -> int:
        ids = (*special_ids(self.model, "pad_token_id"), *self.facts.eos, 0)
        return next(
            one for one in ids if 0 <= one < self.model.get_input_embeddings().weight.size(0)
        )

    @property
    def _start(self) -> int:
        names = ("decoder_start_token_id", "bos_token_id")
        return (*(token for name in names for token in special_ids(self.model, name)), self._pad)[0]

    def _unpadded(self, row: list[int], eos: int) -> list[int]:
        """Only filler is taken off, so that a search that goes on after EOS is seen to."""
        end = row.index(eos) + 1 if eos in row else len(row)
        return row[:end] if set(row[end:]) <= {self._pad, eos} else row

    def _tensor(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return torch.tensor(rows, device=self.model.device)

    def _padded(self, rows: Sequence[Tokens], side: Side) -> dict[str, Any]:
        def filled(parts: Sequence[Tokens], filler: int) -> Tensor:
            gaps = [(filler,) * (max(map(len, parts)) - len(part)) for part in parts]
            pairs = zip(gaps, parts, strict=True)
            return self._tensor(
                [gap + part if side == "left" else part + gap for gap, part in pairs]
            )

        mask = filled([(1,) * len(row) for row in rows], 0)
        return {"input_ids": filled(rows, self._pad), "attention_mask": mask}

    def _generate(
        self, sources: Sequence[Tokens], side: Side, options: dict[str, Any], **more: Any
    ) -> tuple[Any, list[list[int]]]:
        """What `generate` returns, and the new tokens of each sequence."""
        inputs, ids = self._padded(sources, side), {"pad_token_id": self._pad}
        if not self.facts.is_one_sequence:
            ids["decoder_start_token_id"] = self._start
        settings = transformers.GenerationConfig(
            use_cache=True, return_dict_in_generate=True, **ids, **options
        )
        with self._plainly(settings):
            found = self.model.generate(**inputs, **more)
        start = inputs["input_ids"].shape[1] if self.facts.is_one_sequence else 1
        return found, found.sequences[:, start:].tolist()

    @contextmanager
    def _plainly(self, settings: Any = None) -> Iterator[None]:
        """Without dropout, and without the penalties and forced tokens that a checkpoint sets."""
        model, verbosity = self.model, transformers.logging.get_verbosity()
        own, modes = model.generation_config, {part: part.training for part in model.modules()}
        model.generation_config = settings or own
        transformers.logging.set_verbosity_error()
        try:
            with torch.no_grad():
                yield model.eval()
        finally:
            model.generation_config = own
            transformers.logging.set_verbosity(verbosity)
            for part, mode in modes.items():
                part.training = mode


class _Guide(transformers.LogitsProcessor):  # type: ignore[misc]
    """Records each step's scores, and returns others that leave only the planned beams alive."""

    def __init__(self, beams: Beams, width: int) -> None:
        self.beams, self.width, self.step = beams, width, 0
        self.seen: dict[tuple[int, Tokens], Array] = {}

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        live, following = self.beams[self.step], (*self.beams[self.step + 1 :], ())[0]
        steered = torch.full_like(scores, -1e6)
        for row, ids in enumerate(input_ids[:, input_ids.shape[1] - self.step :].tolist()):
            prefix = tuple(ids)
            self.seen.setdefault((row // self.width, prefix), _numpy(scores[row].clone()))
            for rank, longer in enumerate(following):
                if longer[:-1] == prefix:  # each beam's running total comes to minus its rank
                    steered[row, longer[-1]] = live.index(prefix) - rank
        self.step += 1
        return steered


def _numpy(logits: Tensor) -> Array:
    return (logits if logits.dtype == torch.float64 else logits.float()).numpy(force=True)
