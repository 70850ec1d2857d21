"""The bundled systems in the protocol for whole models, for `seqlaws model` and `check`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from seqlaws.errors import UsageError
from seqlaws.model_protocol import Beams, Facts, LastState, Side, Tokens
from seqlaws.names import installed_backends
from seqlaws.protocol import Array, Hypothesis
from seqlaws_impls.models.building import build
from seqlaws_impls.models.readers import Reader
from seqlaws_impls.models.storage import load
from seqlaws_impls.models.system import Generator, System

_MOST_WEIGHTS_IN_LISTS = 50_000


def open_model(given: Any, dtype: str) -> "Labelling":
    """A system, or its file, which is run on NumPy. Every installed backend is compared with it."""
    system = build(*load(given), dtype=dtype) if isinstance(given, str | PathLike) else given
    is_small = sum(one.size for one in system.numpy_weights().values()) <= _MOST_WEIGHTS_IN_LISTS
    return subject_of(system, [n for n in installed_backends() if n != "python" or is_small])


def is_own(given: Any) -> bool:
    return isinstance(given, System) or (
        isinstance(given, str | PathLike) and Path(given).suffix == ".safetensors"
    )


def subject_of(system: System, backends: Sequence[str], longest: int | None = None) -> "Labelling":
    kind = Generating if isinstance(system, Generator) else Labelling
    return kind(system, backends, longest)


@dataclass(frozen=True)
class Labelling:
    system: Any
    backends: Sequence[str]  # to compare it with
    longest: int | None

    @cached_property
    def facts(self) -> Facts:
        config, dtype = self.system.config, self.system.kit.dtype
        can_differentiate = self.system.kit.library.has_autodiff or "torch" in self.backends
        unchecked = () if can_differentiate else ("tied gradients: they need torch",)
        facts = Facts(range(config.source_vocab), (), dtype, self.longest, unchecked=unchecked)
        if not config.generates:
            is_masked = config.system == "language_model"
            return replace(facts, step_paddings=(), predicts_its_source=is_masked)
        shared = range(min(config.source_vocab, config.target_vocab))
        ordinary = [token for token in shared if token != config.eos]
        if len(ordinary) < 3:
            raise UsageError("the laws need 3 tokens besides EOS that are in both vocabularies")
        return replace(facts, ordinary_tokens=ordinary, eos=(config.eos,))

    def full_pass(self, sources: Sequence[Tokens], targets: Sequence[Tokens], side: Side) -> Array:
        return self._read(self.system.logits(sources, targets))

    def loss(self, sources: Sequence[Tokens], targets: Sequence[Tokens]) -> float:
        # From the mean over tokens, which is what training uses.
        return float(self._read(self.system.loss(sources, targets))) * sum(map(len, targets))

    def last_states(self, sources: Sequence[Tokens]) -> LastState | None:
        system, config = self.system, self.system.config
        has_context = config.system in ("classifier", "encoder_decoder")
        if not (has_context and isinstance(system, Reader) and config.context in (None, "last")):
            return None
        reading = system.read(sources)
        return LastState(self._read(system.context(reading)), *map(self._read, reading.halves))

    def tied_gradients(self, source: Tokens, target: Tokens) -> Mapping[str, tuple[Array, Array]]:
        if not self.system.kit.library.has_autodiff:
            on_torch = self._others.get("torch")
            return on_torch.tied_gradients(source, target) if on_torch else {}
        from seqlaws_impls.models.untying import tied_and_untied

        found = tied_and_untied(self.system, source, target)
        return {
            name: (self._read(tied), self._read(apart)) for name, (tied, apart) in found.items()
        }

    def on_other_backends(self) -> Mapping[str, "Labelling"]:
        return self._others

    def at_precision(self, precision: str) -> Any:
        if precision not in ("float32", "float64"):
            raise UsageError(f"a bundled system cannot imitate {precision}")
        return self._rebuilt("numpy", precision)

    def encode(self, text: str) -> None:
        return None

    def spell(self, token: int) -> str:
        return f"token {token}"

    @cached_property
    def _others(self) -> Mapping[str, "Labelling"]:
        return {name: self._rebuilt(name, None) for name in self.backends}

    def _rebuilt(self, backend: str, dtype: str | None) -> "Labelling":
        system = self.system
        twin = build(system.config, system.numpy_weights(), backend, dtype, type(system))
        return subject_of(twin, (), self.longest)

    def _read(self, array: Array) -> Array:
        return self.system.kit.library.read(array).astype(np.float64)


class Generating(Labelling):
    def cached_steps(
        self, sources: Sequence[Tokens], beams: Beams, side: Side
    ) -> Mapping[tuple[int, Tokens], Array]:
        decoder, array = self.system.decoder(sources), self.system.kit.array
        state, found = decoder.start(), dict[tuple[int, Tokens], Array]()
        held: list[tuple[int, Tokens]] = [(row, ()) for row in range(len(sources))]
        for live in beams:
            wanted = [(row, prefix) for row in range(len(sources)) for prefix in live]
            parents = [held.index((row, prefix[:-1])) for row, prefix in wanted]
            fed = [(decoder.bos, *prefix)[-1] for _, prefix in wanted]
            state, held = decoder.select(state, array(np.array(parents))), wanted
            logits, state = decoder.step(state, array(np.array(fed)))
            found.update(zip(wanted, self._read(logits), strict=True))
        return found

    def generate(
        self,
        sources: Sequence[Tokens],
        *,
        beam_width: int,
        max_length: int,
        length_penalty: float,
        eos: int,
    ) -> Sequence[Sequence[Hypothesis]]:
        decoder, ops = self.system.decoder(sources), self.system.ops
        decoder.eos = eos
        if beam_width == 1:
            rows = [[pair] for pair in ops.greedy_search(decoder, max_length=max_length)]
        else:
            limits = {"beam_width": beam_width, "max_length": max_length}
            rows = ops.beam_search(decoder, length_penalty=length_penalty, **limits)
        return [[(list(map(int, tokens)), score) for tokens, score in row] for row in rows]
