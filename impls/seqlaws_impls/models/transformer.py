"""An encoder-decoder Transformer, with layer norm first and sinusoidal positions."""

import numpy as np

from seqlaws.protocol import Array, MultiHeadWeights
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.kit import Rows
from seqlaws_impls.models.system import Generator, Shapes, State, dense_shapes


class Transformer(Generator):
    is_causal = True

    @staticmethod
    def shapes(config: Config) -> Shapes:
        width = config.width
        shapes = dense_shapes("output", config.target_vocab, width)
        shapes["source.table"] = config.source_vocab, width
        shapes["target.table"] = config.target_vocab, width
        norms = ["source", "target"]
        for layer in range(config.layers):
            for block in (f"source{layer}.self", f"target{layer}.self", f"target{layer}.cross"):
                norms.append(block)
                for part in "qkvo":
                    shapes |= dense_shapes(f"{block}.{part}", width, width)
            for block in (f"source{layer}.feed", f"target{layer}.feed"):
                norms.append(block)
                shapes |= dense_shapes(f"{block}.up", config.hidden, width)
                shapes |= dense_shapes(f"{block}.down", width, config.hidden)
        return shapes | {f"{name}.{part}": (width,) for name in norms for part in ("gain", "shift")}

    def forced(self, sources: Rows, fed: Rows) -> Array:
        memory, mask = self._memory(sources)
        x = self.embedded("target", self.kit.padded(fed, "targets").tokens, 0)
        for layer in range(self.config.layers):
            x = self._attended(f"target{layer}.self", x, None, None, self.is_causal)
            x = self._attended(f"target{layer}.cross", x, memory, mask)
            x = self._fed_forward(f"target{layer}.feed", x)
        return self._normed("target", x)

    def encode(self, sources: Rows) -> State:
        """The position, the mask, and each layer's keys and values of source and target."""
        (memory, mask), layers = self._memory(sources), range(self.config.layers)
        sourced = tuple(self._keys_and_values(f"target{layer}.cross", memory) for layer in layers)
        return 0, mask, sourced, ()

    def step(self, state: State, tokens: Array) -> tuple[Array, State]:
        position, mask, sourced, cache = state
        x, grown = self.embedded("target", tokens, position), []
        for layer in range(self.config.layers):
            own, cross = f"target{layer}.self", f"target{layer}.cross"
            normed = self._normed(own, x)
            seen = self._keys_and_values(own, normed)
            if cache:
                seen = tuple(self.glue.join(p, 2) for p in zip(cache[layer], seen, strict=True))
            grown.append(seen)
            x = self.glue.add(x, self._from_cache(own, normed, seen, None))
            x = self.glue.add(
                x, self._from_cache(cross, self._normed(cross, x), sourced[layer], mask)
            )
            x = self._fed_forward(f"target{layer}.feed", x)
        return self._normed("target", x), (position + 1, mask, sourced, tuple(grown))

    def embedded(self, side: str, tokens: Array, start: int) -> Array:
        channel, time = np.arange(self.config.width), start + np.arange(len(tokens[0]))
        angles = time[:, None] / 10_000 ** (channel // 2 * 2 / self.config.width)
        waves = np.where(channel % 2, np.cos(angles), np.sin(angles))
        positions = self.kit.array(np.broadcast_to(waves, (len(tokens), *waves.shape)))
        return self.glue.add(self.ops.embed(self.weights[f"{side}.table"], tokens), positions)

    def _memory(self, sources: Rows) -> tuple[Array, Array]:
        tokens, _, mask = self.kit.padded(sources, "sources")
        x = self.embedded("source", tokens, 0)
        for layer in range(self.config.layers):
            x = self._attended(f"source{layer}.self", x, None, mask)
            x = self._fed_forward(f"source{layer}.feed", x)
        return self._normed("source", x), mask

    def _normed(self, name: str, x: Array) -> Array:
        return self.ops.layer_norm(x, self.weights[f"{name}.gain"], self.weights[f"{name}.shift"])

    def _fed_forward(self, name: str, x: Array) -> Array:
        inner = self.glue.relu(self.dense(f"{name}.up", self._normed(name, x)))
        return self.glue.add(x, self.dense(f"{name}.down", inner))

    def _attended(
        self, name: str, x: Array, memory: Array | None, mask: Array | None, causal: bool = False
    ) -> Array:
        """With no memory, x attends to itself."""
        names = [f"{name}.{part}.{kind}" for kind in ("weight", "bias") for part in "qkvo"]
        weights, normed = MultiHeadWeights(*(self.weights[n] for n in names)), self._normed(name, x)
        memory = normed if memory is None else memory
        found = self.ops.multi_head_attention(
            normed, memory, weights, self.config.heads, mask=mask, causal=causal
        )
        return self.glue.add(x, found)

    def _heads(self, name: str, x: Array) -> Array:
        return self.glue.split_heads(self.dense(name, x), self.config.heads)

    def _keys_and_values(self, name: str, x: Array) -> State:
        return self._heads(f"{name}.k", x), self._heads(f"{name}.v", x)

    def _from_cache(self, name: str, x: Array, cached: State, mask: Array | None) -> Array:
        found = self.ops.attention(self._heads(f"{name}.q", x), *cached, mask=mask)
        return self.dense(f"{name}.o", self.glue.merge_heads(found))
