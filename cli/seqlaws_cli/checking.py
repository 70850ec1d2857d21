"""The subcommands that run the laws on a backend."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from seqlaws.profiles import PROFILES
from seqlaws_cli import options


def _shard(context: click.Context, option: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("give I/N with I from 1 to N, as in 1/4")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@options.ops
@click.option("--dtype", "dtypes", multiple=True, metavar="NAME", help="Only this; repeatable.")
@click.option("--profile", type=click.Choice(list(PROFILES)), help="How many cases to try.")
@options.seed
@click.option("--jobs", type=click.IntRange(1), help="Workers. By default one for each core.")
@options.timeout
@options.memory
@click.option(
    "--shard",
    metavar="I/N",
    callback=_shard,
    help="Do the I-th of N parts, for `seqlaws report` to merge. The seed then defaults to 0.",
)
@options.config
@options.json
@options.junit
@options.html
def check(
    targets: Sequence[str],
    ops: Sequence[str],
    dtypes: Sequence[str],
    profile: str | None,
    seed: int | None,
    jobs: int | None,
    timeout: float,
    memory: float | None,
    shard: tuple[int, int] | None,
    config_file: Path | None,
    **files: Path | None,
) -> int:
    """Check each TARGET against every law.

    A TARGET is path.py, package.module, either of them with :attribute, a bundled backend (python,
    numpy, torch) or an adapter (torch-native, scipy, jax, onnxruntime, onnx-reference,
    transformers, ctranslate2). With none, those in pyproject.toml are checked, or else the bundled
    backends. The operation "model" runs whole models on a TARGET.
    """
    from seqlaws.names import CHECKED_NAMES, refuse_unknown
    from seqlaws.requests import Limits, Request, cores
    from seqlaws.runs import chosen_seed, run_in_workers
    from seqlaws_cli.outputs import Outputs, progress_bar

    refuse_unknown(ops, dtypes, CHECKED_NAMES)
    project, outputs = options.project(config_file), Outputs(**files)
    seed = chosen_seed(0 if shard and seed is None else seed)
    request = Request(ops or None, dtypes or None, project.settings(profile, seed))
    limits = Limits(jobs or cores(), timeout, memory)
    with progress_bar("Checking") as progress:
        report = run_in_workers(targets or project.config.targets, request, limits, shard, progress)
    return outputs.deliver(report)


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--target", metavar="TARGET", help="Try this target instead of the saved one.")
@options.timeout
@options.memory
@options.config
@options.json
def replay(
    file: Path,
    target: str | None,
    timeout: float,
    memory: float | None,
    config_file: Path | None,
    json: Path | None,
) -> int:
    """Run a saved counterexample again. This imports the target that FILE names."""
    from seqlaws.api import replay_request
    from seqlaws.requests import Limits
    from seqlaws.runs import run_in_workers
    from seqlaws_cli.outputs import Outputs

    project, outputs = options.project(config_file), Outputs(json)
    saved_target, request = replay_request(file, tuple(project.config.laws), project.root)
    report = run_in_workers([target or saved_target], request, Limits(1, timeout, memory))
    return outputs.deliver(report, summary=False)
