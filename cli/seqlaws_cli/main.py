"""The `seqlaws` command. Heavy imports wait inside each subcommand, so that help is instant."""

import traceback
from collections.abc import Sequence

import click

from seqlaws.errors import UsageError, printable
from seqlaws_cli import checking, models, reading, timing

NO_VERDICT = 2


@click.group(
    commands=[
        *(checking.check, checking.replay, models.model, timing.bench, timing.gate),
        *(reading.export, reading.laws, reading.report, reading.template),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="seqlaws")
def commands() -> None:
    """Check sequence-model code against the laws that it should obey.

    Exit 0: all that was checked held. Exit 1: a law is broken, or a benchmark regressed.
    Exit 2: no verdict.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 1 means a broken law and nothing else, so every other way out is exit 2."""
    try:
        return int(commands.main(arguments, prog_name="seqlaws", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Interrupted: no verdict.", err=True)
    except UsageError as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
    except Exception:
        traceback.print_exc()
        click.echo("No verdict: this is a fault in seqlaws itself.", err=True)
    return NO_VERDICT
