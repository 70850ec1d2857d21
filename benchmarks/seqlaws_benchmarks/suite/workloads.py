"""The table of workloads, for asv, pytest-benchmark and `seqlaws bench` alike.

asv runs this one file against every commit, so it imports nothing from the project.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Sizes:
    batch: int = 4
    length: int = 16
    width: int = 32  # channels; in attention, of one head
    heads: int = 2
    vocabulary: int = 1000
    beams: int = 4


@dataclass(frozen=True)
class Workload:
    op: str
    name: str  # "small", "large", or the axis that grows along a curve
    sizes: Sizes
    backward: bool = False
    point: int | None = None  # on that axis


SMALL = Sizes()
_ROWS = Sizes(batch=4, length=16, vocabulary=32_000)
_LAYER = Sizes(batch=32, length=50, width=256, vocabulary=32_000)
_SEARCH = Sizes(batch=16, length=16, vocabulary=32_000)

# For each operation: its large sizes, and the axes along which its cost is traced.
_TABLE: dict[str, tuple[Sizes, tuple[str, ...]]] = {
    "softmax": (_ROWS, ("vocabulary",)),
    "log_softmax": (_ROWS, ("vocabulary",)),
    "sequence_log_prob": (_ROWS, ("vocabulary",)),
    "cross_entropy": (_ROWS, ("vocabulary",)),
    "embed": (replace(_LAYER, vocabulary=8000), ("length",)),
    "linear": (_LAYER, ("length",)),
    "layer_norm": (_LAYER, ("length",)),
    "pool": (_LAYER, ("length",)),
    "rnn": (_LAYER, ("length",)),
    "gru": (_LAYER, ("length",)),
    "lstm": (_LAYER, ("length",)),
    "attention": (Sizes(batch=8, heads=8, length=256, width=64), ("length",)),
    "additive_attention": (_LAYER, ("length",)),
    "multi_head_attention": (Sizes(batch=8, heads=8, length=128, width=32), ("length",)),
    "sampling_probs": (replace(_ROWS, length=4), ("vocabulary",)),
    "unroll": (_ROWS, ("length",)),
    "greedy_search": (_SEARCH, ("length", "vocabulary")),
    "sample_search": (replace(_SEARCH, batch=4), ("vocabulary",)),
    "beam_search": (_SEARCH, ("length", "vocabulary", "beams")),
}
_POINTS = {
    "length": (8, 32, 128, 512),
    "vocabulary": (250, 1000, 4000, 16_000),
    "beams": (1, 4, 16, 64),
}

OPERATIONS = tuple(_TABLE)
DIFFERENTIABLE = OPERATIONS[: OPERATIONS.index("sampling_probs")]
CHECKED = ("softmax", "attention", "beam_search")  # where the harness's own checking is timed


def fixed(op: str, name: str, backward: bool = False) -> Workload:
    return Workload(op, name, SMALL if name == "small" else _TABLE[op][0], backward)


def all_fixed(op: str) -> list[Workload]:
    directions = (False, True) if op in DIFFERENTIABLE else (False,)
    return [fixed(op, name, backward) for backward in directions for name in ("small", "large")]


def curves(op: str) -> list[Workload]:
    return [
        Workload(op, axis, replace(SMALL, **{axis: point}), point=point)
        for axis in _TABLE[op][1]
        for point in _POINTS[axis]
    ]


def why_not(workload: Workload, library: str) -> str:
    """Why a workload is not for this array library; empty if it is."""
    if workload.backward and library not in ("torch", "jax"):
        return "no autodiff"
    is_heavy = workload.name == "large" or workload.point in (_POINTS.get(workload.name) or ())[3:]
    return "too large for nested lists" if library == "python" and is_heavy else ""
