"""A counterexample as a Python script that needs only the target and its array library."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from seqlaws.counterexamples import restore_array
from seqlaws.decoders import MODULUS, MULTIPLIER, SCRIPT
from seqlaws.layouts import pack_all
from seqlaws.names import named_backends, split_target
from seqlaws.operations import signature_of
from seqlaws.protocol import MultiHeadWeights, RecurrentWeights
from seqlaws.results import Counterexample, StoredArray, StoredCase
from seqlaws_reports.templating import new_environment


def standalone_script(saved: Counterexample) -> str:
    """The script ends with an error for as long as the fault is there."""
    environment = new_environment()
    # Whatever comes from the saved file goes in through repr, so it can only ever be data.
    environment.filters["py"] = repr
    environment.filters["upstream"] = partial(_upstream, saved.array_library)
    source, attribute = split_target(saved.target)
    if named := named_backends().get(source):
        source, _, backend = named.partition(":")
        attribute = ".".join(filter(None, (backend, attribute)))
    signature, calls = signature_of(saved.op), saved.reproduction.calls
    weights = MultiHeadWeights if saved.op == "multi_head_attention" else RecurrentWeights
    return environment.get_template("script.py.jinja").render(
        saved=saved,
        library=saved.array_library,
        source=source,
        attribute=attribute,
        signature=signature,
        weight_names=weights._fields if "weights" in signature.positional else (),
        calls=[_arguments(saved, call) for call in calls],
        last=calls[-1] if calls else saved.case,
        check=saved.reproduction.check,
        mismatch=saved.reproduction.mismatch,
        details=saved.reproduction.details,
        multiplier=MULTIPLIER,
        modulus=MODULUS,
    )


def _arguments(saved: Counterexample, call: StoredCase) -> list[tuple[str, str]]:
    """The source text of each argument. A decoder's script stays in plain lists."""
    listed = SCRIPT if signature_of(saved.op).is_scripted else ()
    arrays = {name: value for name, value in call.args.items() if isinstance(value, StoredArray)}
    texts = _arrays(
        saved.array_library, {n: a for n, a in arrays.items() if n not in listed}, call.dtype
    )
    texts |= _arrays("python", {n: a for n, a in arrays.items() if n in listed})
    return [(name, texts.get(name) or repr(value)) for name, value in call.args.items()]


def _upstream(library: str, stored: Any, layout: str) -> str:
    if stored is None:
        return "None"
    return _arrays(library, {"": msgspec.convert({**stored, "layout": layout}, StoredArray)})[""]


def _arrays(
    library: str, stored: Mapping[str, StoredArray], dtype: str | None = None
) -> dict[str, str]:
    arrays = {name: restore_array(one) for name, one in stored.items()}
    if library == "python":
        return {name: repr(values.tolist()) for name, values in arrays.items()}
    layouts = {} if library == "jax" else {name: one.layout for name, one in stored.items()}
    packed, texts = pack_all(arrays, layouts), {}
    buffers: list[int] = []
    for name, values in arrays.items():
        kind = dtype if dtype and stored[name].kind == "float" else stored[name].kind
        if name not in packed:
            reshape = "" if values.size else f".reshape({values.shape})"
            texts[name] = f"array({values.tolist()}, {kind!r}){reshape}"
            continue
        one = packed[name]
        if id(one.buffer) in buffers:
            buffer = f"buffer_{buffers.index(id(one.buffer))}"
        else:
            buffer = f"buffer_{len(buffers)} := array({one.buffer.tolist()}, {kind!r})"
            buffers.append(id(one.buffer))
        texts[name] = f"strided({buffer}, {one.shape}, {one.strides}, {one.offset})"
    return texts
