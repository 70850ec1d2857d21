"""What a model is, apart from its weights."""

from typing import Literal, get_args, get_type_hints

from msgspec import Struct

from seqlaws.errors import UsageError, unknown_name

_MOST_LAYERS = 256


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    system: Literal[
        "feed_forward", "classifier", "tagger", "language_model", "encoder_decoder", "transformer"
    ]
    source_vocab: int
    target_vocab: int  # or the number of classes or tags
    width: int = 32  # of an embedding, and of a Transformer's channels
    hidden: int = 32  # of one direction's state, or of a feed-forward layer
    layers: int = 1  # that read the source; a Transformer has as many again for the target
    cell: Literal["rnn", "gru", "lstm"] = "lstm"
    bidirectional: bool = False
    # How a source's states become one vector. Left out, it is "last", or "mean" without a cell.
    context: Literal["last", "mean", "max", "sum", "attention", "additive"] | None = None
    heads: int = 2
    bos: int = 0
    eos: int = 1

    def __post_init__(self) -> None:
        hints = get_type_hints(Config)
        choices = {name: get_args(hints[name]) for name in ("system", "cell")}
        choices["context"] = get_args(get_args(hints["context"])[0])
        for name, known in choices.items():
            if (value := getattr(self, name)) not in known and (name, value) != ("context", None):
                raise unknown_name(name, value, known)
        for name, kind in hints.items():  # or it could be saved, and never loaded
            if kind in (int, bool) and type(value := getattr(self, name)) is not kind:
                raise UsageError(f"{name} must be a Python {kind.__name__}, not {value!r}")
        for name in ("source_vocab", "target_vocab", "width", "hidden", "layers", "heads"):
            if (size := getattr(self, name)) < 1:
                raise UsageError(f"{name} must be at least 1, not {size}")
        for is_broken, rule in self._rules():
            if is_broken:
                raise UsageError(rule)

    def _rules(self) -> list[tuple[bool, str]]:
        system, special = self.system, (self.bos, self.eos)
        return [
            (self.layers > _MOST_LAYERS, f"there may be {_MOST_LAYERS} layers at most"),
            (
                self.layers > 1 and system in ("feed_forward", "language_model"),
                f"a {system} has one layer",
            ),
            (
                self.bidirectional and system in ("feed_forward", "transformer"),
                f"a {system} has no direction",
            ),
            (
                self.context is not None and system in ("tagger", "language_model", "transformer"),
                f"a {system} has no context",
            ),
            (self.attends and system != "encoder_decoder", "only an encoder_decoder attends"),
            (
                system == "language_model" and self.source_vocab != self.target_vocab,
                "a language_model has one vocabulary: give the same size twice",
            ),
            (system == "transformer" and self.width % self.heads > 0, "heads must divide width"),
            (
                self.generates and not all(0 <= token < self.target_vocab for token in special),
                "bos and eos must lie in the target vocabulary",
            ),
        ]

    @property
    def attends(self) -> bool:
        return self.context in ("attention", "additive")

    @property
    def generates(self) -> bool:
        is_causal = self.system == "language_model" and not self.bidirectional
        return is_causal or self.system in ("encoder_decoder", "transformer")

    @property
    def state_width(self) -> int:
        """Of both directions together."""
        return self.hidden * (1 + self.bidirectional)
