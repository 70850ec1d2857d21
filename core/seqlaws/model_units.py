"""The unit of `check` that runs the bundled systems on a target, and judges each as a whole."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from msgspec import structs

from seqlaws.calls import Killed, Watch
from seqlaws.expected import reason_for
from seqlaws.model_checks import model_judge, model_plugin
from seqlaws.names import MODEL, OPERATION_NAMES
from seqlaws.profiles import PROFILES
from seqlaws.requests import Settings
from seqlaws.results import Result
from seqlaws.targets import Target

MODEL_DTYPES = ("float32", "float64")  # in half precision the laws of models prove nothing


def why_no_models(target: Target) -> str:
    return str(model_plugin("specimens").why_unfit(target))


def model_law_names(target: Target) -> list[str]:
    return [law.__name__ for law in model_judge().backend_laws(target.library.has_autodiff)]


class _Entries:
    """Watches the calls into a target. A search calls the model, which calls the target again."""

    def __init__(self, watch: Watch) -> None:
        self.answered: set[str] = set()
        self._watch, self._is_inside = watch, False
        self._death: Killed | None = None

    def watching(self, op: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            if self._death:  # every further one would cost a new process, and perhaps a time-out
                raise self._death
            was_inside, self._is_inside = self._is_inside, True
            try:
                with nullcontext() if was_inside else self._watch():
                    result = function(*arguments, **options)
            except Killed as death:
                self._death = death
                raise
            finally:
                self._is_inside = was_inside
            self.answered.add(op)
            return result

        return call


def check_models(target: Target, dtype: str, settings: Settings, watch: Watch) -> list[Result]:
    entries = _Entries(watch)
    functions = {
        op: replace(f, call=entries.watching(op, f.call)) for op, f in target.functions.items()
    }
    models = model_plugin("specimens").specimens(
        replace(target, functions=functions), dtype, settings.seed
    )
    laws = [
        law
        for law in model_judge().backend_laws(target.library.has_autodiff)
        if settings.laws is None or law.__name__ in settings.laws
    ]
    batches = PROFILES[settings.profile].model_batches
    results: list[Result] = model_judge().judge_backend(
        models, laws, target.name, settings.seed, batches
    )
    unused = [op for op in target.functions if op not in entries.answered]
    is_partial = len(target.functions) < len(OPERATION_NAMES)  # the rest have each op checked too
    if unused and is_partial and not any(result.failure for result in results):
        note = f"no model used {', '.join(unused)} of {target.name}"
        results = [structs.replace(one, note=one.note or note) for one in results]
    if not entries.answered and not any(result.failure for result in results):
        results = [structs.replace(one, status="inconclusive") for one in results]
    return [_with_reason(result, settings) for result in results]


def _with_reason(result: Result, settings: Settings) -> Result:
    reason = reason_for(settings.expected, result.target, MODEL, result.law, result.dtype)
    status = "expected_failure" if reason and result.failure else result.status
    return structs.replace(result, status=status, reason=reason)
