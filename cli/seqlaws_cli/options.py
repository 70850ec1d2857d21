"""Options that several subcommands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from seqlaws.config import Project

FILE = click.Path(dir_okay=False, path_type=Path)

ops = click.option("--op", "ops", multiple=True, metavar="NAME", help="Only this; repeatable.")
seed = click.option("--seed", type=int, help="Repeat a run. By default one is drawn, and shown.")
json = click.option("--json", type=FILE, metavar="FILE", help="Write the results as JSON.")
junit = click.option("--junit", type=FILE, metavar="FILE", help="Write them as JUnit XML.")
html = click.option("--html", type=FILE, metavar="FILE", help="Write them as one HTML page.")
timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="The longest that one call of a target may take.",
)
memory = click.option(
    "--memory",
    type=click.FloatRange(0, min_open=True),
    metavar="GIB",
    help="The most that one worker may use. By default 8, or half of the machine's.",
)
config = click.option(
    "--config",
    "config_file",
    type=FILE,
    metavar="FILE",
    help="Read [tool.seqlaws] from this file, not from the nearest pyproject.toml.",
)


def project(file: Path | None) -> "Project":
    from seqlaws.config import find_project, read_project

    return read_project(file) if file else find_project(Path.cwd())
