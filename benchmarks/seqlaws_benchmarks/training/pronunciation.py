"""Spelling to pronunciation, with and without attention. See `nox -s pronunciation`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import monotonic
from typing import Literal, TypeAlias

import click
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from seqlaws.dtypes import Values
from seqlaws.protocol import Hypothesis
from seqlaws_benchmarks.training.dictionary import Word, dictionary, examples
from seqlaws_benchmarks.training.loop import Schedule, train
from seqlaws_impls.models import Config, Generator, build, save

Context: TypeAlias = Literal["attention", "last"]

WIDTH, CAP = 4, 32  # of the beam search
_AT_ONCE = 100
_ROUNDING = 1e-4  # in a score; float32 and float64 runs lie about 1e-5 apart
_COMPARED = {"torch": 1000, "python": 20}  # held-out words on which each must agree with NumPy


def config_for(context: Context) -> Config:
    sizes = len(dictionary().letters), len(dictionary().phonemes)
    shape = {"width": 64, "hidden": 128, "layers": 2}
    return Config("encoder_decoder", *sizes, **shape, bidirectional=True, context=context)  # type: ignore[arg-type]


def schedule_for(steps: int, seed: int = 0) -> Schedule:
    return Schedule(steps, 128, 3e-3, weight_decay=0.1, label_smoothing=0.1, seed=seed)


def beams(model: Generator, words: Sequence[Word]) -> list[Sequence[Hypothesis]]:
    sources = [word.letters for word in words]
    decoders = (model.decoder(sources[at : at + _AT_ONCE]) for at in range(0, len(words), _AT_ONCE))
    search = partial(model.ops.beam_search, beam_width=WIDTH, max_length=CAP)
    return [beam for decoder in decoders for beam in search(decoder)]


def word_error_rate(model: Generator, words: Sequence[Word]) -> float:
    """A word is right if its best hypothesis is any of its pronunciations."""
    words = sorted(words, key=lambda word: len(word.letters))
    pairs = zip(words, beams(model, words), strict=True)
    return sum(tuple(beam[0][0]) not in word.pronunciations for word, beam in pairs) / len(words)


def agreement(first: Sequence[Hypothesis], second: Sequence[Hypothesis]) -> str:
    """Beams whose tokens differ are tied if, rank by rank, their scores do not."""
    tokens, scores = zip(*(zip(*beam, strict=True) for beam in (first, second)), strict=True)
    if len(first) != len(second) or np.abs(np.subtract(*scores)).max() > _ROUNDING:
        return "different"
    return "the same" if list(map(list, tokens[0])) == list(map(list, tokens[1])) else "tied"


def _trained(
    folder: Path, steps: int, seed: int, context: Context
) -> tuple[dict[str, Values], float]:
    config, start = config_for(context), monotonic()

    def report(step: int, loss: float) -> None:
        if step % max(1, steps // 20) == 0:
            click.echo(f"{context}: step {step} of {steps}, loss {loss:.3f}", err=True)

    torch.set_num_threads(1)
    weights = train(
        config,
        examples(dictionary().training),
        schedule_for(steps, seed),
        checkpoint=folder / f"{context}-{steps}-{seed}.checkpoint",
        progress=report,
    )
    save(folder / f"{context}.safetensors", config, weights)
    return weights, monotonic() - start


def _backends_agree(weights: Mapping[str, Values], words: Sequence[Word]) -> bool:
    config, verdicts = config_for("attention"), []
    expected = beams(build(config, weights), words[: max(_COMPARED.values())])
    for backend, count in _COMPARED.items():
        own = list(map(agreement, expected, beams(build(config, weights, backend), words[:count])))
        counts = ", ".join(f"{own.count(one)} {one}" for one in ("the same", "tied", "different"))
        click.echo(f"beams of {backend} against numpy: {counts}")
        verdicts += own
    return "different" not in verdicts


@click.command()
@click.option("--steps", default=14_000, show_default=True, type=click.IntRange(1))
@click.option("--seed", default=0, type=click.IntRange(0))
@click.option("--validate", is_flag=True, help="Leave the test words alone: use this to tune.")
@click.option("--folder", default="build/pronunciation", type=click.Path(path_type=Path))
def main(steps: int, seed: int, validate: bool, folder: Path) -> None:
    """Train both models, each on one core. An interrupted run goes on where it was."""
    contexts: tuple[Context, ...] = ("attention", "last")
    with ProcessPoolExecutor(len(contexts), get_context("spawn")) as pool:
        found = dict(
            zip(contexts, pool.map(partial(_trained, folder, steps, seed), contexts), strict=True)
        )
    data = dictionary()
    splits = {"validation": data.validation} | ({} if validate else {"test": data.test})
    click.echo(f"{len(data.training):,} words to train on")
    with threadpool_limits(1):
        for context, (weights, seconds) in found.items():
            model = build(config_for(context), weights)
            click.echo(f"{context}: trained for {seconds / 60:.1f} minutes in this run")
            for name, words in splits.items():
                rate = word_error_rate(model, words)
                click.echo(f"  {rate:.1%} of {len(words):,} {name} words are wrong")
        held_out = data.validation if validate else data.test
        if not _backends_agree(found["attention"][0], held_out):
            raise click.ClickException("the backends differ by more than rounding")


if __name__ == "__main__":
    main()
