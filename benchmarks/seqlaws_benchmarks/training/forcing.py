"""Losses that let a model meet its own predictions: scheduled sampling and professor forcing."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from seqlaws.protocol import RecurrentWeights
from seqlaws_impls import torch as backend
from seqlaws_impls.models import Config, Generator, initial_weights
from seqlaws_impls.models.kit import Rows

_JUDGE = "discriminator."
_JUDGE_WIDTH = 32
_PULL = 0.3  # the weight of fooling the discriminator, beside the cross-entropy


def sampled_loss(
    model: Generator,
    sources: Rows,
    targets: Rows,
    teaching: float,
    luck: np.random.Generator,
    smoothing: float,
) -> Tensor:
    """Each step is fed the true token with the chance `teaching`, and otherwise the model's own."""
    tokens, lengths, _ = model.kit.padded(targets, "targets")
    teacher = model.kit.array(luck.random(tokens.shape) < teaching)
    logits = backend.unroll(model.decoder(sources), tokens, teacher=teacher)
    return backend.cross_entropy(logits, tokens, lengths, label_smoothing=smoothing)


def discriminator(config: Config, seed: int) -> dict[str, Tensor]:
    """An LSTM over a run's features, whose mean state scores how teacher-forced the run looks."""
    width = config.width if config.system == "transformer" else config.state_width
    weights = initial_weights(Config("tagger", 1, 1, width, _JUDGE_WIDTH), seed)
    wanted = (name for name in weights if name.startswith(("forward0", "output")))
    return {_JUDGE + name: torch.from_numpy(weights[name]) for name in wanted}


def _scores(judge: Mapping[str, Tensor], features: Tensor, lengths: Tensor) -> Tensor:
    weights = RecurrentWeights(*(judge[f"{_JUDGE}forward0.{n}"] for n in RecurrentWeights._fields))
    mean = backend.pool(backend.lstm(features, lengths, weights)[0], lengths, mode="mean")
    return backend.linear(mean, judge[f"{_JUDGE}output.weight"], judge[f"{_JUDGE}output.bias"])


def professor_loss(
    model: Generator, sources: Rows, targets: Rows, judge: Mapping[str, Tensor], smoothing: float
) -> Tensor:
    """The model's loss plus the discriminator's. Each reaches only its own weights."""
    tokens, lengths, _ = model.kit.padded(targets, "targets")
    forced, steps = model.features(sources, targets), list[Tensor]()
    never = torch.zeros_like(tokens, dtype=torch.bool)
    backend.unroll(model.decoder(sources, steps.append), tokens, teacher=never)
    free, frozen = torch.cat(steps, 1), {name: one.detach() for name, one in judge.items()}

    logits = model.dense("output", forced)
    likelihood = backend.cross_entropy(logits, tokens, lengths, label_smoothing=smoothing)
    fooling = softplus(-_scores(frozen, free, lengths)).mean()
    of_forced, of_free = _scores(
        judge, torch.cat([forced, free]).detach(), lengths.repeat(2)
    ).chunk(2)
    telling = softplus(-of_forced).mean() + softplus(of_free).mean()
    return likelihood + _PULL * fooling + telling
