"""The `seqlaws` command. Heavy imports wait inside each command, so that help is instant."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seqlaws.errors import UsageError
from seqlaws.profiles import PROFILES

if TYPE_CHECKING:
    from seqlaws.api import Request

NO_VERDICT = 2
_FILE = click.Path(dir_okay=False, path_type=Path)

_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="The longest that one call of a target may take.",
)
_json_option = click.option(
    "--json", "json_file", type=_FILE, metavar="FILE", help="Write the results as JSON."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="seqlaws")
def commands() -> None:
    """Check sequence-model code against the laws that it should obey.

    Exit 0: all that was checked held. Exit 1: a law is broken. Exit 2: no verdict.
    """


@commands.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--op", "ops", multiple=True, metavar="NAME", help="Only this operation; repeatable.")
@click.option(
    "--dtype", "dtypes", multiple=True, metavar="NAME", help="Only this dtype; repeatable."
)
@click.option("--profile", type=click.Choice(list(PROFILES)), default="default", show_default=True)
@click.option("--seed", type=int, help="Repeat a run. By default a new seed is drawn and shown.")
@click.option(
    "--jobs", type=click.IntRange(1), help="Worker processes. By default one for each core."
)
@_timeout_option
@_json_option
def check(
    targets: Sequence[str],
    ops: Sequence[str],
    dtypes: Sequence[str],
    profile: str,
    seed: int | None,
    jobs: int | None,
    timeout: float,
    json_file: Path | None,
) -> int:
    """Check each TARGET against every law.

    A TARGET is path.py, package.module, either of them with :attribute, a bundled backend (python,
    numpy, torch) or an adapter (torch-native, scipy). With none, the bundled backends are checked.
    """
    from seqlaws.api import STORE, check_request

    request = check_request(ops or None, dtypes or None, profile, seed, STORE)
    return _run(targets, request, jobs or _cores(), timeout, json_file)


@commands.command()
@click.argument("file", type=_FILE)
@click.option("--target", metavar="TARGET", help="Try this target instead of the saved one.")
@_timeout_option
@_json_option
def replay(file: Path, target: str | None, timeout: float, json_file: Path | None) -> int:
    """Run a saved counterexample again. This imports the target that FILE names."""
    from seqlaws.api import replay_request

    saved_target, request = replay_request(file)
    return _run([target or saved_target], request, 1, timeout, json_file)


@commands.command()
@click.argument("file", type=_FILE)
@click.option("--target", metavar="TARGET", help="Have the script load this target instead.")
def export(file: Path, target: str | None) -> int:
    """Print a saved counterexample as a script that runs without seqlaws."""
    from msgspec.structs import replace

    from seqlaws.counterexamples import read_counterexample
    from seqlaws_reports.script import standalone_script

    saved = read_counterexample(file)
    click.echo(standalone_script(replace(saved, target=target or saved.target)), nl=False)
    return 0


@commands.command()
def laws() -> int:
    """List every law with its statement and its operations."""
    from seqlaws.laws import all_laws
    from seqlaws_reports.reference import scope_of

    for law in all_laws():
        click.echo(f"{click.style(law.name, bold=True)}: {law.statement} [{scope_of(law.ops)}]")
    return 0


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _run(
    targets: Sequence[str], request: "Request", jobs: int, timeout: float, json_file: Path | None
) -> int:
    import msgspec
    from rich.console import Console

    from seqlaws.api import run_in_workers
    from seqlaws.files import refuse_unwritable, write_atomically
    from seqlaws_reports.terminal import print_report

    if json_file:
        refuse_unwritable(json_file)
    with _progress_bar() as progress:
        report = run_in_workers(targets, request, jobs=jobs, timeout=timeout, progress=progress)
    if json_file:
        write_atomically(json_file, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    print_report(report, Console(), summary=request.settings.replay is None)
    return report.exit_code


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Checking", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 1 means a broken law and nothing else, so every other way out is exit 2."""
    try:
        return int(commands.main(arguments, prog_name="seqlaws", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Interrupted: no verdict.", err=True)
    except UsageError as error:
        click.echo(f"Error: {error}", err=True)
    except Exception:
        traceback.print_exc()
        click.echo("No verdict: this is a fault in seqlaws itself.", err=True)
    return NO_VERDICT
