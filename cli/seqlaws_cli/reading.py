"""The subcommands that run no target."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from seqlaws.errors import UsageError
from seqlaws_cli import options


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--target", metavar="TARGET", help="Have the script load this target instead.")
def export(file: Path, target: str | None) -> int:
    """Print a saved counterexample as a script that runs without seqlaws."""
    from msgspec.structs import replace

    from seqlaws.counterexamples import read_counterexample
    from seqlaws_reports.script import standalone_script

    saved = read_counterexample(file)
    click.echo(standalone_script(replace(saved, target=target or saved.target)), nl=False)
    return 0


@click.command()
@options.config
def laws(config_file: Path | None) -> int:
    """List every law with its statement and its operations."""
    from seqlaws.own_laws import load_laws
    from seqlaws_reports.reference import law_rows

    load_laws(options.project(config_file).config.laws)
    for name, statement, scope in law_rows():
        click.echo(f"{click.style(name, bold=True)}: {statement} [{scope}]")
    return 0


@click.command()
@click.argument("results", nargs=-1, required=True, type=options.FILE, metavar="RESULT.json...")
@options.json
@options.junit
@options.html
def report(results: Sequence[Path], **files: Path | None) -> int:
    """Merge the --json files of check, model and bench, or claims, and give their verdict."""
    from seqlaws.merging import merge, read_results
    from seqlaws_cli.outputs import Outputs

    outputs = Outputs(**files)
    if {path.resolve() for path in results} & {path.resolve() for path in files.values() if path}:
        raise UsageError("an output would overwrite one of the results")
    reports, measured = read_results(results)
    if (outputs.json and measured) or (outputs.junit and not reports):
        raise UsageError("timings and claims can be merged into --html only")
    return outputs.deliver(merge(reports) if reports else None, measured)


@click.command()
@click.argument("file", type=options.FILE, required=False)
@click.option("--op", "ops", multiple=True, metavar="NAME", help="Repeatable. By default, all.")
@click.option(
    "--library",
    type=click.Choice(["numpy", "torch", "jax", "python"]),
    default="numpy",
    show_default=True,
    help="What arrays arrive as.",
)
def template(file: Path | None, ops: Sequence[str], library: str) -> int:
    """Write a starter backend to a new FILE, or print it."""
    from seqlaws.files import write_atomically
    from seqlaws.names import OPERATION_NAMES, refuse_unknown
    from seqlaws_reports.starter import starter_backend

    refuse_unknown(ops, None)
    source = starter_backend(list(dict.fromkeys(ops or OPERATION_NAMES)), library)
    if file is None:
        click.echo(source, nl=False)
    elif file.exists():
        raise UsageError(f"{file} exists already")
    elif file.suffix != ".py":
        raise UsageError(f"{file} does not end in .py. Operations are named with --op")
    else:
        write_atomically(file, source.encode())
        click.echo(f"Fill in {file}, then run: seqlaws check {shlex.quote(str(file))}")
    return 0
