"""Reading a source with recurrent layers, in one direction or both."""

from typing import NamedTuple

from seqlaws.protocol import Array, RecurrentWeights
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import Padded, Rows
from seqlaws_impls.models.system import Shapes, State, System

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class Reading(NamedTuple):
    source: Padded
    halves: list[Array]  # each direction's states [B,T,H]
    finals: list[State]  # and its h, with an LSTM's c, after the last position that it read


def cell_shapes(config: Config, name: str, inputs: int, hidden: int) -> Shapes:
    rows = _GATES[config.cell] * hidden
    shapes = RecurrentWeights((rows, inputs), (rows, hidden), (rows,), (rows,))
    return {f"{name}.{field}": shape for field, shape in shapes._asdict().items()}


def _directions(config: Config) -> tuple[str, ...]:
    return ("forward", "backward") if config.bidirectional else ("forward",)


def reader_shapes(config: Config) -> Shapes:
    shapes: Shapes = {"source.table": (config.source_vocab, config.width)}
    for layer in range(config.layers):
        inputs = config.state_width if layer else config.width
        for direction in _directions(config):
            shapes |= cell_shapes(config, f"{direction}{layer}", inputs, config.hidden)
    return shapes


class Reader(System):
    def recur(
        self, name: str, x: Array, lengths: Array, state: State = (), reverse: bool = False
    ) -> tuple[Array, State]:
        weights = (self.weights[f"{name}.{field}"] for field in RecurrentWeights._fields)
        initial = dict(zip(("h0", "c0"), state, strict=False))
        layer = getattr(self.ops, self.config.cell)
        outputs, *final = layer(x, lengths, RecurrentWeights(*weights), reverse=reverse, **initial)
        return outputs, tuple(final)

    def read(self, sources: Rows) -> Reading:
        source = self.kit.padded(sources, "sources")
        halves = [self.ops.embed(self.weights["source.table"], source.tokens)]
        finals: list[State] = []
        for layer in range(self.config.layers):
            x, halves, finals = self.glue.join(halves, 2), [], []
            for direction in _directions(self.config):
                name, reverse = f"{direction}{layer}", direction == "backward"
                outputs, final = self.recur(name, x, source.lengths, reverse=reverse)
                halves.append(outputs)
                finals.append(final)
        return Reading(source, halves, finals)

    def context(self, reading: Reading) -> Array:
        """[B,H], whatever the lengths. A model that attends starts from the last state too."""
        mode = self.config.context
        if mode is None or mode == "last" or self.config.attends:
            return self.glue.join([h for h, *_ in reading.finals], 1)
        return self.ops.pool(self.glue.join(reading.halves, 2), reading.source.lengths, mode=mode)
