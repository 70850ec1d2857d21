"""The array libraries that a backend can ask for. None is imported until one asks."""

from importlib import import_module
from importlib.util import find_spec

from seqlaws.errors import UsageError, unknown_name
from seqlaws.libraries.base import Library

LIBRARY_MODULES = {"numpy": "ndarrays", "torch": "tensors", "jax": "jax_arrays", "python": "lists"}


def open_library(name: str, device: object) -> Library:
    if not isinstance(name, str) or name not in LIBRARY_MODULES:
        raise unknown_name("array_library", name, LIBRARY_MODULES)
    if name != "python" and find_spec(name) is None:
        raise UsageError(f"array_library is {name!r}, which is not installed: pip install {name}")
    library: Library = import_module(f"{__name__}.{LIBRARY_MODULES[name]}").Arrays(device)
    return library
