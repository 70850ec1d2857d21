"""Beam and greedy search against transformers' `generate`, over a model that is a table."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
import transformers
from transformers.modeling_outputs import CausalLMOutput

from seqlaws_benchmarks.peers.racing import Calls, Row, race, refuse_unequal, speed_up
from seqlaws_impls import numpy as numpy_backend
from seqlaws_impls import torch as torch_backend

_BACKENDS: dict[str, Any] = {"numpy": numpy_backend, "torch": torch_backend}
_CONTEXTS, _CAP, _BOS, _EOS = 61, 24, 0, 1
_VOCABULARIES, _BATCHES, _WIDTHS = (1000, 32_000), (1, 16), (4, 8)


class _Table:
    """Logits for each source, step and last token. All sides look them up alike."""

    def __init__(self, vocabulary: int, batch: int) -> None:
        self.batch_size, self.vocab_size, self.bos, self.eos = batch, vocabulary, _BOS, _EOS
        table = 3 * np.random.default_rng(0).standard_normal((_CONTEXTS, vocabulary), np.float32)
        table[:, _EOS] = np.where(np.arange(_CONTEXTS) % 20 == 19, table.max(1) + 0.5, -30)
        self._table, self._buffer = table, np.empty((batch * max(_WIDTHS), vocabulary), np.float32)

    def logits(self, sources: Any, step: int, tokens: Any) -> Any:
        rows = 7 * np.asarray(sources) + 3 * step + np.asarray(tokens)
        found = self._table.take(rows % _CONTEXTS, 0, self._buffer[: len(rows)], mode="clip")
        return found if isinstance(tokens, np.ndarray) else torch.from_numpy(found)

    def start(self) -> Any:
        return np.arange(self.batch_size), 0

    def step(self, state: Any, tokens: Any) -> tuple[Any, Any]:
        return self.logits(state[0], state[1], tokens), (state[0], state[1] + 1)

    def select(self, state: Any, rows: Any) -> Any:
        return state[0][np.asarray(rows)], state[1]


class _Model(transformers.PreTrainedModel, transformers.GenerationMixin):  # type: ignore[misc]
    """Its prompt is the source's number, and BOS."""

    def __init__(self, table: _Table) -> None:
        super().__init__(transformers.PreTrainedConfig(vocab_size=table.vocab_size))
        self.anchor, self.table = torch.nn.Parameter(torch.zeros(1)), table
        self.generation_config = transformers.GenerationConfig()

    def forward(self, input_ids: Any, attention_mask: Any = None, **_: Any) -> CausalLMOutput:
        logits = self.table.logits(input_ids[:, 0], input_ids.shape[1] - 2, input_ids[:, -1])
        return CausalLMOutput(logits=logits[:, None])

    def search(self, width: int) -> list[tuple[list[int], float]]:
        beams = {"num_beams": width, "num_return_sequences": width}
        beams |= {"length_penalty": 0.0, "early_stopping": "never"}  # type: ignore[dict-item]
        settings = transformers.GenerationConfig(
            max_new_tokens=_CAP,
            eos_token_id=_EOS,
            pad_token_id=_EOS,
            use_cache=False,
            return_dict_in_generate=True,
            output_scores=True,
            **(beams if width > 1 else {}),
        )
        prompts = torch.tensor([[row, _BOS] for row in range(self.table.batch_size)])
        found = self.generate(prompts, settings, attention_mask=torch.ones_like(prompts))
        rows = [r[: r.index(_EOS) + 1] if _EOS in r else r for r in found.sequences[:, 2:].tolist()]
        if width > 1:
            return list(zip(rows, found.sequences_scores.tolist(), strict=True))
        steps = self.compute_transition_scores(found.sequences, found.scores, None, True).tolist()
        return [(row, sum(one[: len(row)])) for row, one in zip(rows, steps, strict=True)]


def _calls(vocabulary: int, batch: int, width: int) -> Calls:
    table = _Table(vocabulary, batch)
    calls: dict[str, Any] = {"peer": partial(_Model(table).search, width)}
    for name, backend in _BACKENDS.items():
        search = (
            partial(backend.beam_search, beam_width=width) if width > 1 else backend.greedy_search
        )
        calls[name] = partial(search, table, max_length=_CAP)

    def unavoidable() -> None:
        for step in range(_CAP):
            rows = np.arange(batch * (width if step else 1))
            logits = table.logits(rows, step, rows)
            np.exp(logits, out=logits)

    return {**calls, "limit": unavoidable}


def rows() -> Iterator[Row]:
    transformers.logging.set_verbosity_error()
    for title, widths in (("Beam search", _WIDTHS), ("Greedy search", (1,))):
        found: dict[str, dict[tuple[int, ...], float]] = defaultdict(dict)
        for cell in product(_VOCABULARIES, _BATCHES, widths):
            refuse_unequal(f"{title} {cell}", calls := _calls(*cell))
            times = race(calls, 6)
            for name in (*_BACKENDS, "limit"):
                found[name][cell] = speed_up(times, name).value
        limits = found.pop("limit").values()
        for name, cells in found.items():
            shown = ", ".join(f"{ratio:.1f}" for ratio in cells.values())
            work = f"{title} against `generate`, {name}"
            yield Row(
                f"{work}: each cell",
                shown,
                "2x",
                min(cells.values()) >= 2,
                f"{min(limits):.0f}x to {max(limits):.0f}x",
            )
            if len(widths) > 1:
                mean = geometric_mean(cells.values())
                yield Row(f"{work}: geometric mean", f"{mean:.2f}x", "4x", mean >= 4)
