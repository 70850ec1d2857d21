"""Right sampling filters and searches. Wherever there is a tie, the last token wins it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqlaws.protocol import Array, Decoder, Hypothesis
from seqlaws_impls import numpy as bundled
from seqlaws_impls.gallery import unusual
from seqlaws_impls.parts.decoding import fed, one_source, walk
from seqlaws_impls.parts.sampling import exactly_top_k, inverse_cdf, nucleus, tempered_probs


def _last_likeliest(logits: Array, step: int) -> Array:
    return logits.shape[1] - 1 - logits[:, ::-1].argmax(-1)


def _exactly_k_probs(
    logits: Array, temperature: float, top_k: int | None, top_p: float | None
) -> Array:
    return nucleus(tempered_probs(exactly_top_k(logits, top_k), temperature), top_p)


@unusual("sampling_probs", conventions={"top_k_ties": "exactly_k"})
def probs_keeping_exactly_k(logits: Array, **options: Any) -> Array:
    return _exactly_k_probs(logits, **options).astype(logits.dtype)


@unusual("sampling_probs", dtypes=("bfloat16", "float32"))
def probs_without_top_k(
    logits: Array, *, temperature: float = 1.0, top_p: float | None = None
) -> Array:
    return nucleus(tempered_probs(logits, temperature), top_p).astype(logits.dtype)


@unusual("unroll")
def unroll_with_ties_to_the_last_token(
    decoder: Decoder, targets: Array, *, teacher: Array | None = None
) -> Array:
    forced = np.ones(targets.shape, bool) if teacher is None else teacher

    def choose(logits: Array, step: int) -> Array:
        return np.where(forced[:, step], targets[:, step], _last_likeliest(logits, step))

    return fed(decoder, targets.shape[1], choose)


@unusual("greedy_search")
def greedy_one_source_at_a_time(decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
    sources = (one_source(decoder, row) for row in range(decoder.batch_size))
    return [walk(source, max_length, _last_likeliest)[0] for source in sources]


@unusual("greedy_search", dtypes=("float16",), conventions={"eos_at_cap": "forced"})
def greedy_forcing_eos_and_returning_tuples(
    decoder: Decoder, *, max_length: int
) -> Sequence[Hypothesis]:
    found = walk(decoder, max_length, _last_likeliest, eos_at_cap="forced")
    return tuple((tuple(tokens), score) for tokens, score in found)


@unusual("sample_search")
def sample_by_gumbel_noise(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    generator = np.random.Generator(np.random.Philox(seed))

    def draw(logits: Array, step: int) -> Array:
        probs = bundled.sampling_probs(logits, **filters)
        return (np.log(probs) + generator.gumbel(size=probs.shape)).argmax(-1)

    return walk(decoder, max_length, draw)


@unusual("sample_search", conventions={"top_k_ties": "exactly_k", "eos_at_cap": "forced_free"})
def sample_with_a_generator_for_each_step(
    decoder: Decoder, *, max_length: int, seed: int, **filters: Any
) -> Sequence[Hypothesis]:
    def draw(logits: Array, step: int) -> Array:
        uniforms = np.random.default_rng([seed, step]).random(len(logits))
        return inverse_cdf(_exactly_k_probs(logits, **filters), uniforms)

    return walk(decoder, max_length, draw, eos_at_cap="forced_free")
