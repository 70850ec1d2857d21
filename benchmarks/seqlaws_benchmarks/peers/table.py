"""The table, as Markdown, a row at a time."""

import platform
from collections.abc import Sequence

import click
import torch
from threadpoolctl import threadpool_limits

from seqlaws.installed import library_versions
from seqlaws.requests import cores
from seqlaws_benchmarks.peers import growth, harness, kernels, searches

_PARTS = {
    "searches": searches.rows,
    "kernels": kernels.rows,
    "growth": growth.rows,
    "harness": harness.rows,
    "whole": harness.whole_backend_rows,
}


@click.command()
@click.option("--part", "parts", multiple=True, type=click.Choice(list(_PARTS)), help="Only this.")
def main(parts: Sequence[str]) -> None:
    """Print each measurement beside its target. A missed target is no error."""
    versions = ", ".join(f"{name} {number}" for name, number in library_versions().items())
    click.echo(f"{cores()} {platform.machine()} cores; {versions}\n")
    click.echo("| Work | Measured | Target | Limit |\n| --- | --- | --- | --- |")
    torch.set_num_threads(1)
    with threadpool_limits(1), torch.no_grad():
        for row in (row for part in parts or _PARTS for row in _PARTS[part]()):
            target = row.target + ("" if row.is_met else ", **missed**")
            click.echo(f"| {row.work} | {row.measured} | {target} | {row.limit} |")
