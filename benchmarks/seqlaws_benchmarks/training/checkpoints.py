"""A run in progress as one safetensors file: its weights, its optimiser's moments and its step."""

from collections.abc import Mapping
from pathlib import Path
from zlib import crc32

import msgspec
import torch
from torch import Tensor
from torch.optim import Optimizer

from seqlaws.errors import UsageError
from seqlaws_impls.models.storage import read_arrays, write_arrays

CHECKPOINT_FORMAT = 1
_KEY = "seqlaws.checkpoint"


class _Header(msgspec.Struct):
    format: int
    run: int
    step: int


def fingerprint(
    config: object, schedule: object, examples: object, start: Mapping[str, Tensor]
) -> int:
    text = msgspec.json.encode([config, schedule, examples])
    weights = (start[name].numpy(force=True).tobytes() for name in sorted(start))
    return crc32(b"".join([text, *weights]))


def save(
    path: Path, run: int, step: int, leaves: Mapping[str, Tensor], optimiser: Optimizer
) -> None:
    arrays = {
        f"{name}/{part}": tensor.numpy(force=True)
        for name, leaf in leaves.items()
        for part, tensor in {"value": leaf, **optimiser.state[leaf]}.items()
    }
    write_arrays(path, _KEY, _Header(CHECKPOINT_FORMAT, run, step), arrays)


def resume(path: Path, run: int, leaves: Mapping[str, Tensor], optimiser: Optimizer) -> int:
    """Restore the weights and the optimiser, and give the number of steps that are done."""
    header, arrays = read_arrays(path, _KEY, _Header, CHECKPOINT_FORMAT)
    if header.run != run:
        raise UsageError(
            f"{path} is of a run with another config, schedule, data or start. "
            "Remove it, or name another file"
        )
    for key, values in arrays.items():
        name, _, part = key.rpartition("/")
        if part == "value":
            leaves[name].detach().copy_(torch.tensor(values))
        else:
            optimiser.state[leaves[name]][part] = torch.tensor(values)
    return header.step
