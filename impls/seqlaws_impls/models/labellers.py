"""The models that label a source, or each of its tokens, through a tanh layer."""

from typing import Any

import numpy as np

from seqlaws.protocol import Array
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import Rows
from seqlaws_impls.models.readers import Reader, reader_shapes
from seqlaws_impls.models.system import Shapes, System, dense_shapes


def head_shapes(config: Config, inputs: int) -> Shapes:
    width = config.state_width
    return dense_shapes("head", width, inputs) | dense_shapes("output", config.target_vocab, width)


class FeedForward(System):
    @staticmethod
    def shapes(config: Config) -> Shapes:
        table = config.source_vocab, config.width
        return {"source.table": table, **head_shapes(config, config.width)}

    def features(self, sources: Rows, targets: Rows) -> Array:
        tokens, lengths, _ = self.kit.padded(sources, "sources")
        embedded = self.ops.embed(self.weights["source.table"], tokens)
        bag = self.ops.pool(embedded, lengths, mode=self.config.context or "mean")
        return self.glue.lifted(self.glue.tanh(self.dense("head", bag)))


class Tagger(Reader):
    @staticmethod
    def shapes(config: Config) -> Shapes:
        return reader_shapes(config) | head_shapes(config, config.state_width)

    def features(self, sources: Rows, targets: Rows) -> Array:
        return self.glue.tanh(self.dense("head", self.states(sources)))

    def states(self, sources: Rows) -> Array:
        return self.glue.join(self.read(sources).halves, 2)

    def loss(self, sources: Rows, targets: Rows, **options: Any) -> Array:
        is_per_token = self.config.system != "classifier"
        if is_per_token and list(map(len, sources)) != list(map(len, targets)):
            raise ValueError("each source needs a target of its own length")
        return super().loss(sources, targets, **options)


class Classifier(Tagger):
    def states(self, sources: Rows) -> Array:
        return self.glue.lifted(self.context(self.read(sources)))


class TwoWayLanguageModel(Tagger):
    """Predicts each token from those on both sides of it, and so cannot generate."""

    def states(self, sources: Rows) -> Array:
        glue, (forward, backward) = self.glue, self.read(sources).halves
        nothing = self.kit.array(np.zeros((len(sources), 1, self.config.hidden)))
        before = glue.join([nothing, glue.at(forward, slice(-1))], 1)
        after = glue.join([glue.at(backward, slice(1, None)), nothing], 1)  # padding is zeros too
        return glue.join([before, after], 2)
