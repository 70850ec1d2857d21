"""Checking a whole model, or a converted copy of one."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from typing import Any

from seqlaws.errors import UsageError
from seqlaws.files import read_text
from seqlaws.installed import install_command, library_versions
from seqlaws.model_protocol import Scorer
from seqlaws.results import RESULTS_FORMAT, Report, Unchecked
from seqlaws.runs import chosen_seed

MOST_PROMPTS = 256
_MOST_PROMPT_BYTES = 10 * 2**20


def check_model(
    model: Any,
    *,
    against: Any = None,
    prompts: Sequence[str] | None = None,
    tokenizer: Any = None,
    dtype: str = "float32",
    seed: int | None = None,
    trust_remote_code: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Check a transformers checkpoint or model, a bundled system or its file, or any `Scorer`.

    With `against`, compare that copy with the model instead. A checkpoint is loaded in `dtype`.
    `prompts` replace the generated sources; a model object then needs its `tokenizer`.
    """
    prompts = [prompts] if isinstance(prompts, str) else prompts
    if prompts is not None and not 1 <= len(prompts) <= MOST_PROMPTS:
        raise UsageError(f"there are {len(prompts)} prompts; give from 1 to {MOST_PROMPTS}")
    systems = model_plugin("systems")
    if any(map(systems.is_own, (model, against))) and against is not None:
        raise UsageError("only transformers checkpoints can be compared with copies")
    for given in () if systems.is_own(model) else (model, against):
        if _is_path(given) and _looks_local(str(given)) and not Path(given).expanduser().is_dir():
            raise UsageError(f"cannot load {given}: no such folder")
    seed, name = chosen_seed(seed), _name_of(model)
    options = {"tokenizer": tokenizer, "trust_remote_code": trust_remote_code}
    if systems.is_own(model):
        model = systems.open_model(model, dtype)
    elif not isinstance(model, Scorer):
        model = model_plugin("transformers").open_model(model, dtype=dtype, **options)
    if against is None:
        results = model_judge().judge_model(model, name, prompts, seed, progress)
        notes = model.facts.unchecked
    else:
        is_converted = _is_path(against) and (Path(against).expanduser() / "model.bin").is_file()
        opener = model_plugin("ctranslate2" if is_converted else "transformers")
        copy, name = opener.open_copy(against, model, trust_remote_code), _name_of(against)
        results = model_judge().judge_copy(model, copy, name, prompts, seed, progress)
        notes = ("batches and beam search: the copy decodes one source at a time, greedily",)
    unchecked = [Unchecked(name, note) for note in notes]
    return Report(RESULTS_FORMAT, seed, "default", library_versions(), results, unchecked)


def read_prompts(path: Path) -> list[str]:
    """One to a line, without the spaces around it. Blank lines are left out."""
    if path.is_file() and path.stat().st_size > _MOST_PROMPT_BYTES:
        raise UsageError(f"{path} is larger than {_MOST_PROMPT_BYTES // 2**20} MiB")
    return [prompt for line in read_text(path).split("\n") if (prompt := line.strip())]


def model_judge() -> Any:
    """The module that holds the laws of whole models."""
    return _plugin("model_laws", "bundled")


def model_plugin(name: str) -> Any:
    """A module that opens models."""
    return _plugin("models", name)


@cache
def _plugin(group: str, name: str) -> Any:
    try:
        return entry_points(group=f"seqlaws.{group}")[name].load()
    except ModuleNotFoundError as error:
        command = install_command(name, error.name or name)
        raise UsageError(f"{error}. Install it with: {command}") from error


def _is_path(given: object) -> bool:
    return isinstance(given, str | PathLike)


def _looks_local(name: str) -> bool:
    """Whether this cannot be the name of a model on a hub."""
    return name.startswith((".", "/", "~")) or name.count("/") > 1 or Path(name).is_file()


def _name_of(model: object) -> str:
    return str(model) if _is_path(model) else f"<{type(model).__name__} object>"
