"""The functions that a backend may offer, as types.

A backend is a module or an object with any subset of `Backend`'s functions. It inherits from
nothing and need not import this file. The harness reads argument names, option defaults and the
reference page from the signatures here. Only the standard library is imported.

Sizes: B batch, T time, V vocabulary, I input width, O output width, H hidden width.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

# A NumPy, torch or jax array, or nested lists: whatever the backend's `array_library` names.
Array: TypeAlias = Any

# The tokens (without BOS) and their score.
Hypothesis: TypeAlias = tuple[Sequence[int], float]


class RecurrentWeights(NamedTuple):
    """One recurrent layer with G gates stacked on the first axis: 1 RNN, 3 GRU, 4 LSTM."""

    w_ih: Array  # [G*H, I]
    w_hh: Array  # [G*H, H]
    b_ih: Array  # [G*H]
    b_hh: Array  # [G*H]


class MultiHeadWeights(NamedTuple):
    """The four projections of multi-head attention: matrices [E, E] and biases [E]."""

    w_q: Array
    w_k: Array
    w_v: Array
    w_o: Array
    b_q: Array
    b_k: Array
    b_v: Array
    b_o: Array


class Decoder(Protocol):
    """A model that already holds its encoded sources. `bos` may equal `eos`.

    A real model may spend the state given to `step` or `select`, so use each state once.
    """

    @property
    def batch_size(self) -> int: ...

    @property
    def vocab_size(self) -> int: ...

    @property
    def bos(self) -> int: ...

    @property
    def eos(self) -> int: ...

    def start(self) -> Any:
        """An opaque state with one row for each source."""

    def step(self, state: Any, tokens: Array) -> tuple[Array, Any]:
        """Feed tokens [N], BOS first. Returns unnormalised logits [N,V] and the next state."""

    def select(self, state: Any, rows: Array) -> Any:
        """The state made of these rows, which may be reordered, repeated or left out."""


class Backend(Protocol):
    """Every operation that the harness knows."""

    def softmax(self, x: Array, *, axis: int = -1) -> Array:
        """exp(x), normalised along `axis`."""

    def log_softmax(self, x: Array, *, axis: int = -1) -> Array:
        """The logarithm of the softmax, finite wherever x is."""

    def sequence_log_prob(self, logits: Array, targets: Array, lengths: Array) -> Array:
        """[B,T,V], [B,T], [B] -> [B]: the targets' log-softmax, summed over real positions."""

    def cross_entropy(
        self,
        logits: Array,
        targets: Array,
        lengths: Array,
        *,
        reduction: str = "token_mean",
        label_smoothing: float = 0.0,
    ) -> Array:
        """[B,T,V], [B,T], [B] -> the loss of the real positions.

        `reduction` is "token_mean" (divide the sum by the number of real tokens), "sequence_mean"
        (divide it by B), "sum", or "none" ([B,T], 0 at padding). Smoothing is shared among all V
        classes.
        """

    def embed(self, table: Array, tokens: Array) -> Array:
        """[V,I], [B,T] -> [B,T,I]: each token's row of the table."""

    def linear(self, x: Array, weight: Array, bias: Array) -> Array:
        """[...,I], [O,I], [O] -> [...,O]: x times the transposed weight, plus the bias."""

    def layer_norm(self, x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
        """(x - mean) / sqrt(variance + eps) * gain + bias over the last axis; biased variance."""

    def pool(self, states: Array, lengths: Array, *, mode: str = "last") -> Array:
        """[B,T,H], [B] -> [B,H]: the "last", "mean", "max" or "sum" of the real positions."""

    def rnn(
        self,
        x: Array,
        lengths: Array,
        weights: RecurrentWeights,
        *,
        h0: Array | None = None,
        reverse: bool = False,
    ) -> tuple[Array, Array]:
        """[B,T,I], [B] -> outputs [B,T,H] and h [B,H], by the equations of torch.nn.RNN (tanh).

        A missing state is zeros, and outputs are 0 at padding. `reverse` reads each row from its
        last real position down to 0 and leaves each output at its own position. The final state
        follows the last position read.
        """

    def gru(
        self,
        x: Array,
        lengths: Array,
        weights: RecurrentWeights,
        *,
        h0: Array | None = None,
        reverse: bool = False,
    ) -> tuple[Array, Array]:
        """As `rnn`, by the equations of torch.nn.GRU, with gates in the order r, z, n."""

    def lstm(
        self,
        x: Array,
        lengths: Array,
        weights: RecurrentWeights,
        *,
        h0: Array | None = None,
        c0: Array | None = None,
        reverse: bool = False,
    ) -> tuple[Array, Array, Array]:
        """As `rnn`, by the equations of torch.nn.LSTM (gates i, f, g, o). Returns outputs, h, c."""

    def attention(
        self,
        q: Array,
        k: Array,
        v: Array,
        *,
        mask: Array | None = None,
        causal: bool = False,
        scale: float | None = None,
    ) -> Array:
        """[B,Hq,Lq,D], [B,Hkv,Lk,D], [B,Hkv,Lk,Dv] -> [B,Hq,Lq,Dv]: scaled dot-product attention.

        `mask` broadcasts to [B,Hq,Lq,Lk]; True attends. `causal` shows query i the keys 0..i, on
        top of the mask. A query that sees no key gives zeros. `scale` defaults to 1/sqrt(D). Hq is
        a multiple of Hkv, and neighbouring query heads share a key head.
        """

    def additive_attention(
        self,
        query: Array,
        keys: Array,
        lengths: Array,
        w_query: Array,
        w_key: Array,
        w_score: Array,
    ) -> tuple[Array, Array]:
        """[B,Q], [B,T,K], [B], [A,Q], [A,K], [A] -> context [B,K] and weights [B,T].

        A key scores w_score . tanh(w_query query + w_key key). Weights are 0 at padding, and the
        context is the keys' weighted sum.
        """

    def multi_head_attention(
        self,
        x: Array,
        memory: Array,
        weights: MultiHeadWeights,
        heads: int,
        *,
        mask: Array | None = None,
        causal: bool = False,
    ) -> Array:
        """[B,Lq,E], [B,Lk,E] -> [B,Lq,E]: project, attend in each head, project again.

        Head h owns the h-th run of E/heads channels. Self-attention passes x as `memory`. A query
        that sees no key gives zeros before the output projection.
        """

    def sampling_probs(
        self,
        logits: Array,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> Array:
        """[B,V] -> [B,V]: temperature, then top-k, then top-p, renormalising after each.

        Ties with the k-th logit stay. Top-p keeps the fewest likeliest tokens whose mass reaches
        p, choosing freely among ties.
        """

    def unroll(self, decoder: Decoder, targets: Array, *, teacher: Array | None = None) -> Array:
        """[B,T] -> logits [B,T,V]. Step 0 is fed BOS.

        After step t, row b is fed targets[b,t] where teacher[b,t] is True, and otherwise its own
        argmax. No `teacher` means teacher forcing throughout.
        """

    def greedy_search(self, decoder: Decoder, *, max_length: int) -> Sequence[Hypothesis]:
        """B pairs (tokens, score), taking the likeliest token at each step.

        Tokens end with their only EOS, or number `max_length` and hold none. The score is the sum
        of the unfiltered log-softmax over the tokens, EOS included, as a Python float.
        """

    def sample_search(
        self,
        decoder: Decoder,
        *,
        max_length: int,
        seed: int,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
    ) -> Sequence[Hypothesis]:
        """As `greedy_search`, drawing each token from `sampling_probs`.

        Draws are independent across rows, steps and seeds, and one seed gives one result.
        """

    def beam_search(
        self, decoder: Decoder, *, beam_width: int, max_length: int, length_penalty: float = 0.0
    ) -> Sequence[Sequence[Hypothesis]]:
        """B lists of pairs (tokens, score / len(tokens) ** length_penalty), best first.

        Each step ranks all one-token extensions of the live hypotheses by summed log-probability.
        One that ends, by EOS or at the cap, is finished if it ranks in the top `beam_width`; the
        best `beam_width` that do not end stay live. The result is the best `beam_width` finished
        ones, as if the search ran to the cap, and holds none of probability zero.
        """
