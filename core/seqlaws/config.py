"""The `[tool.seqlaws]` table of a pyproject.toml."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from seqlaws.errors import UsageError, unknown_name
from seqlaws.expected import ExpectedFailure, Names, listed, refuse_unknown_in
from seqlaws.files import read_text
from seqlaws.names import rebased, split_target
from seqlaws.profiles import PROFILES
from seqlaws.requests import STORE, Settings


class Config(msgspec.Struct, frozen=True):
    targets: Names = ()
    profile: str = "default"
    laws: Names = ()  # files or modules that hold the user's own laws
    expected_failures: tuple[ExpectedFailure, ...] = ()


@dataclass(frozen=True)
class Project:
    """A table, and the folder that holds it and the saved counterexamples."""

    config: Config = field(default_factory=Config)
    root: Path = Path()

    def settings(self, profile: str | None, seed: int) -> Settings:
        return Settings(
            profile or self.config.profile,
            seed,
            self.root / STORE,
            expected=self.config.expected_failures,
            law_files=tuple(self.config.laws),
            root=self.root,
        )


def find_project(start: Path) -> Project:
    """From the nearest pyproject.toml, in this folder or above."""
    paths = (folder / "pyproject.toml" for folder in (start, *start.parents))
    nearest = next((path for path in paths if path.is_file()), None)
    return read_project(nearest) if nearest else Project()


def read_project(path: Path) -> Project:
    """Paths in the file start from its folder. In the result they start from the working one."""
    text = read_text(path)
    try:
        table = _table(tomllib.loads(text))
        _refuse_unknown_keys(table, Config, "key")
        entries = table.get("expected_failures") if isinstance(table, dict) else None
        if isinstance(entries, dict):
            raise UsageError("write [[tool.seqlaws.expected_failures]], with double brackets")
        for entry in entries if isinstance(entries, list) else ():
            _refuse_unknown_keys(entry, ExpectedFailure, "key of an expected failure")
        config = _rebased(msgspec.convert(table, Config), path.parent)
        _refuse_unknown_names(config)
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"in {path}: {error}") from error
    return Project(config, Path(os.path.relpath(path.parent))) if table else Project()


def _table(document: dict[str, Any]) -> Any:
    """A misspelt heading would drop every setting in silence."""
    tools = document.get("tool", {})
    headings = [*document, *(f"{key}.{name}" for key in document for name in _keys(document[key]))]
    for heading in headings:
        is_near = get_close_matches(heading.lower(), ["tool.seqlaws", "seqlaws"], cutoff=0.87)
        if is_near and heading != "tool.seqlaws":
            raise UsageError(f"unknown table [{heading}]. Did you mean [tool.seqlaws]?")
    return tools.get("seqlaws", {}) if isinstance(tools, dict) else {}


def _keys(table: object) -> Iterable[str]:
    return table if isinstance(table, dict) else ()


def _refuse_unknown_keys(table: object, kind: type[msgspec.Struct], what: str) -> None:
    for key in _keys(table):
        if key not in kind.__struct_fields__:
            raise unknown_name(what, key, kind.__struct_fields__)


def _rebased(config: Config, folder: Path) -> Config:
    def every(names: Names) -> tuple[str, ...]:
        return tuple(rebased(name, folder, Path()) for name in listed(names))

    entries = tuple(replace(one, target=every(one.target)) for one in config.expected_failures)
    return Config(every(config.targets), config.profile, every(config.laws), entries)


def _refuse_unknown_names(config: Config) -> None:
    if config.profile not in PROFILES:
        raise unknown_name("profile", config.profile, PROFILES)
    for entry in config.expected_failures:
        for source, _ in map(split_target, listed(entry.target)):
            if source.endswith(".py") and not Path(source).expanduser().is_file():
                raise UsageError(f"an expected failure names {source}, and there is no such file")
    refuse_unknown_in(config.expected_failures, listed(config.laws))
