"""Calibrates the gate against `asv continuous` on a made-up project. See `nox -s calibration`.

Each of its ten benchmarks loops over units of work. A planted slowdown adds units, so its size is
known. Every run is the real command in a process of its own. The unchanged runs compare two
commits that differ in a comment.
"""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic

import click

from seqlaws.requests import cores

_PROJECT = Path("benchmarks/calibration")
_BENCHMARKS = 10
# The units of work at a commit, and the threshold that it is gated at. The base has 20.
_TRIALS = {"unchanged": (20, 0.025), "10% slower": (22, 0.05), "5% slower": (21, 0.025)}


@dataclass
class _Score:
    flagged: list[int] = field(default_factory=list)  # benchmarks called slower, in each run
    seconds: list[float] = field(default_factory=list)
    undecided: int = 0


def _run(folder: Path, *command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, check=check, capture_output=True, text=True)


def _make_project(folder: Path) -> None:
    """A repository with a tag for the base, and one for each trial."""
    shutil.copytree(_PROJECT, folder, ignore=shutil.ignore_patterns("__pycache__"))
    _run(folder, "git", "init", "-b", "main")
    for number, (units, _) in enumerate([(20, 0), *_TRIALS.values()]):
        (folder / "workshop" / "units.py").write_text(f"UNITS = {units}  # version {number}\n")
        _run(folder, "git", "add", ".")
        author = ("-c", "user.name=calibration", "-c", "user.email=calibration@localhost")
        _run(folder, "git", *author, "commit", "-m", f"Version {number}")
        _run(folder, "git", "tag", f"v{number}")


def _gate(folder: Path, head: str, threshold: float, score: _Score) -> None:
    command = (
        "seqlaws",
        "gate",
        "v0",
        head,
        "--threshold",
        str(threshold),
        "--json",
        "../gate.json",
    )
    start = monotonic()
    done = _run(folder, *command, "--cache", "../cache", check=False)
    score.seconds.append(monotonic() - start)
    if done.stderr:
        raise click.ClickException(done.stderr)
    statuses = [
        one["status"] for one in json.loads((folder / "../gate.json").read_text())["benchmarks"]
    ]
    score.flagged.append(statuses.count("slower") + statuses.count("crashed"))
    score.undecided += statuses.count("inconclusive")


def _asv(folder: Path, head: str, threshold: float, score: _Score) -> None:
    shutil.rmtree(folder.parent / "results", ignore_errors=True)
    start = monotonic()
    done = _run(
        folder, "asv", "continuous", "v0", head, "--factor", str(1 + threshold), check=False
    )
    score.seconds.append(monotonic() - start)
    if not re.search("PERFORMANCE|BENCHMARKS", done.stdout):
        raise click.ClickException(done.stdout + done.stderr)
    score.flagged.append(len(re.findall(r"^\| [+!] ", done.stdout, re.MULTILINE)))


@contextmanager
def _load(processes: int) -> Iterator[None]:
    """Each keeps a core busy, and its caches too."""
    program = "data = bytearray(2**24)\nwhile True: sum(range(10**5)); bytes(data)"
    burners = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(processes)]
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def _row(machine: str, tool: str, trial: str, score: _Score) -> None:
    runs = len(score.flagged)
    outcome = f"{sum(score.flagged)} of {runs * _BENCHMARKS} caught"
    if trial == "unchanged":
        outcome = f"{sum(map(bool, score.flagged))} of {runs} runs failed"
    tail = f", {score.undecided} inconclusive" if score.undecided else ""
    click.echo(f"{machine:<8}{trial:<12}{tool:<6}{median(score.seconds):6.1f} s  {outcome}{tail}")


@click.command()
@click.option("--machine", "machines", multiple=True, type=click.Choice(["quiet", "loaded"]))
@click.option("--unchanged", default=100, help="Runs of the gate with nothing changed.")
@click.option("--slowed", default=10, help="Its runs for each size of slowdown.")
@click.option("--asv", "asv_runs", default=5, help="Runs of asv continuous for each trial.")
@click.option(
    "--burners", default=cores(), help="Busy processes that load it; 0 if it is loaded already."
)
def main(
    machines: tuple[str, ...], unchanged: int, slowed: int, asv_runs: int, burners: int
) -> None:
    """Print each tool's median time for a verdict, and how often it was right."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        _make_project(folder)
        _run(folder, "asv", "machine", "--yes")
        for tool in (_gate, _asv) if asv_runs else (_gate,):  # environments are made once, untimed
            tool(folder, "v2", 0.05, _Score())
        for machine in machines or ("quiet", "loaded"):
            with _load(burners if machine == "loaded" else 0):
                for number, (trial, (_, threshold)) in enumerate(_TRIALS.items(), 1):
                    ours, theirs, runs = _Score(), _Score(), slowed if number > 1 else unchanged
                    for turn in range(runs):
                        _gate(folder, f"v{number}", threshold, ours)
                        if len(theirs.flagged) * runs <= turn * asv_runs and asv_runs:
                            _asv(folder, f"v{number}", threshold, theirs)
                    for name, score in (("gate", ours), ("asv", theirs)):
                        if score.flagged:
                            _row(machine, name, trial, score)


if __name__ == "__main__":
    main()
