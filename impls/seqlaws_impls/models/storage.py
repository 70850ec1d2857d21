"""Models as safetensors files, with the config and a format version in the metadata."""

from collections.abc import Mapping
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from seqlaws.dtypes import Values
from seqlaws.errors import UsageError
from seqlaws.files import decode_versioned, write_atomically
from seqlaws_impls.models.building import refuse_misfit
from seqlaws_impls.models.config import Config

T = TypeVar("T")

MODEL_FORMAT = 1


class _Header(msgspec.Struct):
    format: int
    config: Config


def save(path: str | PathLike[str], config: Config, weights: Mapping[str, Values]) -> None:
    refuse_misfit(config, weights)
    write_arrays(path, "seqlaws.model", _Header(MODEL_FORMAT, config), weights)


def load(path: str | PathLike[str]) -> tuple[Config, dict[str, Values]]:
    header, weights = read_arrays(path, "seqlaws.model", _Header, MODEL_FORMAT)
    refuse_misfit(header.config, weights)
    return header.config, weights


def write_arrays(
    path: str | PathLike[str], key: str, header: object, arrays: Mapping[str, Values]
) -> None:
    # safetensors takes an array's memory as it lies, whatever its strides.
    packed = {name: np.array(values, order="C") for name, values in arrays.items()}
    metadata = {key: msgspec.json.encode(header).decode()}
    write_atomically(Path(expanduser(path)), safetensors.numpy.save(packed, metadata))


def read_arrays(
    path: str | PathLike[str], key: str, kind: type[T], version: int
) -> tuple[T, dict[str, Values]]:
    import ml_dtypes  # noqa: F401 (NumPy knows bfloat16 only once this is loaded)

    if Path(path := expanduser(path)).is_dir():
        raise UsageError(f"cannot read {path}: it is a folder")
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(key)
            if text is None:
                raise UsageError(f"cannot read {path}: it has no {key} in its metadata")
            header = decode_versioned(text, kind, version, str(path))
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
