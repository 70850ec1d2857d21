"""[tool.seqlaws]: targets, expected failures and the user's own laws."""

import json
from pathlib import Path

import pytest

import seqlaws
from seqlaws.config import find_project

ONE = ("--seed", "0", "--dtype", "float32", "--jobs", "1")
EXPECTED = """
[tool.seqlaws]
targets = ["{target}"]
profile = "quick"

[[tool.seqlaws.expected_failures]]
target = "./{target}"
op = "softmax"
law = "agrees_with_spec"
reason = "large logits overflow"
"""


def test_an_expected_failure_passes_and_is_neither_shrunk_nor_saved(run, write, naive_softmax):
    write("pyproject.toml", EXPECTED.format(target=naive_softmax))
    code, out, _ = run("check", *ONE, "--json", "out.json")
    first = json.loads(Path("out.json").read_text())["results"][0]
    assert (code, first["status"], first["failure"]["boundary"]) == (0, "expected_failure", [])
    assert "large logits overflow" in out
    assert "but passed" not in out
    assert not Path(".seqlaws").exists()


def test_an_expected_failure_is_reported_once_it_passes(run, write, right_softmax):
    write("pyproject.toml", EXPECTED.format(target=right_softmax))
    code, out, _ = run("check", *ONE)
    assert (code, "Expected to fail, but passed" in out) == (0, True)


def test_an_expected_failure_excuses_no_other_fault(run, write):
    source = """
    import numpy as np

    def softmax(x):
        e = np.exp(x)
        if x.flags.writeable:
            x[...] = 0
        return e / e.sum(-1, keepdims=True)
    """
    write("pyproject.toml", EXPECTED.format(target=write("two.py", source)))
    code, out, _ = run("check", *ONE)
    assert (code, "inputs_are_unmodified" in out) == (1, True)


def test_expected_failures_can_be_given_from_python(naive_softmax):
    def check(**fields):
        known = [seqlaws.ExpectedFailure(reason="overflow", op="softmax", **fields)]
        return seqlaws.check(
            naive_softmax, profile="quick", store=None, seed=0, expected_failures=known
        )

    assert check().passed
    assert {result.dtype for result in check(dtype="float32").failures} == {"float64"}


def test_paths_start_from_the_file_and_a_windows_save_reads_the_same(write, monkeypatch):
    text = EXPECTED.format(target="mine.py")
    Path("pyproject.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    Path("mine.py").touch()
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert [Path(target) for target in find_project(Path.cwd()).config.targets] == [
        Path("../mine.py")
    ]


def test_a_subfolder_shares_the_counterexamples_and_the_imports(
    run, write, naive_softmax, monkeypatch
):
    Path("tests").mkdir()
    write("tests/backend.py", "from naive import softmax")
    write("pyproject.toml", "[tool.seqlaws]\ntargets = ['tests/backend.py']")
    assert run("check", *ONE)[0] == 1
    monkeypatch.chdir("tests")
    assert run("check", *ONE, "--json", "out.json")[0] == 1
    first = json.loads(Path("out.json").read_text())["results"][0]
    assert (first["cases"], Path(".seqlaws").exists()) == (1, False)
    assert run("replay", first["failure"]["saved"])[0] == 1


ENTRY = "[[tool.seqlaws.expected_failures]]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.seqlaws]\ntarget = ['a.py']", "Did you mean 'targets'?"),
        ("[tool.seqlaws]\nprofile = 'quik'", "Did you mean 'quick'?"),
        ("[tool.seqlaws]\ntargets = 3", "$.targets"),
        ("[tool.seqlaw]\nprofile = 'quick'", "Did you mean [tool.seqlaws]?"),
        ("[tools.seqlaws]\nprofile = 'quick'", "Did you mean [tool.seqlaws]?"),
        ("[tool.seqlaws]\nprofile = “quick”", "line 2"),
        (ENTRY + "op = 'softmax'", "reason"),
        ("[tool.seqlaws.expected_failures]\nop = 'softmax'", "double brackets"),
        (ENTRY + "op = 'softmax'\nreason = 'x'\ntarget = 'mnie.py'", "no such file"),
        (ENTRY + "op = 'softmax'\nreason = ' '", "needs a reason"),
        (ENTRY + "reason = 'all of it'", "needs an op or a law"),
        (ENTRY + "op = 'softmax'\nreasons = 'x'", "Did you mean 'reason'?"),
        (ENTRY + "law = 'agree_with_spec'\nreason = 'x'", "Did you mean 'agrees_with_spec'?"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(run, write, text, message):
    write("pyproject.toml", text)
    code, _, err = run("check")
    assert (code, message in err, "pyproject.toml" in err) == (2, True, True)


OWN_LAW = '''
import seqlaws

@seqlaws.law("softmax")
def {name}(call, case):
    """My own statement."""
    assert {claim}
'''


@pytest.mark.parametrize(
    ("name", "claim", "code", "message"),
    [
        ("at_most_one", "call(case).result.got.max() <= 1", 0, "PASSED"),
        ("never_sure", "call(case).result.got.max() < 1", 1, "never_sure: My own statement."),
        ("careless", "case['y']", 2, "careless itself raised KeyError: 'y' (mine.py, line 7)"),
        ("agrees_with_spec", "True", 2, "already a law called agrees_with_spec"),
    ],
)
def test_a_law_of_ones_own_is_checked(run, write, right_softmax, name, claim, code, message):
    write("mine.py", OWN_LAW.format(name=name, claim=claim))
    write("pyproject.toml", "[tool.seqlaws]\nlaws = ['mine.py']\nprofile = 'quick'")
    ended, out, err = run("check", right_softmax, *ONE)
    assert (ended, message in out + err) == (code, True)
