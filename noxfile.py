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
ECOSYSTEM = "[torch,jax,onnxruntime,transformers,ctranslate2]"
# Small workloads of one family each, and a threshold that only a blunder crosses.
GATED = r"Forward.*'(log_softmax|lstm|attention|beam_search)', 'small', '(python|numpy)'"


def install(session: nox.Session, *groups: str, extras: str = "[torch]") -> None:
    tools = nox.project.dependency_groups(PROJECT, *groups)
    session.install("-q", "-c", "constraints.txt", "-e", f".{extras}", *tools)


def module(session: nox.Session, name: str, *arguments: str) -> None:
    session.run("python", "-m", f"seqlaws_benchmarks.{name}", *arguments)


@nox.session
def tests(session: nox.Session) -> None:
    """The tests, and the quick profile of the laws on the three backends."""
    install(session, "test")
    session.run("pytest", "-q", "-n", "auto", "--ignore=tests/ecosystem", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, and which package may import which."""
    session.install("-q", *nox.project.dependency_groups(PROJECT, "lint"))
    session.install("-q", "--no-deps", "-e", ".")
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
    install(session)
    session.run("seqlaws", "check", "--seed", "0", *session.posargs)


@nox.session
def gallery(session: nox.Session) -> None:
    """Score the laws on the gallery, beside allclose and plain Hypothesis."""
    install(session, "gallery")
    module(session, "gallery_score", *session.posargs)


@nox.session
def deep(session: nox.Session) -> None:
    """Hunt for false alarms with the deep profile. This takes over half an hour."""
    install(session, "gallery")
    module(session, "false_alarms", *session.posargs)


@nox.session
def ecosystem(session: nox.Session) -> None:
    """Check other libraries and real checkpoints. With `--quick`, a part, and no download."""
    install(session, "test", "checkpoints", extras=ECOSYSTEM)
    check = ("seqlaws", "check", "--config", "tests/ecosystem/adapters.toml", "--seed", "0")
    pytest = ("pytest", "-q", "-n", "auto", "tests/ecosystem")
    one_thread = {"OMP_NUM_THREADS": "1"}
    if "--quick" in session.posargs:
        session.run(*pytest, "--ignore=tests/ecosystem/test_checkpoints.py", env=one_thread)
        session.run(*check, "--profile", "quick", "--dtype", "float32")
        ops = (f"--op={op}" for op in ("softmax", "layer_norm", "attention"))
        session.run(*check, "jax", "--profile", "quick", "--dtype", "float32", *ops)
    else:
        session.run(*pytest, env=one_thread)
        session.run(*check)
        session.run(*check, "jax", "--profile", "quick")  # each shape is compiled


@nox.session(reuse_venv=False)
def package(session: nox.Session) -> None:
    """A wheel, an sdist and a git URL each install into a clean venv, and work from elsewhere."""
    root, folder = Path.cwd(), Path(session.create_tmp()).resolve()
    session.install("-q", "build")
    session.run("python", "-m", "build", "--outdir", str(folder), silent=True)
    sources = [*folder.glob("*.whl"), *folder.glob("*.tar.gz"), f"git+{root.as_uri()}"]
    for number, source in enumerate(sources):
        place = folder / str(number)
        shutil.copytree(root / "examples", place)
        session.chdir(place)
        session.run("python", "-m", "venv", "venv")
        pip, seqlaws = (str(place / "venv" / "bin" / name) for name in ("pip", "seqlaws"))
        session.run(pip, "install", "-q", "--no-compile", str(source), external=True)
        check = (seqlaws, "check", "--seed", "0", "--dtype", "float32")
        session.run(*check, "right_attention.py", "--profile", "quick", external=True, silent=True)
        failing = (*check, "wrong_attention.py", "--html", "report.html")
        session.run(*failing, external=True, silent=True, success_codes=[1])
        (saved,) = place.glob(".seqlaws/*/*agrees_with_spec.json")
        session.run(seqlaws, "export", str(saved), external=True, silent=True)


@nox.session
def gate(session: nox.Session) -> None:
    """Gate the working tree's speed against a base: the commit after `--`, or else HEAD~1."""
    install(session, extras="")
    wide = ("--threshold", "0.25", "--bench", GATED, "--environment", "existing")
    session.run("seqlaws", "gate", *(session.posargs or ["HEAD~1"]), *wide)


@nox.session
def calibration(session: nox.Session) -> None:
    """Measure the gate's false alarms and catches, beside asv's. This takes over an hour."""
    install(session, extras="")
    module(session, "calibration", *session.posargs)


@nox.session
def pronunciation(session: nox.Session) -> None:
    """Train and score the two pronunciation models. This takes a quarter of an hour."""
    install(session, extras="[training]")
    module(session, "training.pronunciation", *session.posargs)


@nox.session
def claims(session: nox.Session) -> None:
    """Measure the textbook's claims, and draw them. Takes `--quick`."""
    install(session, extras="[training]")
    module(session, "claims", *session.posargs)


@nox.session
def peers(session: nox.Session) -> None:
    """Time the backends and the harness beside their peers, on an idle machine."""
    install(session, "gallery", "bench", extras="[transformers]")
    session.install("-q", "--no-deps", ".")  # as users have it: an editable install starts slower
    module(session, "peers", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """The workloads under pytest-benchmark."""
    install(session, "bench")
    options = ("--benchmark-max-time=0.2", "--benchmark-columns=median,iqr,rounds")
    session.run("pytest", "-q", "benchmarks/test_workloads.py", *options, *session.posargs)


@nox.session
def history(session: nox.Session) -> None:
    """Time the commits that the asv history lacks, or those after `--`, and build its site."""
    session.install("-q", *nox.project.dependency_groups(PROJECT, "history"))
    # Results are committed, so they go under a name that says what the machine is, not whose.
    name = f"{platform.system()}-{platform.machine()}-{os.cpu_count()}-cores".lower()
    session.run("asv", "machine", "--yes", silent=True)  # only a call without traits detects them
    session.run("asv", "machine", "--machine", name, "--os", platform.system(), "--yes")
    # NEW is every commit since the last that has results. asv fails if there is none.
    newest = str(session.run("git", "rev-parse", "main", external=True, silent=True))[:8]
    if session.posargs or not any(Path("reports/asv-results").glob(f"*/{newest}-*.json")):
        commits = session.posargs or ["NEW"]
        session.run("asv", "run", "--machine", name, "--skip-existing-commits", *commits)
    session.run("asv", "publish")


@nox.session
def docs(session: nox.Session) -> None:
    """Rewrite the generated parts of docs/ from the code."""
    install(session, extras="")
    session.run("python", "-m", "seqlaws_reports.reference", *map(str, Path("docs").glob("*.md")))
