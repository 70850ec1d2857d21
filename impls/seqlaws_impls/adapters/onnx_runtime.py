"""ONNX Runtime's CPU kernels as a backend."""

from typing import Any

import onnxruntime
from onnx import ModelProto
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from seqlaws_impls.adapters.onnx_nodes import Nodes


class _Session:
    def __init__(self, model: ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_cpu_mem_arena = False  # hundreds of sessions would each keep their own
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except errors.NotImplemented as error:
            raise NotImplementedError("ONNX Runtime has no kernel for this dtype") from error

    def run(self, names: None, feeds: dict[str, Any]) -> Any:
        try:
            return self._session.run(names, feeds)
        except errors.NotImplemented as error:
            raise NotImplementedError("ONNX Runtime has no kernel for this dtype") from error


backend = Nodes(_Session, {"length_zero": "zeros", "nan_in_input": "propagates"})
