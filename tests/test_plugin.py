"""pytest --seqlaws"""

import pytest
from samples import NAIVE_SOFTMAX, RIGHT_SOFTMAX


@pytest.fixture
def laws(pytester):
    def laws(*arguments, **files):
        if files:
            pytester.makepyfile(**files)
        options = ("--seqlaws-profile", "quick", "-p", "no:benchmark", "-p", "no:hypothesispytest")
        return pytester.runpytest_subprocess("--seqlaws=mine.py", *options, *arguments)

    return laws


def test_each_law_and_dtype_is_a_test_beside_the_users_own(laws):
    found = laws(
        "-v", "-k", "sums_to_one or own", mine=RIGHT_SOFTMAX, test_own="def test_own(): ..."
    )
    found.assert_outcomes(passed=3)
    assert "seqlaws::softmax[mine.py-float64-softmax_sums_to_one] PASSED" in found.stdout.str()


def test_x_stops_at_a_failure_and_lf_reruns_it_alone(laws):
    found = laws("-x", "--seqlaws-seed", "0", mine=NAIVE_SOFTMAX)
    found.assert_outcomes(failed=1)
    found.stdout.fnmatch_lines(["*got nan, expected 1*", "*seqlaws replay*"])
    laws("--lf", mine=RIGHT_SOFTMAX).assert_outcomes(passed=1)


def test_xdist_keeps_a_unit_on_one_worker_and_survives_a_crash(laws):
    source = RIGHT_SOFTMAX + "\ndef embed(table, tokens):\n    import os; os._exit(0)"
    found = laws("-n", "2", "-v", mine=source)
    assert (found.ret, found.parseoutcomes()["failed"]) == (1, 2)
    workers = {line[:5] for line in found.outlines if "PASSED" in line and "-float32-" in line}
    assert len(workers) == 1


@pytest.mark.parametrize("workers", ["0", "1"])
def test_skipping_everything_is_no_pass(laws, workers):
    found = laws("-n", workers, mine="def softmax(x):\n    raise NotImplementedError")
    assert found.ret == 2
    found.stdout.fnmatch_lines(["*NO VERDICT for softmax of mine.py"])


def test_a_target_that_does_not_load_is_an_error(laws):
    found = laws(mine="def softmax(x:")
    assert found.ret == 2
    found.stdout.fnmatch_lines(["*cannot load mine.py: SyntaxError*"])


def test_an_expected_failure_is_an_xfail(laws, pytester):
    pytester.makepyprojecttoml(
        "[[tool.seqlaws.expected_failures]]\nop = 'softmax'\nreason = 'soon'"
    )
    found = laws("-k", "agrees and float32", "--seqlaws-seed", "0", mine=NAIVE_SOFTMAX)
    found.assert_outcomes(xfailed=1)
    assert found.ret == 0
