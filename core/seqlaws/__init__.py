"""Property-based verification of sequence-model code.

Names are imported on first use, so that a backend can import `seqlaws.protocol`, and the command
can print its help, without loading NumPy or Hypothesis.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqlaws.api import check, replay
    from seqlaws.calls import Call
    from seqlaws.cases import Case
    from seqlaws.errors import UsageError
    from seqlaws.expectations import expect, expect_same, require
    from seqlaws.expected import ExpectedFailure
    from seqlaws.model_checks import check_model
    from seqlaws.own_laws import law
    from seqlaws.results import Report, Result
    from seqlaws.targets import load

__all__ = [
    "Call",
    "Case",
    "ExpectedFailure",
    "Report",
    "Result",
    "UsageError",
    "check",
    "check_model",
    "expect",
    "expect_same",
    "law",
    "load",
    "replay",
    "require",
]

_HOMES = {
    "check": "api",
    "replay": "api",
    "check_model": "model_checks",
    "load": "targets",
    "Report": "results",
    "Result": "results",
    "UsageError": "errors",
    "ExpectedFailure": "expected",
    "law": "own_laws",
    "Call": "calls",
    "Case": "cases",
    "expect": "expectations",
    "expect_same": "expectations",
    "require": "expectations",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seqlaws' has no attribute {name!r}")
    return getattr(import_module(f"seqlaws.{_HOMES[name]}"), name)
