"""The laws on the bundled backends, through the same engine as `seqlaws check`.

SEQLAWS_PROFILE chooses the profile, which is `quick` unless it is set.
"""

import os

import pytest

import seqlaws
from seqlaws.names import CHECKED_NAMES, installed_backends
from seqlaws_reports.summary import causes, failure_lines


@pytest.mark.parametrize("op", CHECKED_NAMES)
@pytest.mark.parametrize("backend", installed_backends())
def test_every_law_holds(backend, op):
    profile = os.environ.get("SEQLAWS_PROFILE", "quick")
    report = seqlaws.check(backend, ops=[op], profile=profile, seed=0, store=None)
    assert report.passed, "\n".join(line for one in causes(report) for line in failure_lines(one))
    assert not [result for result in report.results if result.skipped or result.status != "passed"]
