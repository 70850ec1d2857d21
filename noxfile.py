"""Every task of the project. Arguments after `--` go to the session's main command."""

import os
import platform
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["tests", "lint", "types"]

PROJECT = nox.project.load_toml("pyproject.toml")
GALLERY = ("python", "-m", "seqlaws_benchmarks.gallery_score")


def install(session: nox.Session, *groups: str, extras: str = "[torch,scipy]") -> None:
    tools = nox.project.dependency_groups(PROJECT, *groups)
    session.install("-q", "-c", "constraints.txt", "-e", f".{extras}", *tools)


@nox.session
def tests(session: nox.Session) -> None:
    """The tests, and the quick profile of the laws on the three backends."""
    install(session, "test")
    session.run("pytest", "-q", "-n", "auto", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, and which package may import which."""
    install(session, "lint", extras="")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", silent=True)


@nox.session
def types(session: nox.Session) -> None:
    """mypy --strict on the source."""
    install(session, "types")
    session.run("mypy")
    session.run("mypy", "noxfile.py")


@nox.session
def conformance(session: nox.Session) -> None:
    """`seqlaws check` on the three backends."""
    install(session, extras="[torch]")
    session.run("seqlaws", "check", "--seed", "0", *session.posargs)


@nox.session
def gallery(session: nox.Session) -> None:
    """Score the laws on the gallery, beside allclose and plain Hypothesis."""
    install(session, "gallery", extras="[torch]")
    session.run(*GALLERY, *session.posargs)


@nox.session
def deep(session: nox.Session) -> None:
    """Hunt for false alarms with the deep profile. This takes most of an hour."""
    install(session, "gallery", extras="[torch]")
    session.run("python", "-m", "seqlaws_benchmarks.false_alarms", *session.posargs)


@nox.session(reuse_venv=False)
def wheel(session: nox.Session) -> None:
    """The built wheel, without torch, passes one example and fails the other from elsewhere."""
    folder = Path(session.create_tmp()).resolve()
    session.run("python", "-m", "pip", "wheel", "-q", "--no-deps", "-w", str(folder), ".")
    session.install("-q", "-c", "constraints.txt", *map(str, folder.glob("*.whl")))
    shutil.copytree("examples", folder, dirs_exist_ok=True)
    session.chdir(folder)
    check = ("seqlaws", "check", "--seed", "0", "--dtype", "float32")
    session.run(*check, "right_attention.py")
    session.run(*check, "wrong_attention.py", success_codes=[1])
    (saved,) = folder.glob(".seqlaws/*/*agrees_with_spec.json")
    session.run("seqlaws", "export", str(saved), silent=True)


@nox.session
def history(session: nox.Session) -> None:
    """Add the newest commit's timings to the asv history."""
    session.install("-q", *nox.project.dependency_groups(PROJECT, "history"))
    # Results are committed, so they go under a name that says what the machine is, not whose.
    cores = str(os.cpu_count())
    name = f"{platform.system()}-{platform.machine()}-{cores}-cores".lower()
    traits = ("--os", platform.system(), "--arch", platform.machine(), "--num_cpu", cores)
    session.run("asv", "machine", "--machine", name, *traits, "--yes")
    session.run("asv", "run", "--machine", name, *(session.posargs or ["main^!"]))


@nox.session
def docs(session: nox.Session) -> None:
    """Rewrite the generated parts of docs/ from the code."""
    install(session, extras="")
    session.run("python", "-m", "seqlaws_reports.reference", *map(str, Path("docs").glob("*.md")))
