"""Counterexamples on disk: versioned JSON, one file for each target, operation, dtype and law."""

import re
from collections.abc import Mapping
from math import isfinite
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from seqlaws.cases import Case
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FORMATS, Values
from seqlaws.errors import UsageError, unknown_name
from seqlaws.files import decode_versioned, read_text
from seqlaws.libraries import LIBRARY_MODULES
from seqlaws.libraries.base import Library
from seqlaws.names import OPERATION_NAMES
from seqlaws.results import COUNTEREXAMPLE_FORMAT, Counterexample, StoredArray, StoredCase

_KINDS: Mapping[str, Any] = {"f": "float", "i": "int", "b": "bool"}


def store_array(values: Values, layout: str = "contiguous") -> StoredArray:
    flat = [value if isfinite(value) else str(value) for value in values.ravel().tolist()]
    return StoredArray(_KINDS[values.dtype.kind], list(values.shape), flat, layout)  # type: ignore[arg-type]


def store_case(case: Case, usual_dtype: str) -> StoredCase:
    args = {
        name: store_array(value, case.layouts.get(name, "contiguous"))
        if isinstance(value, np.ndarray)
        else value
        for name, value in case.args.items()
    }
    dtype = None if case.dtype == usual_dtype else case.dtype
    return StoredCase(args, case.seed, dict(case.aliases), case.autodiff, dtype)  # type: ignore[arg-type]


def restore_array(stored: StoredArray) -> Values:
    dtype = {"float": np.float64, "int": np.int64, "bool": np.bool_}[stored.kind]
    return np.array(stored.values, dtype).reshape(stored.shape)


def restore_case(saved: Counterexample, conventions: Conventions, library: Library) -> Case:
    """The saved input, to be judged by the conventions that the target declares now."""
    args: dict[str, Any] = dict(saved.case.args)
    arrays = {name: value for name, value in args.items() if isinstance(value, StoredArray)}
    args |= {name: restore_array(stored) for name, stored in arrays.items()}
    layouts = {name: a.layout for name, a in arrays.items() if a.layout in library.layouts}
    autodiff = saved.case.autodiff if library.has_autodiff else "idle"
    seed, aliases = saved.case.seed, saved.case.aliases
    return Case(saved.op, saved.dtype, args, conventions, seed, layouts, aliases, autodiff)


def _folder(store: Path, target: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "_", Path(target).name).strip("_")[:40]
    return store / f"{readable}-{crc32(target.encode(errors='replace')):08x}"


def path_for(store: Path, target: str, op: str, dtype: str, law: str) -> Path:
    return _folder(store, target) / f"{op}-{dtype}-{law}.json"


def saved_for(store: Path, target: str, op: str, dtype: str) -> list[Path]:
    return sorted(_folder(store, target).glob(f"{op}-{dtype}-*.json"))


def read_counterexample(path: Path) -> Counterexample:
    saved = decode_versioned(
        read_text(path), Counterexample, COUNTEREXAMPLE_FORMAT, f"the counterexample {path}"
    )
    try:
        for kind, name, known in (
            ("operation", saved.op, OPERATION_NAMES),
            ("dtype", saved.dtype, FORMATS),
            ("array_library", saved.array_library, LIBRARY_MODULES),
        ):
            if name not in known:
                raise unknown_name(kind, name, known)
        for value in saved.case.args.values():
            if isinstance(value, StoredArray):
                restore_array(value)  # refuses values that do not fill their shape
    except ValueError as error:
        raise UsageError(f"cannot read the counterexample {path}: {error}") from error
    return saved
