"""The subcommands that measure speed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from seqlaws.names import DTYPE_NAMES
from seqlaws_cli import options


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@options.ops
@click.option(
    "--dtype",
    type=click.Choice(DTYPE_NAMES),
    help="By default float32; for a target without it, the finest that it has.",
)
@click.option("--threads", type=click.IntRange(1), default=1, show_default=True)
@options.timeout
@options.config
@options.json
@options.html
def bench(
    targets: Sequence[str],
    ops: Sequence[str],
    dtype: str | None,
    threads: int,
    timeout: float,
    config_file: Path | None,
    **files: Path | None,
) -> int:
    """Time TARGETs side by side, on the same inputs. A wrong result gets no time."""
    from seqlaws.names import installed_backends, refuse_unknown
    from seqlaws_benchmarks.bench.comparing import compare
    from seqlaws_cli.outputs import Outputs, progress_bar

    refuse_unknown(ops, None)
    outputs = Outputs(**files)
    # The first is the yardstick, and pure Python makes a poor one.
    bundled = sorted(installed_backends(), key=lambda name: name == "python")
    names = list(dict.fromkeys(targets or options.project(config_file).config.targets or bundled))
    with progress_bar("Timing") as progress:
        measured = compare(names, ops, dtype, threads, timeout, progress)
    return outputs.deliver(None, [measured])


@click.command()
@click.argument("base")
@click.argument("head", required=False)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.05,
    show_default=True,
    help="The smallest slowdown that fails, as a fraction.",
)
@click.option("--bench", "patterns", multiple=True, metavar="REGEX", help="Only these; repeatable.")
@click.option("--config", type=options.FILE, metavar="FILE", help="The project's asv.conf.json.")
@click.option(
    "--environment", metavar="SPEC", help="As asv's -E, such as virtualenv:3.12 or existing."
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0),
    default=1200.0,
    show_default=True,
    metavar="SECONDS",
    help="Of measuring. What is undecided by then is inconclusive.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="SEQLAWS_CACHE",
    metavar="DIR",
    help="Where builds are kept. By default, in the user's cache folder.",
)
@options.json
@click.option(
    "--markdown", type=options.FILE, metavar="FILE", help="Write them for a pull request."
)
def gate(
    base: str,
    head: str | None,
    config: Path | None,
    json: Path | None,
    markdown: Path | None,
    **choices: Any,
) -> int:
    """Fail if HEAD is slower than BASE on an asv project's time_ benchmarks.

    With no HEAD, the working tree is taken, uncommitted changes included.
    """
    from seqlaws_benchmarks.gate import gating
    from seqlaws_benchmarks.gate.building import find_config
    from seqlaws_cli.outputs import Outputs, progress_bar

    outputs, config = Outputs(json, markdown=markdown), config or find_config(Path.cwd())
    with progress_bar("Deciding") as progress:
        report = gating.gate(config, base, head, gating.Options(**choices), progress)
    return outputs.deliver_gate(report)
