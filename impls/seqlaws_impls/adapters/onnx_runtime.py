"""ONNX Runtime's CPU kernels as a backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnxruntime
from onnx import ModelProto

from seqlaws_impls.adapters.onnx_nodes import Nodes


@contextmanager
def _skipping_missing_kernels() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if "NOT_IMPLEMENTED" in str(error) or "does not support double" in str(error):
            raise NotImplementedError("ONNX Runtime has no kernel for this dtype") from error
        raise


class _Session:
    @_skipping_missing_kernels()
    def __init__(self, model: ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_cpu_mem_arena = False  # hundreds of sessions would each keep their own
        saved = model.SerializeToString()
        self._session = onnxruntime.InferenceSession(saved, options, ["CPUExecutionProvider"])

    @_skipping_missing_kernels()
    def run(self, names: None, feeds: dict[str, Any]) -> Any:
        return self._session.run(names, feeds)


backend = Nodes(_Session, {"length_zero": "zeros", "nan_in_input": "propagates"})
