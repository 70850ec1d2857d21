"""Cases for `sampling_probs`, and the filter options that `sample_search` shares."""

from typing import Any

from seqlaws.cases import Axis, Recipe, Space, Work
from seqlaws.conventions import Conventions
from seqlaws.dtypes import FloatFormat
from seqlaws.laws import register
from seqlaws.operations import Operation
from seqlaws.recipes import PASS_NONE
from seqlaws_properties.fills import LOGIT_KNOBS, REGIMES, VOCABULARY_SIZES, Fill
from seqlaws_properties.sampling import spec

FILTER_KNOBS: dict[str, tuple[Any, ...]] = {
    "temperature": (None, None, None, 1.0, 0.7, 0.5, 2.0, 1.3, 0.05, 20.0, "tiny", 1.0005),
    "top_k": (None, None, None, PASS_NONE, 1, 2, 2, 3, "half", "any", "V-1", "V", "above V"),
    "top_p": (None, None, None, PASS_NONE, 0.9, 0.5, 0.7, 0.25, 0.99, 1e-4, 1.0, "any", "near 1"),
}


def filter_options(fill: Fill, vocabulary: int) -> dict[str, Any]:
    temperature, top_k, top_p = (fill.knobs[name] for name in FILTER_KNOBS)
    named_k = {
        "half": max(1, vocabulary // 2),
        "any": int(fill.rng.integers(vocabulary)) + 1,
        "V-1": max(1, vocabulary - 1),
        "V": vocabulary,
        "above V": vocabulary + fill.pick((1, 1000)),
    }
    named_p = {
        "any": round(fill.rng.uniform(0.02, 0.98), 2),
        "near 1": fill.pick((0.9995, 0.99999)),
    }
    return {
        "temperature": fill.pick((1e-3, 1e-5)) if temperature == "tiny" else temperature,
        "top_k": named_k.get(top_k, top_k),
        "top_p": named_p.get(top_p, top_p),
    }


def _build(recipe: Recipe, fmt: FloatFormat, conventions: Conventions) -> dict[str, Any]:
    fill, vocabulary = Fill(recipe, fmt, conventions), recipe.sizes["vocabulary"]
    logits = fill.logits(recipe.sizes["batch"], vocabulary)
    return {"logits": logits, **filter_options(fill, vocabulary)}


register(
    Operation(
        "sampling_probs",
        Space(
            axes={"batch": Axis("rows"), "vocabulary": Axis("tokens", beyond=VOCABULARY_SIZES)},
            knobs={
                **LOGIT_KNOBS,
                "values": (*REGIMES, "brink", "ties", "ties", "spread"),
                **FILTER_KNOBS,
            },
            work=lambda sizes: Work(3 * sizes["batch"] * sizes["vocabulary"]),
            build=_build,
        ),
        shapes=lambda case: {"result": case["logits"].shape},
        reference=spec.reference,
        batched=lambda case: ("logits",),
        follows_output=True,
    )
)
