"""The departures from the protocol that a backend may declare, and the promises it may add."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from math import isfinite
from typing import Any, TypeAlias

from seqlaws.errors import UsageError, unknown_name

Conventions: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Convention:
    """One key of `conventions`. `meanings` lists the usual values, the default first."""

    ops: tuple[str, ...]
    meanings: Mapping[Any, str]

    @property
    def default(self) -> Any:
        return next(iter(self.meanings))


_DOT_ATTENTION = ("attention", "multi_head_attention")
_RECURRENT = ("rnn", "gru", "lstm")
_PADDED = ("sequence_log_prob", "cross_entropy", "pool", *_RECURRENT, "additive_attention")
_TENSOR = ("softmax", "log_softmax", "embed", "linear", "layer_norm", *_PADDED, *_DOT_ATTENTION)
_BEAM = ("beam_search",)

CONVENTIONS: Mapping[str, Convention] = {
    "causal_alignment": Convention(
        _DOT_ATTENTION,
        {
            "top_left": "query i sees keys 0..i",
            "bottom_right": "query i sees keys 0..i+Lk-Lq, so the last query sees them all",
        },
    ),
    "mask_polarity": Convention(
        _DOT_ATTENTION,
        {"true_attends": "True shows a key", "true_blocks": "True hides a key"},
    ),
    "empty_attention_row": Convention(
        _DOT_ATTENTION,
        {
            "zeros": "a query that sees no key gives zeros",
            "nan": "it gives NaN",
            "uniform": "it gives the mean of all the values",
            "unspecified": "it may give anything",
        },
    ),
    "lstm_gate_order": Convention(
        ("lstm",),
        {
            "ifgo": "input, forget, candidate, output",
            "iofg": "the order of ONNX",
            "igfo": "the order of Haiku; any other order of the four letters works too",
        },
    ),
    "gru_gate_order": Convention(
        ("gru",),
        {
            "rzn": "reset, update, candidate",
            "zrn": "the order of ONNX and Keras; any other order of the three letters works too",
        },
    ),
    "gru_reset": Convention(
        ("gru",),
        {
            "after_product": "the candidate takes r * (W h + b)",
            "before_product": "the candidate takes W (r * h) + b",
        },
    ),
    "forget_bias": Convention(
        ("lstm",),
        {
            0.0: "nothing is added to the forget gate",
            1.0: "this is added before the forget gate's sigmoid; any number works",
        },
    ),
    "outputs_at_padding": Convention(
        _RECURRENT,
        {
            "zeros": "recurrent outputs are 0 at padding",
            "carried": "they repeat the state held there: the final one, or h0 in reverse",
            "unspecified": "they may be anything",
        },
    ),
    "length_zero": Convention(
        _PADDED,
        {
            "refused": "a length of 0 raises",
            "initial_state": "such a row gives zeros, and a recurrent layer's initial state",
            "zeros": "such a row gives zeros, for its final state too",
            "unspecified": "a length of 0 is never tried",
        },
    ),
    "smoothing_classes": Convention(
        ("cross_entropy",),
        {
            "all": "smoothing is shared among all V classes",
            "others": "it is shared among the V-1 classes other than the target",
        },
    ),
    "top_k_ties": Convention(
        ("sampling_probs", "sample_search"),
        {"keep": "ties with the k-th logit stay", "exactly_k": "k tokens stay, whichever tie"},
    ),
    "length_penalty_formula": Convention(
        _BEAM,
        {
            "power": "the score is divided by length ** penalty",
            "gnmt": "it is divided by ((5 + length) / 6) ** penalty",
        },
    ),
    "eos_in_length": Convention(
        _BEAM,
        {True: "EOS counts in the penalised length", False: "it does not; a lone EOS counts as 1"},
    ),
    "eos_at_cap": Convention(
        ("greedy_search", "sample_search", "beam_search"),
        {
            "optional": "a sequence may reach the cap without EOS",
            "forced": "EOS is the only choice at the cap, and scores its log-probability",
            "forced_free": "EOS is the only choice at the cap, and adds nothing to the score",
        },
    ),
    "beam_admission": Convention(
        _BEAM,
        {
            "top_width": "an ending extension is finished if it ranks in the top beam_width",
            "top_twice_width": "if it ranks in the top 2 * beam_width",
            "any_rank": "whatever its rank",
        },
    ),
    "beam_refill": Convention(
        _BEAM,
        {
            "refill": "the best beam_width extensions that do not end stay live",
            "none": "only those in the top beam_width overall stay live",
            "shrink": "as none, and each finished hypothesis narrows the beam for good",
        },
    ),
    "stop_rule": Convention(
        _BEAM,
        {
            "never": "the result is that of running to the cap",
            "enough_finished": "a row stops once beam_width hypotheses have finished",
            "best_finished": "a row stops once the best extension of a step ends",
            "best_and_enough_finished": "a row stops once both of those have happened",
            "none_better_now": "a row stops once beam_width finished hypotheses beat the best "
            "live one, penalised at its present length",
        },
    ),
    "matmul_precision": Convention(
        ("linear", *_RECURRENT, "additive_attention", *_DOT_ATTENTION),
        {
            "full": "matrix products use every bit of their operands",
            "tf32": "float32 operands may be cut to 10 bits of fraction",
        },
    ),
    "nan_in_padding": Convention(
        (*_PADDED, *_DOT_ATTENTION),
        {
            "unspecified": "padding is always finite",
            "harmless": "NaN or inf in padding, or in a key that no query sees, changes nothing",
        },
    ),
    "nan_in_input": Convention(
        (*_TENSOR, "sampling_probs"),
        {
            "unspecified": "real input never holds NaN",
            "propagates": "a NaN in real input reaches the results that depend on it",
        },
    ),
}


def usual_values(key: str) -> list[Any]:
    """The values of a key that can be listed: every order for a gate order."""
    convention = CONVENTIONS[key]
    if key.endswith("gate_order"):
        return ["".join(order) for order in permutations(convention.default)]
    return list(convention.meanings)


def resolve(declared: object) -> dict[str, Any]:
    """Every convention's value, given what a backend declares."""
    if not isinstance(declared, Mapping):
        raise UsageError(f"conventions must be a dict, not {declared!r}")
    for key, value in declared.items():
        if key not in CONVENTIONS:
            raise unknown_name("convention", key, CONVENTIONS)
        if key == "forget_bias":
            if not isinstance(value, int | float) or not isfinite(value):
                raise UsageError(f"the convention forget_bias takes a number, not {value!r}")
        elif value not in usual_values(key):
            raise unknown_name(f"value of {key}", value, usual_values(key))
    return {key: declared.get(key, entry.default) for key, entry in CONVENTIONS.items()}


def departures(conventions: Conventions) -> dict[str, Any]:
    """The conventions that differ from the defaults."""
    return {key: value for key, value in conventions.items() if value != CONVENTIONS[key].default}
