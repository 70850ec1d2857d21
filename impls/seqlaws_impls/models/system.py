"""What all models have in common, and what those that generate have."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from seqlaws.dtypes import Shape, Values
from seqlaws.protocol import Array
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import Kit, Rows

Shapes: TypeAlias = dict[str, Shape]
# Arrays with one row for each hypothesis, in nested tuples. An int or None is common to all rows.
State: TypeAlias = tuple[Any, ...]


def dense_shapes(name: str, outputs: int, inputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


class System:
    """Sources and targets are rows of token ids, of any lengths. Results are backend arrays."""

    def __init__(self, config: Config, weights: Mapping[str, Array], kit: Kit) -> None:
        self.config, self.weights, self.kit = config, weights, kit
        self.ops, self.glue = kit.ops, kit.glue

    @staticmethod
    def shapes(config: Config) -> Shapes:
        """The name and shape of each weight."""
        raise NotImplementedError

    def features(self, sources: Rows, targets: Rows) -> Array:
        """[B,T,H]: what the output layer is given."""
        raise NotImplementedError

    def logits(self, sources: Rows, targets: Rows = ()) -> Array:
        """[B,T,V]: for each target if the model generates, for each source token or with T = 1."""
        return self.dense("output", self.features(sources, targets))

    def loss(self, sources: Rows, targets: Rows, **options: Any) -> Array:
        """The cross-entropy under teacher forcing. Options are those of `cross_entropy`."""
        tokens, lengths, _ = self.kit.padded(targets, "targets")
        return self.ops.cross_entropy(self.logits(sources, targets), tokens, lengths, **options)

    def dense(self, name: str, x: Array) -> Array:
        return self.ops.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def numpy_weights(self) -> dict[str, Values]:
        return {name: self.kit.library.read(weight) for name, weight in self.weights.items()}


class Generator(System):
    """Targets hold no BOS, and end with EOS where the output is meant to."""

    def encode(self, sources: Rows) -> State:
        raise NotImplementedError

    def step(self, state: State, tokens: Array) -> tuple[Array, State]:
        """Feed tokens [N,1]. Gives features [N,1,H] and the next state."""
        raise NotImplementedError

    def forced(self, sources: Rows, fed: Rows) -> Array:
        """The features of every step at once, without a cache."""
        raise NotImplementedError

    def openers(self, sources: Rows) -> Sequence[int]:
        """What each row is fed first."""
        return [self.config.bos] * len(sources)

    def features(self, sources: Rows, targets: Rows) -> Array:
        if len(targets) != len(sources) or not all(map(len, targets)):
            raise ValueError("each source needs a target of at least one token")
        rows = zip(self.openers(sources), targets, strict=True)
        return self.forced(sources, [[opener, *target[:-1]] for opener, target in rows])

    def select(self, state: Any, rows: Array) -> Any:
        if isinstance(state, tuple):
            return tuple(self.select(part, rows) for part in state)
        return state if state is None or isinstance(state, int) else self.glue.rows(state, rows)

    def decoder(
        self, sources: Rows, observe: Callable[[Array], object] = lambda features: None
    ) -> "SystemDecoder":
        """For any backend's searches. `observe` is shown the features of each step."""
        return SystemDecoder(self, sources, observe)


class SystemDecoder:
    """The protocol's decoder. It never spends a state."""

    def __init__(self, model: Generator, sources: Rows, observe: Callable[[Array], object]) -> None:
        self.batch_size, self.vocab_size = len(sources), model.config.target_vocab
        self.bos, self.eos = model.config.bos, model.config.eos
        self.device = model.kit.library.device
        self.model, self._observe = model, observe
        self._start = model.encode(sources), model.kit.array(np.array(model.openers(sources)))

    def start(self) -> State:
        return self._start

    def step(self, state: State, tokens: Array) -> tuple[Array, State]:
        model, (inner, openers) = self.model, state
        fed = self._indices(tokens) if openers is None else openers
        if not len(fed):  # a search may step once more after its last row has ended
            return model.kit.array(np.empty((0, self.vocab_size))), state
        features, inner = model.step(inner, model.glue.lifted(fed))
        self._observe(features)
        return model.dense("output", model.glue.at(features, 0)), (inner, None)

    def select(self, state: State, rows: Array) -> Any:
        return self.model.select(state, self._indices(rows))

    def _indices(self, given: Array) -> Array:
        """A search may pass lists, or arrays of any integer type."""
        kit = self.model.kit
        values = kit.library.read(given)
        return kit.array(values.astype(np.int64, casting="same_kind" if values.size else "unsafe"))
