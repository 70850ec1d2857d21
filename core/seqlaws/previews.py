"""A case as a few short lines of text."""

import sys
from itertools import islice

import numpy as np

from seqlaws.cases import Case
from seqlaws.decoders import SCRIPT, ScriptedDecoder
from seqlaws.dtypes import FloatFormat, Values
from seqlaws.operations import signature_of

_WIDTH = 96
_MOST_ROWS = 5


def preview(case: Case, decoder: ScriptedDecoder | None = None) -> list[str]:
    """The arguments. Of a decoder's script, only the rows that the target reached."""
    hidden = SCRIPT if signature_of(case.op).is_scripted else ()
    items = [_item(case, name) for name in case.args if name not in hidden]
    items += [f"{name} is {same}" for name, same in case.aliases.items()]
    if case.autodiff != "idle":
        items.append(f"autodiff {case.autodiff}")
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > _WIDTH - 3:
            lines.append("")
        lines[-1] += f";  {item}" if lines[-1] else item
    return lines + (_script(case, decoder) if hidden else [])


def _item(case: Case, name: str) -> str:
    value = case[name]
    if not isinstance(value, np.ndarray):
        return f"{name} = {value!r}"
    layout = case.layouts.get(name, "contiguous")
    label = name if layout == "contiguous" else f"{name} ({layout})"
    shape = "x".join(map(str, value.shape))
    if not value.ndim:
        return f"{name} = {_numbers(value, case.format)}"
    if not value.size:
        return f"{label} = {shape} (empty)"
    if value.size > 3 and (value == value.flat[0]).all():
        return f"{label} = {shape} of {_numbers(value.ravel()[0], case.format)}"
    if value.size <= 24 and len(whole := f"{label} = {_numbers(value, case.format)}") <= _WIDTH:
        return whole
    distinct, counts = np.unique(value, return_counts=True)
    common = distinct[counts.argmax()]
    if len(odd := np.argwhere(value != common)) <= 3:
        exceptions = (f"{_numbers(value[tuple(at)], case.format)} at {at.tolist()}" for at in odd)
        return f"{label} = {shape} of {_numbers(common, case.format)}, but {', '.join(exceptions)}"
    return f"{label} = {shape} of {_abridged(value.ravel(), case.format)}"


def _script(case: Case, decoder: ScriptedDecoder | None) -> list[str]:
    sources = _abridged(case["sources"], case.format)
    layout = case.layouts.get("table", "contiguous")
    lines = [
        f"decoder: sources {sources}, vocab_size {case['table'].shape[1]}, bos {case['bos']}, "
        f"eos {case['eos']}" + ("" if layout == "contiguous" else f", {layout} logits")
    ]
    rows = list(islice(decoder.reached_rows(), _MOST_ROWS + 1)) if decoder else []
    for source, fed, logits in rows[:_MOST_ROWS]:
        lines.append(f"  source {source} fed {list(fed)}: logits {_abridged(logits, case.format)}")
    if len(rows) > _MOST_ROWS:
        lines[-1] += " (and more rows)"
    return lines


def _abridged(flat: Values, fmt: FloatFormat) -> str:
    if flat.size <= 6:
        return _numbers(flat, fmt)
    return f"{_numbers(flat[:3], fmt)[:-1]}, ..., {_numbers(flat[-2:], fmt)[1:]}"


def _numbers(values: Values, fmt: FloatFormat) -> str:
    def shortest(value: float) -> str:
        candidates = (f"{value:.{digits}g}" for digits in range(1, 18))
        exact = next((text for text in candidates if fmt.snap(float(text)) == value), str(value))
        return repr(float(exact)).removesuffix(".0")

    formatter = {"float_kind": shortest, "int_kind": str, "bool": str}
    text = np.array2string(
        np.asarray(values),
        separator=", ",
        formatter=formatter,  # type: ignore[arg-type]
        max_line_width=sys.maxsize,
    )
    return " ".join(text.split())
