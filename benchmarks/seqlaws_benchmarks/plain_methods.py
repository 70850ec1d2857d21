"""The two usual ways to test a kernel, as baselines for the laws. True accuses the entry.

Both compare forward results with the bundled NumPy backend in float64, under the default
tolerances of `torch.testing.assert_close`. Neither tries gradients or invalid input, and sampling
is compared at `top_k=1`, where it has one right answer.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

import hypothesis
import ml_dtypes
import numpy as np
from hypothesis import strategies
from hypothesis.extra.numpy import arrays

from seqlaws.conventions import departures, resolve
from seqlaws.protocol import Array
from seqlaws_benchmarks.plain_inputs import Call, Shape, Source, TableDecoder, draw_call
from seqlaws_impls import numpy as reference
from seqlaws_impls.gallery import Entry

RANDOM_TRIALS = 10
HYPOTHESIS_EXAMPLES = 100
HYPOTHESIS_LARGEST_AXIS = 6
RTOL_AND_ATOL = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}


def comparable(entry: Entry) -> bool:
    """False if the entry declares that its results differ from the reference's."""
    declared = departures(resolve(entry.backend.conventions))
    return declared.keys() <= {"nan_in_padding", "nan_in_input"}


def random_allclose(entry: Entry, seed: int) -> bool:
    """A few calls on normal values, at the moderate shapes of a typical unit test."""
    generator = np.random.default_rng(seed)
    source = Source(
        size=lambda typical: int(generator.integers((typical + 1) // 2, 2 * typical + 1)),
        floats=lambda shape, spread: generator.normal(0, spread, shape),
        integers=lambda shape, least, most: generator.integers(least, most + 1, shape),
        pick=lambda choices: choices[int(generator.integers(len(choices)))],
    )
    return not all(_agrees(entry, draw_call(entry.op, source)) for _ in range(RANDOM_TRIALS))


def plain_hypothesis(entry: Entry, seed: int) -> bool:
    """An ordinary Hypothesis test: small shapes, bounded elements and sampled options."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=HYPOTHESIS_EXAMPLES,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.data())
    def test(data: strategies.DataObject) -> None:
        # Not an assertion, which Hypothesis would replay and find flaky for a stateful entry.
        verdicts.append(_agrees(entry, draw_call(entry.op, _hypothesis_source(data))))

    verdicts: list[bool] = []
    test()
    return not all(verdicts)


def _hypothesis_source(data: strategies.DataObject) -> Source:
    def floats(shape: Shape, spread: float) -> Array:
        elements = strategies.floats(-3, 3, width=32)
        return spread * data.draw(arrays(np.float64, shape, elements=elements))

    def integers(shape: Shape, least: int, most: int) -> Array:
        return data.draw(arrays(np.int64, shape, elements=strategies.integers(least, most)))

    return Source(
        size=lambda typical: data.draw(strategies.integers(1, HYPOTHESIS_LARGEST_AXIS)),
        floats=floats,
        integers=integers,
        pick=lambda choices: choices[data.draw(strategies.integers(0, len(choices) - 1))],
    )


def _agrees(entry: Entry, call: Call) -> bool:
    return all(_agrees_in(dtype, entry, call) for dtype in entry.backend.dtypes)


def _agrees_in(dtype: str, entry: Entry, call: Call) -> bool:
    function = getattr(entry.backend, entry.op)
    offered = inspect.signature(function).parameters.keys() & call.options.keys()
    call = Call(call.arguments, {name: call.options[name] for name in offered})
    call = _mapped(call, lambda array: _cast(array, dtype))
    exact = _mapped(call, lambda array: _cast(array, "float64"))
    expected = getattr(reference, entry.op)(*exact.arguments, **exact.options)
    call = _mapped(call, _IN_LIBRARY[entry.backend.array_library])
    try:
        actual = function(*call.arguments, **call.options)
    except Exception:
        return False
    return _close(actual, expected, dtype)


_IN_LIBRARY: dict[str, Callable[[Array], Array]] = {
    "numpy": np.asarray,
    "torch": lambda array: import_module("torch").from_numpy(array),
    "jax": lambda array: import_module("jax.numpy").asarray(array),
}


def _cast(array: Array, dtype: str) -> Array:
    if array.dtype.kind in "bi":
        return array.copy()
    return array.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def _mapped(value: Any, change: Callable[[Array], Array]) -> Any:
    """The value with every array inside it changed."""
    if isinstance(value, np.ndarray):
        return change(value)
    if isinstance(value, TableDecoder):
        return replace(value, table=change(value.table))
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_mapped(item, change) for item in value)
    return value


def _close(actual: Any, expected: Any, dtype: str) -> bool:
    if isinstance(expected, list | tuple):
        return len(actual) == len(expected) and all(
            _close(one, other, dtype) for one, other in zip(actual, expected, strict=True)
        )
    if isinstance(expected, int):
        return bool(actual == expected)
    actual = np.asarray(actual)
    if isinstance(expected, np.ndarray) and (actual.shape, actual.dtype) != (expected.shape, dtype):
        return False
    return np.allclose(actual.astype(np.float64), expected, *RTOL_AND_ATOL[dtype])
