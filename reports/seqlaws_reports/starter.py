"""A starter backend for a user to fill in, written from the protocol's own signatures."""

import inspect
import re
from collections.abc import Sequence

from seqlaws.operations import description
from seqlaws.protocol import Backend, MultiHeadWeights, RecurrentWeights
from seqlaws_reports.templating import new_environment

_LENGTHS = "Raise if a length is below 1 or above T. Padding must affect nothing."
_KEYS = "Raise if there are no keys."
# What the protocol asks of whichever function takes this argument.
_DUTIES = {
    "lengths": _LENGTHS,
    "k": _KEYS,
    "memory": _KEYS,
    "max_length": "Raise if max_length is below 1.",
    "beam_width": "Raise if beam_width is below 1.",
    "decoder": "decoder has batch_size, vocab_size, bos and eos; start() -> state;\n"
    "step(state, tokens) -> logits [N,V], state; and select(state, rows) -> state.",
}


def bare_signature(op: str) -> inspect.Signature:
    _, *parameters = inspect.signature(getattr(Backend, op)).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def starter_backend(ops: Sequence[str], library: str) -> str:
    functions = [
        {"name": op, "signature": str(bare_signature(op)).replace("'", '"'), "doc": _docstring(op)}
        for op in ops
    ]
    template = new_environment().get_template("starter.py.jinja")
    return template.render(library=library, functions=functions)


def _docstring(op: str) -> str:
    parameters = bare_signature(op).parameters
    duties = [duty for name, duty in _DUTIES.items() if name in parameters]
    if "weights" in parameters:
        kind = MultiHeadWeights if "heads" in parameters else RecurrentWeights
        duties.insert(0, f"weights is a named tuple ({', '.join(kind._fields)}).")
    # A description may lean on another operation's, which the starter need not hold.
    leaned_on = re.findall(r"^As `(\w+)`", description(op))
    borrowed = [f"`{other}`: {description(other)}" for other in leaned_on]
    return "\n\n".join(filter(None, (description(op), *borrowed, "\n".join(duties))))
