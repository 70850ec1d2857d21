"""Running every experiment on several seeds, one to a core."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import torch
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from seqlaws.claims import CLAIMS_FORMAT, Claims
from seqlaws.files import as_json, refuse_unwritable, write_atomically
from seqlaws.installed import library_versions
from seqlaws.requests import cores
from seqlaws_benchmarks.claims import bottleneck, directions, distance, exposure, likeness
from seqlaws_benchmarks.claims.evidence import stacked
from seqlaws_reports.claim_tables import print_claims
from seqlaws_reports.page import html_page

EXPERIMENTS = (distance, bottleneck, exposure, directions, likeness)


def _use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


@click.command()
@click.option("--quick", is_flag=True, help="Three seeds for five, and half the training.")
@click.option("--folder", default="build/claims", type=click.Path(path_type=Path))
def main(quick: bool, folder: Path) -> None:
    """Print the claims, and write claims.json and claims.html."""
    seeds, effort = (3, 1) if quick else (5, 2)
    refuse_unwritable(folder / "claims.json")
    with ProcessPoolExecutor(cores(), get_context("spawn"), _use_one_thread) as pool:
        futures = [
            [pool.submit(one.measure, seed, effort) for seed in range(seeds)] for one in EXPERIMENTS
        ]
        runs = [
            stacked([one.result() for one in own])
            for own in track(futures, "Training", transient=True)
        ]
    claims = [
        claim for one, run in zip(EXPERIMENTS, runs, strict=True) for claim in one.claims(run)
    ]
    measured = Claims(CLAIMS_FORMAT, seeds, quick, library_versions(), claims)
    print_claims(measured, Console())
    write_atomically(folder / "claims.json", as_json(measured))
    write_atomically(folder / "claims.html", html_page(None, [measured]))
    click.echo(f"The charts are in {folder / 'claims.html'}")
