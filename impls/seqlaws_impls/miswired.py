"""The gallery's models: right operations, wired wrongly. Each class is named for its one defect."""

from collections.abc import Callable
from typing import Any, TypeVar

from seqlaws.protocol import Array
from seqlaws_impls.models.kit import Rows
from seqlaws_impls.models.labellers import Classifier, Tagger, TwoWayLanguageModel
from seqlaws_impls.models.readers import Reading
from seqlaws_impls.models.recurrent_generators import EncoderDecoder, LanguageModel
from seqlaws_impls.models.specimens import CONFIGS, specimen
from seqlaws_impls.models.subjects import Labelling
from seqlaws_impls.models.system import State, System
from seqlaws_impls.models.transformer import Transformer

Kind = TypeVar("Kind", bound=type[System])

# Each gives the model for a seed.
MISWIRED: dict[str, Callable[[int], Labelling]] = {}


def miswired(config: str, backend: str = "numpy") -> Callable[[Kind], Kind]:
    def enter(kind: Kind) -> Kind:
        MISWIRED[kind.__name__] = lambda seed: specimen(CONFIGS[config], backend, None, seed, kind)
        return kind

    return enter


@miswired("LSTM language model")
class LabelsNotShifted(LanguageModel):
    def features(self, sources: Rows, targets: Rows) -> Array:
        return self.forced(sources, targets)


@miswired("encoder-decoder, attention")
class LabelsNotShiftedInTheLoss(EncoderDecoder):
    def loss(self, sources: Rows, targets: Rows, **options: Any) -> Array:
        tokens, lengths, _ = self.kit.padded(targets, "targets")
        logits = self.dense("output", self.forced(sources, targets))
        return self.ops.cross_entropy(logits, tokens, lengths, **options)


@miswired("two-way RNN language model")
class SeesTheTokenThatItPredicts(TwoWayLanguageModel):
    states = Tagger.states


@miswired("two-way GRU tagger")
class LossCountsPadding(Tagger):
    def loss(self, sources: Rows, targets: Rows, **options: Any) -> Array:
        longest = max(map(len, targets))
        padded = [[*row, *[0] * (longest - len(row))] for row in targets]
        return System.loss(self, sources, padded, **options)


@miswired("encoder-decoder, last state")
class ContextTakenFromPadding(EncoderDecoder):
    def context(self, reading: Reading) -> Array:
        forward, backward = reading.halves
        return self.glue.join([self.glue.at(forward, -1), self.glue.at(backward, 0)], 1)


@miswired("two-way LSTM classifier")
class BackwardStateTakenAtTheEnd(Classifier):
    def context(self, reading: Reading) -> Array:
        return self.ops.pool(self.glue.join(reading.halves, 2), reading.source.lengths, mode="last")


@miswired("encoder-decoder, attention")
class AttendsToPadding(EncoderDecoder):
    def recall(self, queries: Array, memory: State, steps: int) -> Array:
        return super().recall(queries, (*memory[:2], None), steps)


@miswired("Transformer")
class NoCausalMask(Transformer):
    is_causal = False


@miswired("Transformer")
class CachedStepsStayAtPositionZero(Transformer):
    def embedded(self, side: str, tokens: Array, start: int) -> Array:
        return super().embedded(side, tokens, 0)


@miswired("LSTM language model")
class CellNotReordered(LanguageModel):
    def select(self, state: Any, rows: Array) -> Any:
        (h, c), openers = state
        c = c if len(c) == len(rows) else c[rows]
        return (h[rows], c), None if openers is None else openers[rows]


@miswired("encoder-decoder, mean")
class TargetCutToTheSource(EncoderDecoder):
    def forced(self, sources: Rows, fed: Rows) -> Array:
        return self.glue.at(super().forced(sources, fed), slice(max(map(len, sources))))


@miswired("RNN classifier")
class EmptySourceGetsPadding(Classifier):
    def read(self, sources: Rows) -> Reading:
        return super().read([source or [0] for source in sources])


@miswired("two-way GRU tagger")
class OneTokenSqueezedAway(Tagger):
    def states(self, sources: Rows) -> Array:
        states = super().states(sources)
        return states[:, 0] if len(states[0]) == 1 else states


@miswired("RNN classifier")
class OneBackendReadsBackward(Classifier):
    def read(self, sources: Rows) -> Reading:
        return super().read([s[::-1] if self.kit.library.name == "python" else s for s in sources])


@miswired("encoder-decoder, max", "torch")
class StateDetachedBetweenSteps(EncoderDecoder):
    def step(self, state: State, tokens: Array) -> tuple[Array, State]:
        features, (hidden, memory) = super().step(state, tokens)
        is_tracked = self.kit.library.has_autodiff
        return features, (tuple(h.detach() if is_tracked else h for h in hidden), memory)


@miswired("two-way LSTM classifier", "torch")
class EncoderGetsNoGradient(Classifier):
    def recur(
        self, name: str, x: Array, lengths: Array, state: State = (), reverse: bool = False
    ) -> tuple[Array, State]:
        outputs, final = super().recur(name, x, lengths, state, reverse)
        is_cut = self.kit.library.has_autodiff and not state
        return outputs, tuple(one.detach() if is_cut else one for one in final)
