"""The recurrent language model and encoder-decoder."""

from collections.abc import Sequence

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import Rows
from seqlaws_impls.models.labellers import Tagger, head_shapes
from seqlaws_impls.models.readers import Reader, cell_shapes, reader_shapes
from seqlaws_impls.models.system import Generator, Shapes, State, dense_shapes


class RecurrentGenerator(Reader, Generator):
    def advance(self, state: State, tokens: Array, steps: int) -> tuple[Array, State]:
        """Feed tokens [N,steps]."""
        raise NotImplementedError

    def step(self, state: State, tokens: Array) -> tuple[Array, State]:
        return self.advance(state, tokens, 1)

    def forced(self, sources: Rows, fed: Rows) -> Array:
        # Padding comes last, so reading it changes nothing before it.
        tokens = self.kit.padded(fed, "targets").tokens
        return self.advance(self.encode(sources), tokens, max(map(len, fed)))[0]

    def run_on(self, table: str, cell: str, state: State, tokens: Array) -> tuple[Array, State]:
        lengths = self.kit.array(np.full(len(tokens), len(tokens[0])))
        return self.recur(cell, self.ops.embed(self.weights[table], tokens), lengths, state)


class LanguageModel(RecurrentGenerator):
    """Reads BOS, a prompt and then the target as one sequence."""

    shapes = staticmethod(Tagger.shapes)

    def openers(self, sources: Rows) -> Sequence[int]:
        if not all(map(len, sources)):
            raise ValueError("each of the sources must have at least one token")
        return [prompt[-1] for prompt in sources]

    def encode(self, sources: Rows) -> State:
        return self.read([[self.config.bos, *prompt[:-1]] for prompt in sources]).finals[0]

    def advance(self, state: State, tokens: Array, steps: int) -> tuple[Array, State]:
        outputs, state = self.run_on("source.table", "forward0", state, tokens)
        return self.glue.tanh(self.dense("head", outputs)), state


class EncoderDecoder(RecurrentGenerator):
    """The context sets the decoder's first state, and joins each of its outputs."""

    @staticmethod
    def shapes(config: Config) -> Shapes:
        size = config.state_width
        shapes = reader_shapes(config) | dense_shapes("bridge", size, size)
        shapes["target.table"] = config.target_vocab, config.width
        shapes |= cell_shapes(config, "decoder", config.width, size) | head_shapes(config, 2 * size)
        if config.context == "attention":
            shapes |= dense_shapes("keys", size, size)
        elif config.context == "additive":
            shapes |= {"w_query": (size, size), "w_key": (size, size), "w_score": (size,)}
        return shapes

    def encode(self, sources: Rows) -> State:
        glue, reading = self.glue, self.read(sources)
        context, states = self.context(reading), glue.join(reading.halves, 2)
        memory: State = (glue.lifted(context),)
        if self.config.context == "attention":
            keys = self.dense("keys", states)
            memory = glue.lifted(keys), glue.lifted(states), reading.source.mask
        elif self.config.context == "additive":
            memory = states, reading.source.lengths
        bridged = self.dense("bridge", context)
        return (glue.tanh(bridged), bridged)[: len(reading.finals[0])], memory

    def advance(self, state: State, tokens: Array, steps: int) -> tuple[Array, State]:
        hidden, memory = state
        outputs, hidden = self.run_on("target.table", "decoder", hidden, tokens)
        joined = self.glue.join([outputs, self.recall(outputs, memory, steps)], 2)
        return self.glue.tanh(self.dense("head", joined)), (hidden, memory)

    def recall(self, queries: Array, memory: State, steps: int) -> Array:
        """[N,steps,H]: the context of each step."""
        glue = self.glue
        if self.config.context == "attention":
            keys, values, mask = memory
            return glue.at(self.ops.attention(glue.lifted(queries), keys, values, mask=mask), 0)
        if self.config.context == "additive":
            weights = [self.weights[name] for name in ("w_query", "w_key", "w_score")]
            attend = self.ops.additive_attention
            found = [attend(glue.at(queries, step), *memory, *weights) for step in range(steps)]
            return glue.join([glue.lifted(context) for context, _ in found], 1)
        return glue.join(memory * steps, 1)
