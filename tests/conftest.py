import textwrap

import pytest

RIGHT_SOFTMAX = """
import numpy as np

def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Counterexamples are saved under the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, source):
        (tmp_path / name).write_text(textwrap.dedent(source), encoding="utf-8")
        return name

    return write


@pytest.fixture
def right_softmax(write):
    return write("right.py", RIGHT_SOFTMAX)


@pytest.fixture
def naive_softmax(write):
    return write("naive.py", RIGHT_SOFTMAX.replace(" - x.max(-1, keepdims=True)", ""))
