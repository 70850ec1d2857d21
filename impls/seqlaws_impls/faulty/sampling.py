"""Broken sampling filters and sampling searches."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqlaws.protocol import Array, Decoder, Hypothesis
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import faulty
from seqlaws_impls.parts.arrays import at_targets, normalised
from seqlaws_impls.parts.decoding import Choose, walk
from seqlaws_impls.parts.sampling import exactly_top_k, inverse_cdf


@faulty("sampling_probs", "formula")
def probs_divide_by_temperature_twice(logits: Array, **options: Any) -> Array:
    return bundled.sampling_probs(logits, **options | {"temperature": options["temperature"] ** 2})


@faulty("sampling_probs", "formula")
def probs_apply_top_p_before_top_k(logits: Array, **options: Any) -> Array:
    top_k, top_p = options.pop("top_k"), options.pop("top_p")
    in_top_k = bundled.sampling_probs(logits, top_k=top_k, **options) > 0
    return normalised(bundled.sampling_probs(logits, top_p=top_p, **options) * in_top_k)


@faulty("sampling_probs", "indexing")
def probs_drop_the_token_that_reaches_p(logits: Array, **options: Any) -> Array:
    probs = bundled.sampling_probs(logits, **options)
    if options["top_p"] is not None and options["top_p"] < 1:
        last = np.where(probs > 0, probs, np.inf).argmin(-1)
        probs[np.arange(len(probs)), last] *= np.count_nonzero(probs, -1) == 1
    return normalised(probs)


@faulty("sampling_probs", "threshold")
def probs_drop_top_k_ties_from_16_rows(logits: Array, **options: Any) -> Array:
    if len(logits) >= 16:
        logits = exactly_top_k(logits, options["top_k"])
    return bundled.sampling_probs(logits, **options)


@faulty("sampling_probs", "threshold")
def probs_top_p_sorts_only_1024_tokens(logits: Array, **options: Any) -> Array:
    probs = bundled.sampling_probs(logits, **options)
    if options["top_p"] is None:
        return probs
    return normalised(exactly_top_k(probs, 1024).clip(0))


@faulty("sampling_probs", "special_values")
def probs_top_k_filters_to_minus_10000(logits: Array, **options: Any) -> Array:
    cutoff = np.sort(logits)[:, -min(options.pop("top_k") or logits.shape[1], logits.shape[1])]
    return bundled.sampling_probs(np.where(logits < cutoff[:, None], -1e4, logits), **options)


@faulty("sampling_probs", "precision")
def probs_top_p_sums_in_half_past_256(logits: Array, **options: Any) -> Array:
    if options["top_p"] is None or logits.shape[1] <= 256:
        return bundled.sampling_probs(logits, **options)
    top_p = options.pop("top_p")
    probs = bundled.sampling_probs(logits, **options)
    mass = np.add.accumulate(np.sort(probs)[:, ::-1].astype(np.float16), 1)
    ranks = np.argsort(np.argsort(-probs))
    return normalised(probs * (ranks <= (mass < top_p).sum(1, keepdims=True)))


def _drawing(uniforms: Callable[[int, int], Array], filters: dict[str, Any]) -> Choose:
    """Draws with the noise that `uniforms` gives for a number of rows and a step."""
    return lambda logits, step: inverse_cdf(
        bundled.sampling_probs(logits, **filters), uniforms(len(logits), step)
    )


@faulty("sample_search", "strides")
def sample_broadcasts_one_draw_to_all_rows(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    generator = np.random.default_rng(seed)
    return walk(decoder, max_length, _drawing(lambda rows, step: generator.random(), filters))


@faulty("sample_search", "state")
def sample_reseeds_at_every_step(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    draw = _drawing(lambda rows, step: np.random.default_rng(seed).random(rows), filters)
    return walk(decoder, max_length, draw)


@faulty("sample_search", "state")
def sample_seeds_each_step_with_seed_plus_step(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    draw = _drawing(lambda rows, step: np.random.default_rng(seed + step).random(rows), filters)
    return walk(decoder, max_length, draw)


@faulty("sample_search", "special_values")
def sample_takes_seed_zero_for_no_seed(decoder: Decoder, **options: Any) -> Sequence[Hypothesis]:
    options["seed"] = options["seed"] or int(np.random.default_rng().integers(2**31))
    return bundled.sample_search(decoder, **options)


@faulty("sample_search", "formula")
def sample_scales_probabilities_by_uniform_noise(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    generator = np.random.default_rng(seed)

    def draw(logits: Array, step: int) -> Array:
        noise = 1 - generator.random(logits.shape)
        return (bundled.sampling_probs(logits, **filters) * noise).argmax(-1)

    return walk(decoder, max_length, draw)


@faulty("sample_search", "formula")
def sample_scores_the_filtered_distribution(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    def score(logits: Array, tokens: Array) -> Array:
        return np.log(at_targets(bundled.sampling_probs(logits, **filters), tokens))

    generator = np.random.default_rng(seed)
    draw = _drawing(lambda rows, step: generator.random(rows), filters)
    return walk(decoder, max_length, draw, score=score)


@faulty("sampling_probs", "formula")
def probs_are_not_renormalised_after_top_k(logits: Array, *, top_k: int | None = None) -> Array:
    return bundled.sampling_probs(logits) * (bundled.sampling_probs(logits, top_k=top_k) > 0)
