"""The onnx package's own evaluator, written in NumPy, as a backend."""

from onnx.reference import ReferenceEvaluator

from seqlaws_impls.adapters.onnx_nodes import Nodes

backend = Nodes(ReferenceEvaluator, {"length_zero": "unspecified"})
