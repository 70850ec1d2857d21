"""Values small enough to work out on paper, on each bundled backend."""

import importlib
import math

import numpy as np
import pytest
from pytest import approx

from seqlaws.protocol import RecurrentWeights

EOS, A, B, C = range(4)
VOCAB_SIZE = 24  # Enough for left-over probability to be spread thinly.


@pytest.fixture(params=["python", "numpy", "torch"])
def backend(request):
    return importlib.import_module(f"seqlaws_impls.{request.param}")


def array(backend, values):
    values = np.array(values)
    if backend.array_library == "python":
        return values.tolist()
    return importlib.import_module(backend.array_library).asarray(values)


def to_four_places(expected):
    return approx(np.array(expected), abs=5e-5)


class TableDecoder:
    """One source, whose table maps a prefix to some probabilities. Other tokens share the rest."""

    batch_size, vocab_size, bos, eos = 1, VOCAB_SIZE, EOS, EOS

    def __init__(self, backend, table):
        self.backend, self.table = backend, table

    def start(self):
        return [()]

    def step(self, state, tokens):
        state = [(*fed, int(token)) for fed, token in zip(state, tokens, strict=True)]
        return array(self.backend, [self.logits_after(fed[1:]) for fed in state]), state

    def select(self, state, rows):
        return [state[row] for row in rows]

    def logits_after(self, prefix):
        named = self.table.get(prefix, {})
        share = (1 - sum(named.values())) / (VOCAB_SIZE - len(named))
        with np.errstate(divide="ignore"):
            return np.log([named.get(token, share) for token in range(VOCAB_SIZE)])


def targets_with_probabilities(backend, probabilities):
    """The logits, targets and lengths of one sequence whose steps have these probabilities."""
    logits = [[[math.log(p), math.log(1 - p)] for p in probabilities]]
    steps = len(probabilities)
    return array(backend, logits), array(backend, [[0] * steps]), array(backend, [steps])


def scalar_rnn(backend, inputs, length, h0):
    """Runs h_t = tanh(2 x_t + h_(t-1)) over one row."""
    weights = RecurrentWeights(*(array(backend, w) for w in ([[2.0]], [[1.0]], [0.0], [0.0])))
    x = array(backend, [[[value] for value in inputs]])
    return backend.rnn(x, array(backend, [length]), weights, h0=array(backend, [[h0]]))


def every_search(backend, decoder, max_length):
    return [
        backend.greedy_search(decoder, max_length=max_length)[0],
        backend.sample_search(decoder, max_length=max_length, seed=0)[0],
        *backend.beam_search(decoder, beam_width=2, max_length=max_length)[0],
    ]


def test_softmax_of_two_one_zero(backend):
    probabilities = backend.softmax(array(backend, [2.0, 1.0, 0.0]))
    assert np.asarray(probabilities) == to_four_places([0.6652, 0.2447, 0.0900])


def test_greedy_takes_the_first_of_two_one_zero(backend):
    decoder = TableDecoder(backend, {})
    decoder.vocab_size, decoder.eos = 3, 2
    decoder.logits_after = lambda prefix: [2.0, 1.0, 0.0]
    [(tokens, score)] = backend.greedy_search(decoder, max_length=1)
    assert tokens == [0]
    assert math.exp(score) == to_four_places(0.6652)


def test_step_probabilities_multiply(backend):
    [log_prob] = backend.sequence_log_prob(*targets_with_probabilities(backend, [0.5, 0.4, 0.25]))
    assert math.exp(log_prob) == approx(0.05)
    assert float(log_prob) == to_four_places(-2.9957)


@pytest.mark.parametrize(
    ("reduction", "loss"), [("sum", 2.9957), ("sequence_mean", 2.9957), ("token_mean", 0.9986)]
)
def test_loss_is_summed_or_averaged_by_sequence_or_by_token(backend, reduction, loss):
    arguments = targets_with_probabilities(backend, [0.5, 0.4, 0.25])
    assert float(backend.cross_entropy(*arguments, reduction=reduction)) == to_four_places(loss)


def test_a_beam_finds_the_path_that_greedy_misses(backend):
    decoder = TableDecoder(backend, {(): {A: 0.5, B: 0.4}, (A,): {C: 0.3}, (B,): {C: 0.5}})
    assert backend.greedy_search(decoder, max_length=2) == [([A, C], approx(math.log(0.15)))]
    [[best, _]] = backend.beam_search(decoder, beam_width=2, max_length=2)
    assert best == ([B, C], approx(math.log(0.20)))


def test_a_beam_of_two_keeps_the_best_two_of_all_extensions(backend):
    table = {(): {A: 0.3, B: 0.2, C: 0.15}, (A,): {B: 0.4, C: 0.1}, (B,): {A: 0.3, C: 0.25}}
    [kept] = backend.beam_search(TableDecoder(backend, table), beam_width=2, max_length=2)
    assert kept == [([A, B], approx(math.log(0.12))), ([B, A], approx(math.log(0.06)))]


def test_one_decoder_step(backend):
    [[[embedding]]] = backend.embed(array(backend, [[0.7], [0.1]]), array(backend, [[1]]))
    _, h = scalar_rnn(backend, [float(embedding)], length=1, h0=0.5)
    logit = backend.linear(h, array(backend, [[3.0]]), array(backend, [-0.5]))
    assert np.asarray(h) == to_four_places([[0.6044]])
    assert np.asarray(logit) == to_four_places([[1.3131]])


def test_each_rnn_step_reads_the_state_before_it(backend):
    _, h = scalar_rnn(backend, [0.1, 0.3], length=2, h0=0.5)
    assert float(h[0][0]) == approx(math.tanh(0.6 + math.tanh(0.2 + 0.5)))


def test_twenty_halves_in_log_space(backend):
    [log_prob] = backend.sequence_log_prob(*targets_with_probabilities(backend, [0.5] * 20))
    assert float(log_prob) == to_four_places(-13.8629)
    assert math.exp(log_prob) == approx(9.5367e-7, rel=1e-5)


@pytest.mark.parametrize(
    ("steps", "expected", "product"), [(130, -90.109, 7.3e-40), (150, -103.972, 0.0)]
)
def test_log_space_outlasts_float32(backend, steps, expected, product):
    """In float32 the product of 130 halves is subnormal, and that of 150 is zero."""
    [log_prob] = backend.sequence_log_prob(*targets_with_probabilities(backend, [0.5] * steps))
    assert float(log_prob) == approx(expected, abs=5e-4)
    assert float(np.float32(0.5**steps)) == approx(product, rel=0.01, abs=0)


def test_a_sentence_holds_fewer_bits_than_its_context_vector(backend):
    """Fifty tokens out of 10,000, against 512 float32 values."""
    lengths = array(backend, [50])
    logits, targets = array(backend, np.zeros((1, 50, 10_000))), array(backend, [[0] * 50])
    [log_prob] = backend.sequence_log_prob(logits, targets, lengths)
    context = backend.pool(array(backend, np.zeros((1, 50, 512), np.float32)), lengths)
    assert -float(log_prob) / math.log(2) == approx(664.39, abs=5e-3)
    assert 8 * np.asarray(context, np.float32).nbytes == 16_384


@pytest.mark.parametrize("mode", ["last", "mean", "max", "sum"])
def test_the_pooled_context_of_one_token_is_its_state(backend, mode):
    states, h = scalar_rnn(backend, [-0.4, 9.0], length=1, h0=0.0)
    context = backend.pool(states, array(backend, [1]), mode=mode)
    assert float(context[0][0]) == float(h[0][0]) == approx(math.tanh(-0.8))


def test_the_attended_context_of_one_token_is_its_state(backend):
    states, h = scalar_rnn(backend, [-0.4, 9.0], length=1, h0=0.0)
    matrix, vector = array(backend, [[0.3]]), array(backend, [2.0])
    context, weights = backend.additive_attention(
        h, states, array(backend, [1]), matrix, matrix, vector
    )
    assert float(context[0][0]) == float(h[0][0])
    assert np.asarray(weights).tolist() == [[1, 0]]


def test_an_empty_source_is_refused(backend):
    with pytest.raises(ValueError, match="lengths"):
        scalar_rnn(backend, [], length=0, h0=0.0)


def test_eos_at_once_gives_one_token(backend):
    decoder = TableDecoder(backend, {(): {EOS: 1.0}})
    assert every_search(backend, decoder, max_length=5) == [([EOS], 0.0)] * 3


def test_without_eos_a_search_stops_at_the_cap(backend):
    decoder = TableDecoder(backend, {(A,) * length: {A: 1.0} for length in range(9)})
    assert every_search(backend, decoder, max_length=5) == [([A] * 5, 0.0)] * 3
