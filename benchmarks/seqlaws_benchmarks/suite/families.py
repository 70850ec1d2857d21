"""One benchmark for each family: the time to call each of its operations once, on one thread."""

from abc import ABC, abstractmethod
from importlib import import_module
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

from .workloads import FAMILIES, prepare


class _Family(ABC):
    """Abstract, so that asv does not take it for a benchmark."""

    params = (("python", "numpy", "torch"),)
    param_names = ("backend",)

    @property
    @abstractmethod
    def ops(self) -> tuple[str, ...]: ...

    def setup(self, backend: str) -> None:
        if backend == "torch" and find_spec("torch") is None:
            raise NotImplementedError("torch is not installed")  # asv's way to skip.
        module = import_module(f"seqlaws_impls.{backend}")
        threadpool_limits(1)  # After the import, which loads the pools.
        self.calls = [prepare(module, op) for op in self.ops]

    def time_calls(self, backend: str) -> None:
        for call in self.calls:
            call()


class Softmax(_Family):
    ops = FAMILIES["softmax"]


class Losses(_Family):
    ops = FAMILIES["losses"]


class Layers(_Family):
    ops = FAMILIES["layers"]


class Recurrent(_Family):
    ops = FAMILIES["recurrent"]


class Attention(_Family):
    ops = FAMILIES["attention"]


class Sampling(_Family):
    ops = FAMILIES["sampling"]


class Search(_Family):
    ops = FAMILIES["search"]
