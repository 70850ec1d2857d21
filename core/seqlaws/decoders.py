"""Scripted decoders: stand-ins for a model, whose logits depend on the source and the whole prefix.

A script is five arguments of a case. A prefix is hashed, token by token, and the hash picks a row
of `table` [R,V]. `eos_shift` [S,T] is added to that row's EOS logit, by source and step (the last
column serves all later steps). `sources` [B] gives each row's source, and `bos` and `eos` the ids.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqlaws.cases import Case
from seqlaws.dtypes import Values
from seqlaws.libraries.base import Library
from seqlaws.protocol import Array

SCRIPT = ("table", "eos_shift", "sources", "bos", "eos")
MULTIPLIER = 1_103_515_245
MODULUS = 2**31 - 1  # squares stay within int64


def advance(hashes: Any, tokens: Any) -> Any:
    """The hash of each prefix with one more token. An empty prefix's hash is its source."""
    mixed = ((hashes + 1) * MULTIPLIER + tokens) % MODULUS
    return mixed * (mixed + 1) % MODULUS


def scripted_logits(case: Case, hashes: Values, sources: Any, steps: Any) -> Values:
    """The logits [N,V] that follow these prefixes, at these steps (0 after BOS)."""
    table, shifts, eos = case["table"], case["eos_shift"], case["eos"]
    logits: Values = table[hashes % len(table)]
    shift = shifts[sources, np.minimum(steps, shifts.shape[1] - 1)]
    logits[:, eos] = (logits[:, eos] + shift).astype(case.format.numpy)
    return logits


@dataclass(frozen=True)
class _State:
    hashes: Values
    sources: Values
    fed: int


class ScriptedDecoder:
    """The protocol's decoder for a script. It answers any prefix and never spends a state."""

    def __init__(self, case: Case, library: Library) -> None:
        self.batch_size, self.vocab_size = len(case["sources"]), int(case["table"].shape[1])
        self.bos, self.eos = int(case["bos"]), int(case["eos"])
        self.logits_were_modified = False
        self._case, self._library = case, library
        self._limit = 2 * (case["max_length"] if case.op != "unroll" else case["targets"].shape[1])
        self._steps: list[tuple[_State, Values]] = []
        self._lent: tuple[Array, Values] | None = None

    def start(self) -> _State:
        return _State(self._case["sources"], self._case["sources"], 0)

    def step(self, state: _State, tokens: Array) -> tuple[Array, _State]:
        ids = self._indices(tokens, "tokens", self.vocab_size)
        if len(ids) != len(state.hashes):
            raise ValueError(f"step got {len(ids)} tokens for a state of {len(state.hashes)} rows")
        if state.fed > self._limit + 64:
            raise RuntimeError(f"the search was cut off after {state.fed} steps, far past its cap")
        self.audit()
        after = _State(advance(state.hashes, ids), state.sources, state.fed + 1)
        self._steps.append((state, ids))
        values = scripted_logits(self._case, after.hashes, state.sources, state.fed)
        layout = self._case.layouts.get("table", "contiguous")
        logits = self._library.make(values, self._case.dtype, layout)
        self._lent = logits, values
        return logits, after

    def select(self, state: _State, rows: Array) -> _State:
        index = self._indices(rows, "rows", len(state.hashes))
        return _State(state.hashes[index], state.sources[index], state.fed)

    def _indices(self, array: Array, name: str, limit: int) -> Values:
        values = self._library.read(array)
        if values.ndim != 1 or (values.size and values.dtype.kind not in "iu"):
            raise ValueError(f"{name} must be ints [N], not {values.dtype} {list(values.shape)}")
        if values.size and not 0 <= values.min() <= values.max() < limit:
            raise IndexError(f"{name} must lie in 0..{limit - 1}, but are {values}")
        return values.astype(np.int64)

    def audit(self) -> None:
        """Note whether the target wrote into the logits that it was last given."""
        if self._lent is not None:
            logits, values = self._lent
            self.logits_were_modified |= bool(values.size) and not np.array_equal(
                self._library.read(logits), values
            )
            self._lent = None

    def visited(self) -> Values:
        """The hashes of the prefixes that the target asked about."""
        hashes = [advance(state.hashes, ids) for state, ids in self._steps]
        return np.unique(np.concatenate([np.empty(0, np.int64), *hashes]))

    def reached_rows(self) -> Iterator[tuple[int, tuple[int, ...], Values]]:
        """Each (source, tokens fed, logits) that the target was given, once."""
        prefixes: dict[tuple[int, int], tuple[int, ...]] = {}
        for state, ids in self._steps:
            for before, source, token in zip(state.hashes, state.sources, ids, strict=True):
                after = advance(before, token)
                if (state.fed + 1, after) not in prefixes:
                    fed = (*prefixes.get((state.fed, before), ()), int(token))
                    prefixes[state.fed + 1, after] = fed
                    logits = scripted_logits(self._case, np.array([after]), source, state.fed)
                    yield int(source), fed, logits[0]
