"""A decoder, compiled into a CTranslate2 Transformer that gives exactly its logits.

CTranslate2 has no hook for logits, so every reachable prefix is listed and wired into weights.
The residual stream has a channel for each token, position, source, (position, token) pair and
logit. Layer 1 marks the present pair and reads the source. Layer 2 averages the pairs so far, and
has one ReLU unit for each prefix: 1, less a huge multiple of every channel that contradicts it.
RMS norm and averaging keep a zero exactly zero, so that one unit is exactly 1 and the rest are 0.
"""

from itertools import accumulate, pairwise
from tempfile import TemporaryDirectory
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2 import specs

from seqlaws.protocol import Array, Decoder

MOST_PREFIXES, MOST_CHANNELS = 600, 260
_HUGE = 1e6

Prefix = tuple[int, tuple[int, ...]]  # a source, and the tokens fed from BOS on


def prefix_table(decoder: Decoder, max_length: int) -> dict[Prefix, Array]:
    """The logits after every prefix that is possible, and has not ended."""
    live: list[Prefix] = [(source, (decoder.bos,)) for source in range(decoder.batch_size)]
    table: dict[Prefix, Array] = {}
    state = decoder.start()
    for _ in range(max_length):
        if len(table) + len(live) > MOST_PREFIXES:
            raise NotImplementedError(f"more than {MOST_PREFIXES} prefixes are too many to compile")
        logits, state = decoder.step(state, np.array([fed[-1] for _, fed in live]))
        table |= zip(live, logits, strict=True)
        rows, tokens = np.nonzero(np.isfinite(logits) & (np.arange(logits.shape[1]) != decoder.eos))
        live = [(live[r][0], (*live[r][1], t)) for r, t in zip(rows, tokens.tolist(), strict=True)]
        if not live:
            break
        state = decoder.select(state, rows)
    return table


def compile_decoder(decoder: Decoder, max_length: int) -> Any:
    """A Translator whose sources are "row 0" and so on, and whose token "7" has the id 7."""
    vocabulary, steps, sources = decoder.vocab_size, max(max_length, 1), decoder.batch_size
    sizes = (vocabulary, steps, sources, steps * vocabulary, vocabulary, vocabulary)
    if (width := sum(sizes)) > MOST_CHANNELS:
        raise NotImplementedError(f"more than {MOST_CHANNELS} channels are too many to compile")
    eye = np.eye(width, dtype=np.float32)
    token, place, source, pair, logit, hole = (
        eye[start:end] for start, end in pairwise(accumulate(sizes, initial=0))
    )
    pair = pair.reshape(steps, vocabulary, width)
    table = prefix_table(decoder, steps)

    spec = specs.TransformerSpec.from_config((1, 2), 1, no_final_norm=True, rms_norm=True)
    for part in (spec.encoder, spec.decoder):
        part.scale_embeddings = False
        _blank(part.layer, width)
    spec.encoder.embeddings[0].weight, spec.decoder.embeddings.weight = source, token
    spec.encoder.position_encodings.encodings = np.zeros((1, width), np.float32)
    spec.decoder.position_encodings.encodings = place
    first, second = spec.decoder.layer

    first.attention.linear[1].weight[width:] = source.T @ source  # the values, after the keys
    own = (place[:, None] + token).reshape(-1, width)
    _wire(first.ffn, place.sum(0) + token.sum(0) - own, pair.reshape(-1, width))

    second.self_attention.linear[0].weight[2 * width :] = np.diag(pair.sum((0, 1)))
    own = np.array(
        [source[s] + place[len(f) - 1] + pair[range(len(f)), f].sum(0) for s, f in table]
    )
    logits = np.array(list(table.values()))
    written = np.where(np.isinf(logits), 0, logits) @ logit + 2 * np.isinf(logits) @ hole
    _wire(second.ffn, source.sum(0) + place.sum(0) + pair.sum((0, 1)) - own, written)
    # Twice the lowest float overflows to -inf, which a weight could not hold: 0 * inf is NaN.
    spec.decoder.projection.weight = logit + np.finfo(np.float32).min * hole
    return _load(spec, decoder)


def _blank(layers: list[Any], width: int) -> None:
    """Layers that add nothing. Attention is uniform, and passes on whatever values it is given."""
    for layer in layers:
        blocks: list[tuple[Any, tuple[int, ...]]] = [(layer.self_attention, (3,))]
        blocks += [(layer.attention, (1, 2))] if hasattr(layer, "attention") else []
        for block, multiples in blocks:
            block.layer_norm.gamma = np.ones(width, np.float32)
            for linear, multiple in zip(block.linear, multiples, strict=False):
                linear.weight = np.zeros((multiple * width, width), np.float32)
            block.linear[-1].weight = np.eye(width, dtype=np.float32)
        _wire(layer.ffn, np.zeros((1, width)), np.zeros((1, width)))


def _wire(ffn: Any, contradicting: Array, written: Array) -> None:
    """Each unit adds its row of `written`, unless a channel that contradicts it is above 0."""
    ffn.layer_norm.gamma = np.ones(written.shape[1], np.float32)
    ffn.linear_0.weight = (-_HUGE * contradicting).astype(np.float32)
    ffn.linear_0.bias = np.ones(len(written), np.float32)
    ffn.linear_1.weight = written.T.astype(np.float32, order="C")


def _load(spec: Any, decoder: Decoder) -> Any:
    # A source that is spelt like BOS or EOS would be taken for an empty one.
    spec.register_source_vocabulary([f"row {row}" for row in range(decoder.batch_size)])
    spec.register_target_vocabulary(list(map(str, range(decoder.vocab_size))))
    # The unknown token must be one that exists, or the vocabulary would grow by one.
    spec.config.unk_token, spec.config.eos_token = "0", str(decoder.eos)
    spec.config.bos_token = spec.config.decoder_start_token = str(decoder.bos)
    spec.validate()
    with TemporaryDirectory() as folder:
        spec.save(folder)
        return ctranslate2.Translator(folder, compute_type="float32", intra_threads=1)
