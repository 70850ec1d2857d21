"""What a failure tells its reader, and what is kept of it."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import seqlaws
from seqlaws.counterexamples import read_counterexample
from seqlaws.profiles import PROFILES
from seqlaws_impls import numpy as bundled
from seqlaws_reports.summary import causes, failure_lines

SAVED_BY_FORMAT_1 = Path(__file__).parent / "counterexample_format_1.json"


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Shrinking ends by itself here, so what it finds does not depend on the machine's speed."""
    monkeypatch.setitem(PROFILES, "quick", replace(PROFILES["quick"], shrink_seconds=600))


def check(dtypes=("float32",), conventions=None, **function):
    backend = SimpleNamespace(**function, dtypes=dtypes, conventions=conventions or {})
    return seqlaws.check(backend, profile="quick", seed=0)


def only_failure(report):
    (group,) = causes(report)
    assert len(failure_lines(group)) < 25
    return group[0].failure


def test_a_size_threshold_is_found_exactly_even_off_the_ladder():
    def attention(q, k, v):
        return bundled.attention(q, k[:, :, :300], v[:, :, :300])

    failure = only_failure(check(attention=attention))
    assert "holds with 300 keys, fails with 301" in failure.boundary


def test_a_layout_is_named_as_the_cause():
    def softmax(x):
        return bundled.softmax(x.ravel("K").reshape(x.shape))

    failure = only_failure(check(softmax=softmax))
    assert any(line.startswith("only when not contiguous") for line in failure.boundary)


def test_a_dtype_is_named_as_the_cause():
    def pool(states, lengths, *, mode="last"):
        if mode != "mean":
            return bundled.pool(states, lengths, mode=mode)
        total = bundled.pool(states, lengths, mode="sum")
        return (total.astype(float) / lengths[:, None]).astype(states.dtype)

    failure = only_failure(check(("float16", "float64"), pool=pool))
    assert "only in float16" in failure.boundary
    assert "holds without mode" in failure.boundary


def test_the_input_shrinks_to_one_round_number_shared_by_laws_and_dtypes(naive_softmax):
    report = seqlaws.check(naive_softmax, profile="quick", seed=0)
    assert len({result.law for result in report.failures}) > 1
    assert {result.dtype for result in report.failures} == {"float32", "float64"}
    x = read_counterexample(Path(only_failure(report).saved)).case.args["x"]
    assert len(x.values) == 1
    assert x.values[0] == pytest.approx(float(f"{x.values[0]:.3g}"))


def test_faults_with_different_causes_are_shown_apart():
    def pool(states, lengths):
        return bundled.pool(states, np.maximum(lengths, 1), mode="max")

    laws = [group[0].failure.law for group in causes(check(pool=pool))]
    assert laws == ["agrees_with_spec", "source_length_must_be_at_least_one"]


def bottom_right(q, k, v, *, causal=False):
    queries, keys = q.shape[2], k.shape[2]
    mask = np.tri(queries, keys, keys - queries, dtype=bool) if causal else None
    return bundled.attention(q, k, v, mask=mask)


def test_an_undeclared_convention_is_suggested_and_then_passes():
    declare = only_failure(check(attention=bottom_right)).declare
    assert declare == {"causal_alignment": "bottom_right"}
    assert check(attention=bottom_right, conventions=declare).passed


def test_a_declared_convention_is_enforced():
    report = check(attention=bundled.attention, conventions={"causal_alignment": "bottom_right"})
    assert not report.passed


def test_no_convention_is_suggested_for_a_plain_fault():
    def attention(q, k, v, *, causal=False):
        return bundled.attention(q, k, v)

    assert only_failure(check(attention=attention)).declare is None


def test_a_search_shows_only_the_rows_that_were_reached():
    def greedy_search(decoder, *, max_length):
        found = bundled.greedy_search(decoder, max_length=max_length)
        return [(tokens, score - 1) for tokens, score in found]

    shown = only_failure(check(greedy_search=greedy_search)).shown_input
    assert len([line for line in shown if " fed " in line]) == 1


def test_a_saved_counterexample_is_tried_first(naive_softmax):
    first = seqlaws.check(naive_softmax, profile="quick", seed=0).results[0]
    again = seqlaws.check(naive_softmax, profile="quick", seed=1).results[0]
    assert first.cases > 1
    assert (again.cases, again.failure) == (1, first.failure)


def test_a_saved_case_that_is_no_longer_valid_input_accuses_nobody():
    def pool(states, lengths):
        return bundled.pool(states, lengths)

    assert not check(pool=pool, conventions={"length_zero": "zeros"}).passed
    assert check(pool=pool).passed


def test_a_counterexample_of_format_1_opens(naive_softmax, right_softmax):
    assert seqlaws.replay(SAVED_BY_FORMAT_1, naive_softmax).exit_code == 1
    assert seqlaws.replay(SAVED_BY_FORMAT_1, right_softmax).passed
