"""The forms that a backend can take."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import seqlaws
from seqlaws_impls import numpy as bundled


def check(target, **options):
    return seqlaws.check(target, profile="quick", seed=0, dtypes=["float32"], **options)


@pytest.mark.parametrize(
    "target", ["forms.py:instance", "forms.py:Backend", "forms:instance", "forms.py:softmax"]
)
def test_an_attribute_of_a_file_or_module_is_a_target(write, target):
    source = """
    from seqlaws_impls.numpy import softmax

    class Backend:
        def softmax(self, x):
            return softmax(x)

    instance = Backend()
    """
    write("forms.py", source)
    report = check(target)
    assert report.passed
    assert {result.target for result in report.results} == {target}


def test_load_returns_the_backend():
    assert seqlaws.load("numpy") is bundled


def test_a_file_saved_by_windows_loads(right_softmax):
    path = Path(right_softmax)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert check(right_softmax).passed


def test_an_option_without_a_default_is_always_passed():
    assert check(SimpleNamespace(softmax=lambda x, axis: bundled.softmax(x, axis=axis))).passed


def test_an_option_that_is_swallowed_is_still_exercised():
    assert not check(SimpleNamespace(softmax=lambda x, **ignored: bundled.softmax(x))).passed


def test_a_near_miss_beside_a_real_function_is_pointed_out():
    report = check(SimpleNamespace(softmax=bundled.softmax, log_softmx=bundled.log_softmax))
    assert "log_softmx: did you mean log_softmax?" in [note.what for note in report.unchecked]


def test_unsupported_cases_are_skipped_and_not_passed():
    def softmax(x):
        if x.ndim != 2:
            raise NotImplementedError
        return bundled.softmax(x)

    whole = check(SimpleNamespace(softmax=lambda x: bundled.softmax(x))).results[0]
    part = check(SimpleNamespace(softmax=softmax)).results[0]
    assert part.status == "passed"
    assert 0 < part.skipped == whole.cases - part.cases


def test_not_implemented_is_no_refusal():
    def pool(states, lengths):
        if lengths.min() < 1:
            raise NotImplementedError
        return bundled.pool(states, lengths)

    statuses = {result.law: result.status for result in check(SimpleNamespace(pool=pool)).results}
    assert statuses["source_length_must_be_at_least_one"] == "skipped"


def test_a_wider_dtype_breaks_only_the_law_of_form():
    report = check(SimpleNamespace(softmax=lambda x: bundled.softmax(x.astype(np.float64))))
    assert {result.failure.law for result in report.failures} == {"has_right_shape_and_dtype"}
