"""Building two versions of an asv project, with asv's own environments and commands.

All of it happens in a cache folder. The user's checkout is only read.
"""

import copy
import logging
import os
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import util
from asv.config import Config
from asv.environment import get_environments
from asv.plugin_manager import plugin_manager
from asv.repo import NoSuchNameError, get_repo

from seqlaws.errors import UsageError
from seqlaws.files import read_text
from seqlaws_benchmarks.gate.processes import Side
from seqlaws_benchmarks.gate.working_tree import WorkingTree, git

_LAST_LINES = 15


@dataclass(frozen=True)
class Built:
    base: Side
    head: Side
    project: str
    names: tuple[str, str]
    timeout: float  # of a benchmark that states none
    may_fork: bool
    notes: list[str]


def find_config(start: Path) -> Path:
    """asv's own place, or else the folders where projects usually keep it."""
    for folder in (".", "benchmarks", "asv_bench", "asv_benchmarks", "asv"):
        for name in ("asv.conf.json", "asv.conf.jsonc"):
            if (start / folder / name).is_file():
                return start / folder / name
    raise UsageError(f"there is no asv.conf.json in {start}. Name one with --config")


def build(config: Path, base: str, head: str | None, environment: str | None, cache: Path) -> Built:
    logging.getLogger("asv").setLevel(logging.CRITICAL)
    with chdir(config.parent), redirect_stdout(sys.stderr):
        try:
            return _build(_read(config, cache), base, head, environment, cache)
        except util.UserError as error:
            raise UsageError(str(error)) from error


def _read(path: Path, cache: Path) -> Any:
    plain = cache / "asv.conf.json"  # asv would trip on a byte order mark
    plain.write_text(read_text(path), encoding="utf-8")
    try:
        conf = Config.load(str(plain))
    except (util.UserError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(
            f"cannot read {path}: {str(error).replace(str(plain), path.name)}"
        ) from None
    for name in conf.plugins:
        plugin_manager.import_plugin(name)
    if not Path(conf.benchmark_dir, "__init__.py").is_file():
        raise UsageError(f"the benchmark_dir {conf.benchmark_dir} holds no __init__.py")
    conf.environment_type = conf.environment_type or "virtualenv"
    conf.repo = _local_clone(conf) or conf.repo
    return conf


def _local_clone(conf: Any) -> str | None:
    """Many configs name their project by its URL. The clone that they sit in is then meant."""
    if Path(conf.repo).is_dir():
        return str(Path(conf.repo).resolve())
    root = next((one for one in (Path.cwd(), *Path.cwd().parents) if (one / ".git").exists()), None)
    if root is None:
        return None
    names = {Path(url).stem for url in (str(root), *git(root, "remote", "-v").split())}
    return str(root) if Path(conf.repo).stem in names else None


def _build(conf: Any, base: str, head: str | None, environment: str | None, cache: Path) -> Built:
    mirrored = copy.copy(conf)
    mirrored.project = str(cache / "mirror")  # where asv would clone a remote repository to
    repo, root = get_repo(mirrored), Path(conf.repo)
    repo.pull()
    versions = [(repo, _commit(repo, base))]
    if head is not None:
        versions.append((repo, _commit(repo, head)))
    elif (root / ".git").exists():
        left_out = [Path(one).resolve() for one in (conf.env_dir, conf.results_dir, conf.html_dir)]
        tree = WorkingTree(repo, root, [*left_out, cache])
        versions.append((tree, tree.name))
    else:
        raise UsageError(f"{conf.repo} is not a git working tree here, so name a HEAD")

    # The two folders' names are equally long, since even the length of a path can move a timing.
    choices = [_environments(conf, environment, cache / side) for side in ("base", "head")]
    jobs = zip(("base", "head"), choices, versions, strict=True)
    with ThreadPoolExecutor(2) as threads:
        futures = [threads.submit(_side, conf, cache / s, envs[0], *one) for s, envs, one in jobs]
        sides = [future.result() for future in futures]
    notes = [f"only the first of {len(choices[0])} environments: {choices[0][0].name}"]
    head_name = "the working tree" if head is None else f"{head} ({versions[1][1][:8]})"
    return Built(
        sides[0],
        sides[1],
        project=conf.project,
        names=(f"{base} ({versions[0][1][:8]})", head_name),
        timeout=conf.default_benchmark_timeout,
        may_fork=sys.platform == "linux" and conf.launch_method != "spawn",
        notes=notes if len(choices[0]) > 1 else [],
    )


def _commit(repo: Any, name: str) -> str:
    try:
        if not name.startswith("-"):
            return str(repo.get_hash_from_name(name))
    except (NoSuchNameError, util.ProcessError):
        pass
    raise UsageError(f"there is no commit called {name!r}. A shallow clone may lack it")


def _environments(conf: Any, environment: str | None, folder: Path) -> list[Any]:
    own = copy.copy(conf)
    own.env_dir = str(folder)
    found = list(get_environments(own, [environment] if environment else None, verbose=False))
    if not found:
        wanted = environment or f"{conf.environment_type} for Python {', '.join(conf.pythons)}"
        raise UsageError(
            f"asv cannot make {wanted} here. Try --environment virtualenv:3, or existing"
        )
    return found


def _side(conf: Any, folder: Path, env: Any, repo: Any, commit: str) -> Side:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        if env.can_install_project():
            env.create()
            env.install_project(conf, repo, commit)
            python, checkout = env.find_executable("python"), folder / env.dir_name / "project"
            variables["PATH"] = os.pathsep.join([os.path.dirname(python), os.environ["PATH"]])
            variables["ASV_ENV_DIR"] = str(checkout.parent)
            paths = [os.environ.get("ASV_PYTHONPATH", "")]
        else:
            python, checkout = env._executable, folder / "project"
            paths = _beside_existing(python, checkout, conf, repo, commit)
    except (util.ProcessError, subprocess.CalledProcessError) as error:
        output = f"{error.stdout or ''}\n{error.stderr or ''}".strip().splitlines()[-_LAST_LINES:]
        raise UsageError("\n  ".join([f"the {folder.name} does not build:", *output])) from None
    variables |= {"ASV": "true", "ASV_PROJECT": conf.project, "ASV_COMMIT": commit, **env.env_vars}
    variables |= {"ASV_CONF_DIR": os.getcwd(), "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    return Side(python, variables, _place_suite(conf, checkout))


def _beside_existing(python: str, checkout: Path, conf: Any, repo: Any, commit: str) -> list[str]:
    """asv builds nothing for an existing Python. Here each version goes first on its path."""
    source, site, stamp = (
        checkout / conf.repo_subdir,
        checkout.with_name("site"),
        f"{python} {commit}",
    )
    record = checkout.with_name("installed")
    if not record.exists() or record.read_text() != stamp:
        record.unlink(missing_ok=True)
        repo.checkout(str(checkout), commit)
        shutil.rmtree(site, ignore_errors=True)
        pyproject = source / "pyproject.toml"
        tables = tomllib.loads(read_text(pyproject)) if pyproject.exists() else {}
        if (source / "setup.py").exists() or {"project", "build-system"} & set(tables):
            command = [
                python,
                "-m",
                "pip",
                "install",
                "--no-deps",
                "--target",
                str(site),
                str(source),
            ]
            subprocess.run(command, capture_output=True, text=True, check=True)
        record.write_text(stamp)
    return [str(site), str(source), str(source / "src"), os.environ.get("PYTHONPATH", "")]


def _place_suite(conf: Any, checkout: Path) -> Path:
    """Both sides run today's benchmarks, as in asv. Each has them at their place in its own
    checkout, so that one which finds the project by a relative path finds the right version."""
    suite, root = Path(conf.benchmark_dir).resolve(), Path(conf.repo)
    is_inside = suite != root and suite.is_relative_to(root)
    place = (
        checkout / suite.relative_to(root) if is_inside else checkout.parent / "suite" / suite.name
    )
    shutil.rmtree(place, ignore_errors=True)
    generated = {Path(one).resolve() for one in (conf.env_dir, conf.results_dir, conf.html_dir)}

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if n in ("__pycache__", ".git") or Path(folder, n) in generated]

    return Path(shutil.copytree(suite, place, ignore=ignored))
