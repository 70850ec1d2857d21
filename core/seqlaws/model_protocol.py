"""What a whole model offers to `seqlaws.check_model`. Only the standard library is imported.

A source is what the model is conditioned on: an encoder's input, or a language model's prompt. A
target is what follows it, without BOS. Logits come as anything that NumPy can read.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

from seqlaws.protocol import Array, Hypothesis

Tokens: TypeAlias = tuple[int, ...]
Side: TypeAlias = Literal["left", "right"]
# For each step, the prefixes that are live in every row. Each extends one of the step before.
Beams: TypeAlias = Sequence[Sequence[Tokens]]


@dataclass(frozen=True)
class Facts:
    ordinary_tokens: Sequence[int]  # those that may stand anywhere in a source or a target
    eos: Tokens
    dtype: str
    longest: int | None = None  # the most positions of a source, and of a target
    is_one_sequence: bool = False  # source and target share those positions
    spans: Tokens = ()  # lengths at which a window or the last position bucket is reached
    pass_paddings: tuple[Side, ...] = ("right",)  # on which sides `full_pass` can pad
    step_paddings: tuple[Side, ...] = ("right",)  # and `cached_steps`; `generate` takes the first
    load_problems: tuple[str, ...] = ()  # weights that were missing, or left over
    unchecked: tuple[str, ...] = ()
    predicts_its_source: bool = False  # row t is for source token t, from those on both sides


@runtime_checkable
class Scorer(Protocol):
    """Any model. One that only labels ignores targets, and gives a row for each of its labels."""

    @property
    def facts(self) -> Facts: ...

    def full_pass(self, sources: Sequence[Tokens], targets: Sequence[Tokens], side: Side) -> Array:
        """Logits [B,T,V] for each of T targets, from one pass without a cache."""

    def at_precision(self, precision: str) -> "Scorer":
        """A copy that works in "float64", or rounds like a float dtype, "int8" or "int16"."""

    def encode(self, text: str) -> Tokens | None:
        """None if the model has no tokenizer."""

    def spell(self, token: int) -> str: ...


@runtime_checkable
class Model(Scorer, Protocol):
    """One that generates."""

    def cached_steps(
        self, sources: Sequence[Tokens], beams: Beams, side: Side
    ) -> Mapping[tuple[int, Tokens], Array]:
        """The logits [V] after each (row, prefix), found a step at a time as a search would."""

    def generate(
        self,
        sources: Sequence[Tokens],
        *,
        beam_width: int,
        max_length: int,
        length_penalty: float,
        eos: int,
    ) -> Sequence[Sequence[Hypothesis]]:
        """The model's own search, as the protocol's `beam_search`. Width 1 is greedy."""


class LastState(NamedTuple):
    context: Array  # [B,H]
    forward: Array  # the encoder's states [B,T,H]
    backward: Array | None = None


@runtime_checkable
class Inspectable(Protocol):
    """What more a model may show, to be held to more laws. Its `at_precision` must be trusted."""

    def on_other_backends(self) -> Mapping[str, Scorer]:
        """The same weights, by the name of each backend."""

    def loss(self, sources: Sequence[Tokens], targets: Sequence[Tokens]) -> float:
        """The training loss, summed over targets of any lengths."""

    def last_states(self, sources: Sequence[Tokens]) -> LastState | None:
        """None unless the context is the encoder's last state."""

    def tied_gradients(self, source: Tokens, target: Tokens) -> Mapping[str, tuple[Array, Array]]:
        """Each weight's gradient, and stacked, those of a copy of it for each step that uses it."""


class Copy(Protocol):
    """A conversion of a model, to be compared with it."""

    @property
    def facts(self) -> Facts:
        """Its `dtype` is the precision of its weights."""

    def greedy_steps(self, source: Tokens, steps: int) -> tuple[Tokens, Array]:
        """The likeliest tokens and their logits [T,V], going on past EOS."""
