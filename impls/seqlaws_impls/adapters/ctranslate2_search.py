"""CTranslate2's real search as a backend. Only decoders that are small enough compile."""

from types import SimpleNamespace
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
    # A penalty of exactly 0 switches to another stop rule, which `early_exit` stands for.
    return _beams(decoder, beam_width, max_length, length_penalty or 1e-30)


def _early_exit(decoder: Decoder, *, beam_width: int, max_length: int) -> list[list[Hypothesis]]:
    return _beams(decoder, beam_width, max_length, 0)


early_exit = SimpleNamespace(
    dtypes=dtypes, conventions={"stop_rule": "best_and_enough_finished"}, beam_search=_early_exit
)


def _beams(decoder: Decoder, width: int, cap: int, penalty: float) -> list[list[Hypothesis]]:
    return _translate(decoder, cap, beam_size=width, num_hypotheses=width, length_penalty=penalty)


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
