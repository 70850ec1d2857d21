"""ONNX operators as a backend, one node to a model, for any engine that runs models."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from onnx import ModelProto, helper

from seqlaws.protocol import Array, RecurrentWeights

# Takes a model, and gives an object with the `run` method that both engines have.
Engine: TypeAlias = Callable[[ModelProto], Any]

OPSET = 23
_IGNORED = -100


class Nodes:
    dtypes = ("float16", "float32", "float64")

    def __init__(self, engine: Engine, conventions: dict[str, Any]) -> None:
        self.conventions = {"lstm_gate_order": "iofg", "gru_gate_order": "zrn", **conventions}
        self._session = lru_cache(256)(lambda *signature: engine(_model(*signature)))

    def run(self, node: str, *inputs: Array | None, results: int = 1, **attributes: Any) -> Any:
        """Run one node. An input of None is left out."""
        kinds = tuple(None if one is None else one.dtype for one in inputs)
        given = tuple((name, value) for name, value in attributes.items() if value is not None)
        feeds = {f"x{place}": one for place, one in enumerate(inputs) if one is not None}
        outputs = self._session(node, kinds, results, given).run(None, feeds)
        return outputs if results > 1 else outputs[0]

    def softmax(self, x: Array, *, axis: int = -1) -> Array:
        return self.run("Softmax", x, axis=axis)

    def log_softmax(self, x: Array, *, axis: int = -1) -> Array:
        return self.run("LogSoftmax", x, axis=axis)

    def cross_entropy(
        self, logits: Array, targets: Array, lengths: Array, *, reduction: str = "token_mean"
    ) -> Array:
        if reduction == "sequence_mean":
            raise NotImplementedError("ONNX has no mean over sequences")
        if not 0 <= lengths.min() <= lengths.max() <= targets.shape[1]:
            raise ValueError("no labels stand for these lengths")  # ONNX sees only the labels
        labels = np.where(np.arange(targets.shape[1]) < lengths[:, None], targets, _IGNORED)
        options: dict[str, Any] = {
            "reduction": reduction.removeprefix("token_"),
            "ignore_index": _IGNORED,
        }
        return self.run("SoftmaxCrossEntropyLoss", logits.swapaxes(1, 2), labels, **options)

    def embed(self, table: Array, tokens: Array) -> Array:
        return self.run("Gather", table, tokens)

    def linear(self, x: Array, weight: Array, bias: Array) -> Array:
        rows = self.run("Gemm", x.reshape(-1, x.shape[-1]), weight, bias, transB=1)
        return rows.reshape(*x.shape[:-1], -1)

    def layer_norm(self, x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
        if x.dtype == np.float64:
            raise NotImplementedError("ONNX holds epsilon, and by default the sums, in float32")
        return self.run("LayerNormalization", x, gain, bias, epsilon=float(eps))

    def rnn(self, x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> Any:
        return self._recur("RNN", x, lengths, weights, ["h0"], options)

    def gru(self, x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> Any:
        return self._recur("GRU", x, lengths, weights, ["h0"], options, linear_before_reset=1)

    def lstm(self, x: Array, lengths: Array, weights: RecurrentWeights, **options: Any) -> Any:
        return self._recur("LSTM", x, lengths, weights, ["h0", "c0"], options)

    def attention(
        self,
        q: Array,
        k: Array,
        v: Array,
        *,
        mask: Array | None = None,
        causal: bool = False,
        scale: float | None = None,
    ) -> Array:
        if scale is not None and q.dtype == np.float64 and float(np.float32(scale)) != scale:
            raise NotImplementedError("ONNX holds the scale in float32")
        if mask is not None:  # ONNX pads a mask's last axis where the protocol broadcasts it
            mask = np.broadcast_to(mask, (*mask.shape[:-2], q.shape[2], k.shape[2]))
        return self.run("Attention", q, k, v, mask, is_causal=int(causal), scale=scale)

    def _recur(
        self,
        node: str,
        x: Array,
        lengths: Array,
        weights: RecurrentWeights,
        states: list[str],
        options: dict[str, Any],
        **attributes: Any,
    ) -> tuple[Array, ...]:
        """ONNX is time-major, and gives weights and states a leading axis for the direction."""
        biases = np.concatenate([weights.b_ih, weights.b_hh])
        initial = [None if options.get(name) is None else options[name][None] for name in states]
        outputs, *finals = self.run(
            node,
            *(x.swapaxes(0, 1), weights.w_ih[None], weights.w_hh[None], biases[None]),
            *(lengths.astype(np.int32), *initial),
            results=1 + len(states),
            hidden_size=weights.w_hh.shape[1],
            direction="reverse" if options.get("reverse") else "forward",
            **attributes,
        )
        return outputs[:, 0].swapaxes(0, 1), *(final[0] for final in finals)


def _model(node: str, kinds: tuple[Any, ...], results: int, attributes: Any) -> ModelProto:
    """No shape is fixed, so that one model serves every size."""

    def tensor(name: str, kind: Any) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(kind), None)

    names = ["" if kind is None else f"x{place}" for place, kind in enumerate(kinds)]
    inputs = [tensor(name, kind) for name, kind in zip(names, kinds, strict=True) if name]
    outputs = [tensor(f"y{place}", kinds[0]) for place in range(results)]
    only = helper.make_node(node, names, [one.name for one in outputs], **dict(attributes))
    graph = helper.make_graph([only], node, inputs, outputs)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
