"""The real `generate` of transformers, and its logits processors, over a protocol decoder.

Its other stopping modes are attributes: `transformers:early_stopping` and `:heuristic_stopping`.
"""

from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.modeling_outputs import CausalLMOutput

from seqlaws.protocol import Decoder, Hypothesis

_PROMPT = 2  # a row's number, which tells the model its source, and then BOS


class _Model(transformers.PreTrainedModel, transformers.GenerationMixin):  # type: ignore[misc]
    """Without a cache `generate` passes whole prefixes. Each continues one of the last call's."""

    def __init__(self) -> None:
        super().__init__(transformers.PreTrainedConfig())
        self.anchor = torch.nn.Parameter(torch.zeros(1))  # gives the model a device and a dtype
        self.generation_config = transformers.GenerationConfig()

    def begin(self, decoder: Decoder) -> None:
        self.script, self.state = decoder, decoder.start()
        self.config.vocab_size = decoder.vocab_size
        self.rows = {
            torch.tensor([row]).numpy().tobytes(): row for row in range(decoder.batch_size)
        }

    def forward(self, input_ids: Tensor, attention_mask: Any = None, **_: Any) -> CausalLMOutput:
        prefixes = input_ids.numpy()
        parents = torch.tensor([self.rows[prefix[:-1].tobytes()] for prefix in prefixes])
        self.rows = {prefix.tobytes(): row for row, prefix in enumerate(prefixes)}
        # Rows that have finished are fed padding, which lies outside the vocabulary.
        tokens = input_ids[:, -1].clamp(max=self.script.vocab_size - 1)
        logits, self.state = self.script.step(self.script.select(self.state, parents), tokens)
        return CausalLMOutput(logits=logits[:, None])


class Generate:
    array_library = "torch"
    dtypes = ("float32",)  # whatever a model gives, generate works in float32

    def __init__(self, early_stopping: bool | str, stop_rule: str) -> None:
        self._model, self._early_stopping = _Model(), early_stopping
        self.conventions = {"stop_rule": stop_rule}
        transformers.logging.set_verbosity_error()

    def sampling_probs(
        self,
        logits: Tensor,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> Tensor:
        steps: list[Any] = [transformers.TemperatureLogitsWarper(float(temperature))]
        steps += [transformers.TopKLogitsWarper(top_k)] if top_k else []
        steps += [transformers.TopPLogitsWarper(top_p)] if top_p and top_p < 1 else []
        for step in steps:
            logits = step(None, logits)
        return logits.softmax(-1)

    def greedy_search(self, decoder: Decoder, *, max_length: int) -> list[Hypothesis]:
        return self._one_each(decoder, max_length)

    def sample_search(
        self,
        decoder: Decoder,
        *,
        max_length: int,
        seed: int,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> list[Hypothesis]:
        filters = {"temperature": float(temperature), "top_k": top_k or 0, "top_p": top_p or 1.0}
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            return self._one_each(decoder, max_length, do_sample=True, **filters)

    def beam_search(
        self, decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
    ) -> list[list[Hypothesis]]:
        if beam_width == 1:
            if length_penalty:
                raise NotImplementedError("one beam is greedy search, which takes no penalty")
            return [[pair] for pair in self._one_each(decoder, max_length)]
        beams = {"num_beams": beam_width, "num_return_sequences": beam_width}
        rules = {"length_penalty": length_penalty, "early_stopping": self._early_stopping}
        found, rows = self._generate(decoder, max_length, output_scores=True, **beams, **rules)
        pairs: list[Hypothesis] = list(zip(rows, found.sequences_scores.tolist(), strict=True))
        return [pairs[start : start + beam_width] for start in range(0, len(pairs), beam_width)]

    def _one_each(self, decoder: Decoder, max_length: int, **options: Any) -> list[Hypothesis]:
        found, rows = self._generate(decoder, max_length, output_logits=True, **options)
        inside = found.sequences.clamp(max=decoder.vocab_size - 1)
        steps = self._model.compute_transition_scores(inside, found.logits, normalize_logits=True)
        return [(row, float(one[: len(row)].sum())) for row, one in zip(rows, steps, strict=True)]

    def _generate(self, decoder: Decoder, cap: int, **options: Any) -> tuple[Any, list[list[int]]]:
        pad = decoder.vocab_size
        settings = transformers.GenerationConfig(
            max_new_tokens=cap,
            eos_token_id=decoder.eos,
            pad_token_id=pad,
            use_cache=False,
            return_dict_in_generate=True,
            **options,
        )
        prompts = torch.tensor([[row, decoder.bos] for row in range(decoder.batch_size)])
        self._model.begin(decoder)
        found = self._model.generate(prompts, settings, attention_mask=torch.ones_like(prompts))
        rows = found.sequences[:, _PROMPT:].tolist()
        return found, [[token for token in row if token != pad] for row in rows]


def _stopping(early_stopping: bool, stop_rule: str) -> SimpleNamespace:
    mode = Generate(early_stopping, stop_rule)
    names = ("array_library", "dtypes", "conventions", "beam_search")
    return SimpleNamespace(**{name: getattr(mode, name) for name in names})


backend: Any = Generate("never", "never")
backend.early_stopping = _stopping(True, "enough_finished")
backend.heuristic_stopping = _stopping(False, "none_better_now")
