"""The training loop, the dictionary, and the measuring of claims."""

from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import seqlaws
from seqlaws.claims import CLAIMS_FORMAT, Claims
from seqlaws.files import as_json
from seqlaws_benchmarks.claims.bottleneck import source_bits
from seqlaws_benchmarks.claims.evidence import finding, stacked
from seqlaws_benchmarks.claims.measuring import EXPERIMENTS
from seqlaws_benchmarks.training.dictionary import EOS, Word, dictionary
from seqlaws_benchmarks.training.loop import Schedule, train
from seqlaws_benchmarks.training.pronunciation import agreement, word_error_rate
from seqlaws_impls.models import Config, build, initial_weights

METHODS = ["teacher_forcing", "scheduled_sampling", "professor_forcing"]
CONFIG = Config("encoder_decoder", 5, 5, 8, 12, context="attention")
REVERSALS = [((a, b), (b, a, 1)) for a in (2, 3, 4) for b in (2, 3, 4)] + [((2,), (2, 1))]


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize(
    ("config", "method"),
    [*((CONFIG, method) for method in METHODS), (Config("transformer", 5, 5, 16), METHODS[0])],
)
def test_a_model_learns_to_reverse(config, method):
    model = build(config, train(config, REVERSALS, Schedule(120, 10, 0.03, method=method)))
    words = [Word("", source, ((9,), target)) for source, target in REVERSALS]
    assert word_error_rate(model, words) == 0
    assert word_error_rate(model, [Word("", (2, 3), ((2, 3, 1),))]) == 1


@pytest.mark.parametrize("method", METHODS)
def test_an_interrupted_run_ends_as_an_unbroken_one_does(method):
    def interrupt(step, loss):
        if step == 7:
            raise KeyboardInterrupt

    schedule, seen = Schedule(12, 4, method=method), []
    with pytest.raises(KeyboardInterrupt):
        train(CONFIG, REVERSALS, schedule, checkpoint="run", save_every=5, progress=interrupt)
    resumed = train(
        CONFIG, REVERSALS, schedule, checkpoint="run", progress=lambda *s: seen.append(s)
    )
    unbroken = train(CONFIG, REVERSALS, schedule)
    assert seen[0][0] == 6
    assert all(np.array_equal(resumed[name], unbroken[name]) for name in unbroken)


def test_another_run_s_checkpoint_is_refused_and_kept():
    train(CONFIG, REVERSALS, Schedule(2), checkpoint="run")
    before = Path("run").read_bytes()
    with pytest.raises(seqlaws.UsageError, match="another config, schedule, data"):
        train(CONFIG, REVERSALS[1:], Schedule(2), checkpoint="run")
    assert Path("run").read_bytes() == before


def test_a_checkpoint_takes_the_same_run_in_any_order_and_containers():
    start, seen = initial_weights(CONFIG), []
    train(CONFIG, [([2, 3], [3, 4])], Schedule(2), start=start, checkpoint="run")
    again = {"start": dict(reversed(start.items())), "progress": lambda *step: seen.append(step)}
    train(CONFIG, [(range(2, 4), np.array([3, 4]))], Schedule(2), checkpoint="run", **again)
    assert not seen


@pytest.mark.parametrize("example", [((), (1,)), ((2,), (5,)), ((2,), 1), ((2.0,), (1,))])
def test_a_bad_example_is_named_before_training(example):
    with pytest.raises(seqlaws.UsageError, match="example 10 "):
        train(CONFIG, [*REVERSALS, example], Schedule(1, batch_size=1))


@pytest.mark.parametrize(
    "choice", [{"steps": 1e1}, {"learning_rate": -1}, {"weight_decay": np.nan}]
)
def test_a_senseless_schedule_is_refused(choice):
    with pytest.raises(seqlaws.UsageError, match=next(iter(choice))):
        Schedule(**{"steps": 1} | choice)


def test_divergence_is_named():
    with pytest.raises(seqlaws.UsageError, match="diverged"):
        train(CONFIG, REVERSALS, Schedule(50, learning_rate=1e30))


def test_the_dictionary_is_split_by_word_without_stress():
    data = dictionary()
    words = [*data.training, *data.validation, *data.test]
    assert len({word.spelling for word in words}) == len(words) > 120_000
    (either,) = (word for word in words if word.spelling == "either")
    ways = {" ".join(data.phonemes[token] for token in way[:-1]) for way in either.pronunciations}
    assert ways == {"IY DH ER", "AY DH ER"}
    assert (len(data.phonemes), either.pronunciations[0][-1]) == (41, EOS)


def test_only_equal_scores_excuse_other_tokens():
    beam = [([2, 1], -1.0), ([3, 1], -1.00001)]
    assert agreement(beam, beam) == "the same"
    assert agreement(beam, [([3, 1], -1.0), ([2, 1], -1.0)]) == "tied"
    assert agreement(beam, [([2, 1], -1.0), ([4, 1], -1.2)]) == "different"


def test_the_worked_bit_count():
    assert source_bits(10_000, 50) == pytest.approx(664.39, abs=0.005)


def test_a_finding_holds_only_if_its_whole_interval_does():
    assert finding("", [1.0, 1.1, 1.2]).holds
    assert not finding("", [0.1, 1.0, 3.0]).holds


def test_every_claim_is_measured_drawn_and_judged(run):
    runs = [stacked([one.measure(seed, 0.005) for seed in (0, 1)]) for one in EXPERIMENTS]
    claims = [c for one, own in zip(EXPERIMENTS, runs, strict=True) for c in one.claims(own)]
    Path("claims.json").write_bytes(as_json(Claims(CLAIMS_FORMAT, 2, True, {}, claims)))
    code, out, _ = run("report", "claims.json", "--html", "page.html")
    assert (code, len(claims)) == (0, 7)
    assert "DOES NOT HOLD: The bottleneck" in out
    page = Path("page.html").read_text()
    for chart in ("Gradient against distance", "Accuracy against length", "Attention map"):
        assert f'aria-label="{chart}' in page


def test_claims_of_format_1_open(run):
    code, out, _ = run("report", Path(__file__).with_name("claims_format_1.json"))
    assert (code, "HOLDS IN PART: A fixed context" in out, "664.4" in out) == (0, True, True)
