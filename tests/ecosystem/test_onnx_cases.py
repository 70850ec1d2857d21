"""Independent evidence: the node tests of the onnx package, on the spec and the three backends.

A case that the protocol cannot express is skipped with the reason, so `pytest -rs` counts them.
"""

from importlib import import_module

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases

import seqlaws
from seqlaws.calls import Call
from seqlaws.cases import Case
from seqlaws.conventions import resolve
from seqlaws.dtypes import FORMATS
from seqlaws.laws import operation
from seqlaws.targets import describe


def softmax(op):
    return lambda inputs, attributes, outputs: [
        (op, {"x": inputs[0], "axis": attributes.get("axis", -1)}, {"result": outputs[0]})
    ]


def loss(inputs, attributes, outputs):
    """One row that holds every position, the ignored ones last, as padding."""
    scores, labels, *weights = inputs
    if weights:
        pytest.skip("class weights")
    ignored = labels.ravel() == attributes.get("ignore_index")
    order, reduction = np.argsort(ignored, kind="stable"), attributes.get("reduction", "mean")
    args = {
        "logits": np.moveaxis(scores, 1, -1).reshape(1, -1, scores.shape[1])[:, order],
        "targets": np.where(ignored, 0, labels.ravel())[None, order],
        "lengths": np.array([(~ignored).sum()]),
        "reduction": reduction.replace("mean", "token_mean"),
    }
    expected = outputs[0].ravel()[None, order] if reduction == "none" else outputs[0]
    extra = [("log_softmax", {"x": scores, "axis": 1}, {"result": one}) for one in outputs[1:]]
    return [("cross_entropy", args, {"result": expected}), *extra]


def recurrent(op, gates):
    """`gates` gives the place in ONNX's order of each of the protocol's."""

    def translate(inputs, attributes, outputs):
        x, w_ih, w_hh, biases, lengths, h0, c0, peepholes = (*inputs, *[None] * 8)[:8]
        if peepholes is not None:
            pytest.skip("peepholes")
        if not attributes.get("layout"):  # to batch-major, with the direction third from last
            x, h0, c0 = (None if one is None else one.swapaxes(0, 1) for one in (x, h0, c0))
            axes = [(2, 0, 1, 3), (1, 0, 2), (1, 0, 2)]
            outputs = [
                y if y is None else y.transpose(a) for y, a in zip(outputs, axes, strict=False)
            ]
        biases = np.zeros((len(w_ih), 2 * w_ih.shape[1]), x.dtype) if biases is None else biases
        for way in range(len(w_ih)):
            parts = (w_ih[way], w_hh[way], *np.split(biases[way], 2))
            parts = (np.concatenate([np.split(one, len(gates))[g] for g in gates]) for one in parts)
            args = dict(zip(("w_ih", "w_hh", "b_ih", "b_hh"), parts, strict=True))
            args |= {name: one[:, way] for name, one in (("h0", h0), ("c0", c0)) if one is not None}
            args["lengths"] = np.full(len(x), x.shape[1]) if lengths is None else lengths
            args |= {"x": x, "reverse": way == 1 or attributes.get("direction") == "reverse"}
            named = zip(("outputs", "h", "c"), outputs, strict=False)
            yield op, args, {name: y[..., way, :] for name, y in named if y is not None}

    return translate


def attention(inputs, attributes, outputs):
    q, k, v, mask, past_k, past_v, real_keys = (*inputs, *[None] * 7)[:7]
    expected = outputs[0]
    if attributes.get("softcap"):
        pytest.skip("a soft cap on the scores")
    if mask is not None and mask.dtype != bool:
        if not np.isin(mask.astype(float), (0, -np.inf)).all():
            pytest.skip("a bias added to the scores")
        mask = mask == 0
    if q.ndim == 3:
        heads = [attributes[f"{name}_num_heads"] for name in ("q", "kv", "kv", "q")]
        q, k, v, expected = (
            one.reshape(*one.shape[:2], count, -1).swapaxes(1, 2)
            for one, count in zip((q, k, v, expected), heads, strict=True)
        )
    offset = 0  # of the first query among the keys
    if past_k is not None:
        offset, k, v = (
            past_k.shape[2],
            np.concatenate([past_k, k], 2),
            np.concatenate([past_v, v], 2),
        )
    keys = np.arange(k.shape[2])
    visible = np.ones((q.shape[2], len(keys)), bool)
    if mask is not None:
        visible = visible & np.pad(
            mask, [(0, 0)] * (mask.ndim - 1) + [(0, len(keys) - mask.shape[-1])]
        )
    if real_keys is not None:
        real_keys = real_keys.reshape(-1, 1, 1, 1)
        offset, visible = real_keys - q.shape[2], visible & (keys < real_keys)
    ahead, causal = keys - np.arange(q.shape[2])[:, None] - offset, attributes.get("is_causal")
    if causal and np.any(offset):  # the protocol's own causal mask has no offset
        causal, visible = False, visible & (ahead <= 0)
    for side, distance in (("left", -ahead), ("right", ahead)):
        if (window := attributes.get(f"{side}_window_size", -1)) >= 0:
            visible = visible & (distance <= window)
    options = {"mask": visible, "causal": bool(causal), "scale": attributes.get("scale")}
    return [("attention", {"q": q, "k": k, "v": v, **options}, {"result": expected})]


TRANSLATIONS = {
    "Softmax": softmax("softmax"),
    "LogSoftmax": softmax("log_softmax"),
    "SoftmaxCrossEntropyLoss": loss,
    "RNN": recurrent("rnn", [0]),
    "GRU": recurrent("gru", [1, 0, 2]),
    "LSTM": recurrent("lstm", [0, 2, 3, 1]),
    "Attention": attention,
}
for module in (
    "softmax",
    "logsoftmax",
    "softmax_cross_entropy_loss",
    "rnn",
    "gru",
    "lstm",
    "attention",
):
    import_module(f"{node_cases.__name__}.{module}")  # which generates its cases
CASES = {case.name: case for case in node_cases._NodeTestCases if "_expanded" not in case.name}


@np.errstate(invalid="ignore")
def exact_values(case):
    """The spec takes each recurrent step from given outputs, so it is fed its own."""
    got = None
    for _ in range(case["x"].shape[1] if "w_hh" in case.args else 1):
        got = {name: one.value for name, one in operation(case.op).reference(case, got).items()}
    return got


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("subject", ["spec", "python", "numpy", "torch"])
def test_onnx_agrees(subject, name):
    test = CASES[name]
    (node,), (given, results) = test.model.graph.node, test.data_sets[0]
    attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
    attributes = {
        k: one.decode() if isinstance(one, bytes) else one for k, one in attributes.items()
    }
    dtype, given, results = given[0].dtype.name, iter(given), iter(results)
    inputs = [next(given) if slot else None for slot in node.input]
    outputs = [next(results) if slot else None for slot in node.output]
    if not inputs[0].size:
        pytest.skip("an empty batch")
    declared = {}
    if node.op_type == "GRU" and not attributes.get("linear_before_reset"):
        declared = {"gru_reset": "before_product"}
        if subject != "spec":
            pytest.skip("a GRU's reset before its product, a convention that no backend declares")

    for op, args, expected in TRANSLATIONS[node.op_type](inputs, attributes, outputs):
        is_real = lambda one: isinstance(one, np.ndarray) and one.dtype.name == dtype  # noqa: E731
        args = {key: one.astype(float) if is_real(one) else one for key, one in args.items()}
        case = Case(op, "float64" if subject == "python" else dtype, args, resolve(declared))
        if subject == "spec":
            got = exact_values(case)
        else:
            got = Call(describe(seqlaws.load(subject), subject), operation(op))(case).got
        # ONNX's own tolerance, which is finer than half precision can show.
        rtol = max(test.rtol, 4 * FORMATS[dtype].roundoff)
        # A few cases want a log-probability of -1e-17 to three digits. The protocol takes 0.
        atol = test.atol or FORMATS[dtype].roundoff
        for result, values in expected.items():
            np.testing.assert_allclose(got[result], values.astype(float), rtol, atol)
