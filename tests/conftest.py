import textwrap

import pytest
from samples import NAIVE_SOFTMAX, RIGHT_SOFTMAX

from seqlaws_cli.main import main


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
    return write("naive.py", NAIVE_SOFTMAX)


@pytest.fixture
def run(capfd):
    """The command, giving its exit code, standard output and standard error."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        captured = capfd.readouterr()
        assert "Traceback" not in captured.err
        return code, captured.out, captured.err

    return run
