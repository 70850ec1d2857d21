"""What is asked of a run, as plain data that can be sent to a worker."""

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seqlaws.expected import ExpectedFailure
from seqlaws.results import Unchecked

STORE = Path(".seqlaws")


@dataclass(frozen=True)
class Settings:
    profile: str
    seed: int
    store: Path | None = None  # where counterexamples are kept
    laws: Collection[str] | None = None  # None: all
    replay: Path | None = None  # a counterexample to try, and nothing else
    verdict_only: bool = False  # stop at the first failure, and do not shrink it
    shrinks: bool = True
    expected: Sequence[ExpectedFailure] = ()
    law_files: tuple[str, ...] = ()  # the user's own laws
    root: Path = Path()  # the project's folder: importable, and where saved paths start


@dataclass(frozen=True)
class Request:
    """A run, less its targets. None asks for every operation or dtype."""

    ops: Sequence[str] | None
    dtypes: Sequence[str] | None
    settings: Settings


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(frozen=True)
class Limits:
    """What worker processes may use."""

    jobs: int = field(default_factory=cores)
    timeout: float = 30.0  # for one call of a target
    memory: float | None = None  # GiB for one worker; None: 8, or half of the machine's


@dataclass(frozen=True)
class Unit:
    """The piece of work that one worker takes."""

    target: str
    op: str
    dtype: str


@dataclass(frozen=True)
class Selection:
    """What a run will check of one target, and what it will not."""

    units: Mapping[Unit, list[str]]  # with the laws of each
    unchecked: list[Unchecked]
    versions: dict[str, str]
