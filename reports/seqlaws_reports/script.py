"""A counterexample as a Python script that needs only the target and its array library."""

from functools import partial
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from seqlaws.counterexamples import restore_array
from seqlaws.decoders import MODULUS, MULTIPLIER, SCRIPT
from seqlaws.layouts import pack
from seqlaws.operations import signature_of
from seqlaws.protocol import MultiHeadWeights, RecurrentWeights
from seqlaws.results import Counterexample, StoredArray, StoredCase
from seqlaws.targets import named_backends, split_target


def standalone_script(saved: Counterexample) -> str:
    """The script ends with an error for as long as the fault is there."""
    environment = Environment(
        loader=PackageLoader("seqlaws_reports"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # Whatever comes from the saved file goes in through repr, so it can only ever be data.
    environment.filters["py"] = repr
    environment.filters["array"] = partial(_array, saved.array_library)
    source, attribute = split_target(saved.target)
    signature, calls = signature_of(saved.op), saved.reproduction.calls
    weights = MultiHeadWeights if saved.op == "multi_head_attention" else RecurrentWeights
    return environment.get_template("script.py.jinja").render(
        saved=saved,
        library=saved.array_library,
        source=named_backends().get(source, source),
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


def _arguments(saved: Counterexample, call: StoredCase) -> dict[str, str]:
    """The source text of each argument. A decoder's script stays in plain lists."""
    listed = SCRIPT if "decoder" in signature_of(saved.op).positional else ()
    return {
        name: _array("python" if name in listed else saved.array_library, value)
        if isinstance(value, StoredArray)
        else repr(value)
        for name, value in call.args.items()
    }


def _array(library: str, stored: Any, layout: str | None = None) -> str:
    if stored is None:
        return "None"
    stored = msgspec.convert(stored, StoredArray, from_attributes=True)
    values, layout = restore_array(stored), layout or stored.layout
    if library == "python":
        return repr(values.tolist())
    if layout == "contiguous" or library == "jax":
        shape = "" if values.size else f".reshape({values.shape})"
        return f"array({values.tolist()}, {stored.kind!r}){shape}"
    packed = pack(values, layout)
    buffer = f"array({packed.buffer.tolist()}, {stored.kind!r})"
    return f"strided({buffer}, {packed.shape}, {packed.strides}, {packed.offset})"
