"""Decoding that follows one path for each source: unrolling, greedy search and sampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from seqlaws_impls import validation

from .sampling import sampling_weights
from .softmaxes import likeliest, log_probs_of

if TYPE_CHECKING:
    from seqlaws.protocol import Decoder, Hypothesis


def unroll(decoder: Decoder, targets: Tensor, *, teacher: Tensor | None = None) -> Tensor:
    validation.check_unroll(decoder, targets, teacher)
    state, tokens = decoder.start(), targets.new_full((len(targets),), decoder.bos)
    steps = []
    for step in range(targets.shape[1]):
        logits, state = decoder.step(state, tokens)
        steps.append(logits.clone())  # The decoder may write its next logits over these.
        tokens = targets[:, step].clone()
        if teacher is not None:
            tokens = tokens.where(teacher[:, step], logits.argmax(-1))
    return torch.stack(steps, dim=1)


def greedy_search(decoder: Decoder, *, max_length: int) -> list[Hypothesis]:
    validation.check_greedy_search(max_length)
    return _follow(decoder, max_length, lambda logits, _: likeliest(logits))


def sample_search(
    decoder: Decoder,
    *,
    max_length: int,
    seed: int,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> list[Hypothesis]:
    validation.check_sample_search(max_length, seed, temperature, top_k, top_p)
    generator = torch.Generator().manual_seed(int(seed))  # On the CPU, for the same luck anywhere.

    def draw(logits: Tensor, sources: list[int]) -> Tensor:
        weights = sampling_weights(logits, temperature, top_k, top_p)
        # Finished rows draw too, so that a row's luck does not depend on when the others end.
        luck = torch.rand(
            decoder.batch_size, 1, generator=generator, dtype=weights.dtype, device="cpu"
        )
        # A parallel running sum can creep up across a zero, and so give it a sliver of chance.
        mass = weights.cumsum(-1).where(weights > 0, 0)
        reached = mass > luck[sources].to(mass.device) * mass.amax(-1, keepdim=True)
        return reached.byte().argmax(-1)

    return _follow(decoder, max_length, draw)


def first_tokens(decoder: Decoder) -> Tensor:
    """BOS for each source. No logits show the device yet, so a decoder may name it as `device`."""
    return torch.full((decoder.batch_size,), decoder.bos, device=getattr(decoder, "device", None))


@torch.no_grad()
def _follow(
    decoder: Decoder, max_length: int, choose: Callable[[Tensor, list[int]], Tensor]
) -> list[Hypothesis]:
    """Extends each row by `choose(logits, sources)`, and drops it from the batch once it ends."""
    sources = list(range(decoder.batch_size))
    paths: list[list[int]] = [[] for _ in sources]
    scores = [0.0] * len(sources)
    state, tokens = decoder.start(), first_tokens(decoder)
    for length in range(1, max_length + 1):
        logits, state = decoder.step(state, tokens)
        tokens = choose(logits, sources)
        chosen, gains = tokens.tolist(), log_probs_of(logits, tokens[:, None])[:, 0].tolist()
        for source, token, gain in zip(sources, chosen, gains, strict=True):
            paths[source].append(token)
            scores[source] += gain
        live = [row for row, token in enumerate(chosen) if token != decoder.eos]
        if length == max_length or not live:
            break
        if len(live) < len(sources):
            sources, tokens = [sources[row] for row in live], tokens[live]
            state = decoder.select(state, tokens.new_tensor(live))
    return list(zip(paths, scores, strict=True))
