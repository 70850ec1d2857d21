"""CTranslate2's real search as a backend. Only decoders that are small enough compile."""

from typing import Any

from seqlaws.protocol import Decoder, Hypothesis
from seqlaws_impls.adapters.ctranslate2_table import compile_decoder

dtypes = ("float32",)
conventions = {"stop_rule": "enough_finished"}  # its default patience of 1


def greedy_search(decoder: Decoder, *, max_length: int) -> list[Hypothesis]:
    return [row[0] for row in _translate(decoder, max_length, beam_size=1, length_penalty=0)]


def beam_search(
    decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
) -> list[list[Hypothesis]]:
    options = {"beam_size": beam_width, "num_hypotheses": beam_width}
    return _translate(decoder, max_length, length_penalty=length_penalty, **options)


def _translate(decoder: Decoder, max_length: int, **options: Any) -> list[list[Hypothesis]]:
    results = compile_decoder(decoder, max_length).translate_batch(
        [[f"row {row}"] for row in range(decoder.batch_size)],
        max_decoding_length=max_length,
        min_decoding_length=0,
        return_end_token=True,
        return_scores=True,
        **options,
    )
    return [
        [
            (list(map(int, tokens)), score)
            for tokens, score in zip(result.hypotheses, result.scores, strict=True)
        ]
        for result in results
    ]
