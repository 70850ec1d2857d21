"""Importing this module registers every bundled operation and law."""

from importlib import import_module

_FAMILIES = ("softmax", "losses", "layers", "recurrent", "attention", "sampling", "search")
_LAWS = (
    *(f"{family}.laws" for family in _FAMILIES),
    "search.randomness",
    "general.conformance",
    "general.batches",
    "general.refusals",
    "general.across_calls",
    "general.gradients",
    "general.promises",
)

for _module in (*(f"{family}.cases" for family in _FAMILIES), *_LAWS):
    import_module(f"{__package__}.{_module}")
