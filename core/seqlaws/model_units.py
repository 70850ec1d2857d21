"""The unit of `check` that runs the bundled systems on a target, and judges each as a whole."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import structs

from seqlaws.calls import Killed, Watch
from seqlaws.expected import reason_for
from seqlaws.model_checks import model_judge, model_plugin
from seqlaws.names import MODEL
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
        self.any_returned = False
        self._watch, self._is_inside = watch, False
        self._death: Killed | None = None

    def watching(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            if self._death:  # every further one would cost a new process, and perhaps a time-out
                raise self._death
            if self._is_inside:
                return function(*arguments, **options)
            self._is_inside = True
            try:
                with self._watch():
                    result = function(*arguments, **options)
            except Killed as death:
                self._death = death
                raise
            finally:
                self._is_inside = False
            self.any_returned = True
            return result

        return call


def check_models(target: Target, dtype: str, settings: Settings, watch: Watch) -> list[Result]:
    entries = _Entries(watch)
    functions = {
        op: replace(f, call=entries.watching(f.call)) for op, f in target.functions.items()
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
    if not entries.any_returned and not any(result.failure for result in results):
        note = "no model used any of its functions"
        results = [structs.replace(one, status="inconclusive", note=note) for one in results]
    return [_with_reason(result, settings) for result in results]


def _with_reason(result: Result, settings: Settings) -> Result:
    reason = reason_for(settings.expected, result.target, MODEL, result.law, result.dtype)
    status = "expected_failure" if reason and result.failure else result.status
    return structs.replace(result, status=status, reason=reason)
