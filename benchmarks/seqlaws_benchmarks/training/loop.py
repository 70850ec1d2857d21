"""The one training loop. Each step depends only on the seed and its number, so a run can resume."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from math import inf
from operator import index
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np
import torch
from msgspec import Struct
from rich.console import Console
from rich.progress import Progress

from seqlaws.dtypes import Values
from seqlaws.errors import UsageError, unknown_name
from seqlaws.files import refuse_unwritable
from seqlaws_benchmarks.training import checkpoints, forcing
from seqlaws_impls.models import Config, build, initial_weights

Example: TypeAlias = tuple[Sequence[int], Sequence[int]]  # a source and its target
Method: TypeAlias = Literal["teacher_forcing", "scheduled_sampling", "professor_forcing"]

_POOL = 50  # batches whose examples are sorted by length together, to spare padding
_WARM_UP = 0.03  # the share of the steps in which the rate rises; then it falls to 0
_LEAST_TEACHING = 0.25  # scheduled sampling's chance of the true token falls from 1 to this


class Schedule(Struct, frozen=True):
    steps: int
    batch_size: int = 64
    learning_rate: float = 3e-3  # AdamW's, at its peak
    weight_decay: float = 0.01
    label_smoothing: float = 0.0
    method: Method = "teacher_forcing"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise unknown_name("method", self.method, get_args(Method))
        for name, least in {"steps": 1, "batch_size": 1, "seed": 0}.items():
            if type(value := getattr(self, name)) is not int or value < least:
                raise UsageError(f"{name} must be a Python int of at least {least}, not {value!r}")
        for name, most in {"learning_rate": inf, "weight_decay": inf, "label_smoothing": 1}.items():
            if type(value := getattr(self, name)) not in (int, float) or not 0 <= value < most:
                raise UsageError(f"{name} must be a Python number in [0, {most}), not {value!r}")


def train(
    config: Config,
    examples: Sequence[Example],
    schedule: Schedule,
    *,
    start: Mapping[str, Values] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    save_every: int = 200,
    progress: Callable[[int, float], None] | None = None,
) -> dict[str, Values]:
    """The trained weights, from `start` or else from the seed.

    A `checkpoint` of the same run is resumed. `progress` is given each step's number and loss,
    and replaces the bar on the terminal.
    """
    examples = [_checked(config, number, example) for number, example in enumerate(examples)]
    if not examples or save_every < 1:
        raise UsageError("there must be examples to train on, and save_every must be at least 1")
    if schedule.method != "teacher_forcing" and not config.generates:
        raise UsageError(f"{schedule.method} needs a model that generates")
    model = build(
        config, initial_weights(config, schedule.seed) if start is None else start, "torch"
    )
    is_judged = schedule.method == "professor_forcing"
    judge = forcing.discriminator(config, schedule.seed) if is_judged else {}
    leaves = {name: leaf.requires_grad_() for name, leaf in {**model.weights, **judge}.items()}
    optimiser = torch.optim.AdamW(leaves.values(), weight_decay=schedule.weight_decay, fused=True)
    path, run, done = Path(expanduser(checkpoint)) if checkpoint else None, 0, 0
    if path:
        refuse_unwritable(path)
        run = checkpoints.fingerprint(config, schedule, examples, leaves)
        done = checkpoints.resume(path, run, leaves, optimiser) if path.exists() else 0

    console = Console(stderr=True)
    is_hidden = progress is not None or not console.is_terminal
    with Progress(console=console, transient=True, disable=is_hidden) as bar, torch.enable_grad():
        task = bar.add_task("Training", total=schedule.steps, completed=done)
        for step, batch in islice(enumerate(_batches(examples, schedule)), done, schedule.steps):
            share, (sources, targets) = step / schedule.steps, zip(*batch, strict=True)
            smoothing = schedule.label_smoothing
            if schedule.method == "scheduled_sampling":
                luck = np.random.default_rng([schedule.seed, 1, step])
                teaching = 1 - (1 - _LEAST_TEACHING) * share
                loss = forcing.sampled_loss(model, sources, targets, teaching, luck, smoothing)
            elif is_judged:
                loss = forcing.professor_loss(model, sources, targets, judge, smoothing)
            else:
                loss = model.loss(sources, targets, label_smoothing=smoothing)
            optimiser.zero_grad()
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(leaves.values(), 1.0).isfinite():
                raise UsageError(f"training diverged at step {step + 1}: lower the learning_rate")
            rising = (step + 1) / (_WARM_UP * schedule.steps)
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(rising, 1 - share)
            optimiser.step()
            if path and ((step + 1) % save_every == 0 or step + 1 == schedule.steps):
                checkpoints.save(path, run, step + 1, leaves, optimiser)
            bar.update(task, advance=1, description=f"Training, loss {loss.item():.3f}")
            if progress:
                progress(step + 1, loss.item())
    return dict(model.numpy_weights())


def _checked(config: Config, number: int, example: Example) -> Example:
    """In plain lists. A bad example is named now, not when its batch comes up."""
    try:
        source, target = (list(map(index, row)) for row in example)
    except (TypeError, ValueError):
        raise UsageError(f"example {number} is not two rows of integer token ids") from None
    sides = {"source": (source, config.source_vocab), "target": (target, config.target_vocab)}
    for name, (row, size) in sides.items():
        if not row or min(row) < 0 or max(row) >= size:
            raise UsageError(f"example {number} needs a {name} of ids in 0..{size - 1}, not empty")
    labels = len(source) if config.system in ("tagger", "language_model") else 1
    if not config.generates and len(target) != labels:
        raise UsageError(f"example {number} has a target of {len(target)} tokens, not {labels}")
    return source, target


def _batches(examples: Sequence[Example], schedule: Schedule) -> Iterator[list[Example]]:
    size, lengths = schedule.batch_size, np.array([[len(s), len(t)] for s, t in examples])
    for epoch in count():
        rng = np.random.default_rng([schedule.seed, 0, epoch])
        shuffled = rng.permutation(len(examples))
        order = shuffled[
            np.lexsort((*lengths[shuffled].T[::-1], np.arange(len(shuffled)) // (_POOL * size)))
        ]
        for first in rng.permutation(range(0, len(order), size)):
            yield [examples[place] for place in order[first : first + size]]
