"""The gate on a small real project, and its statistics on simulated timings.

Nothing here depends on the machine's speed: the project's benchmarks bring their own clock.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from seqlaws_benchmarks.gate.deciding import LOOKS, decide

LIBRARY = """
now = [0.0]
COST = {"steady": 1.0, "moving": 1.0}

def work(kind):
    now[0] += COST[kind]
"""
SUITE = """
import library

def timer():
    return library.now[0]

class Work:
    params, number = ["steady", "moving", "`a|b`"], 1

    def setup_cache(self):
        return "cached"

    def setup(self, cache, kind):
        if kind not in library.COST:
            raise NotImplementedError
        self.fuel = [cache]

    def teardown(self, cache, kind):
        print("noise")

    def time_work(self, cache, kind):
        assert self.fuel.pop() == "cached"
        library.work(kind)

def track_other():
    raise AssertionError
"""
BOMB = """
import os

class Bomb:
    def __radd__(self, other):
        os._exit(0)

COST["moving"] = Bomb()
"""


def git(*arguments):
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    return subprocess.check_output(["git", *author, *arguments], text=True)


@pytest.fixture
def gate(run, write, tmp_path, monkeypatch):
    Path("project/benchmarks").mkdir(parents=True)
    write("project/library.py", LIBRARY)
    write("project/benchmarks/__init__.py", "")
    write("project/benchmarks/suite.py", SUITE)
    config = '{"version": 1, "repo": ".", // a comment\r\n"environment_type": "existing"}'
    write("project/asv.conf.json", "\ufeff" + config)
    monkeypatch.chdir("project")
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-qm", "Base")

    def gate(*arguments, change=""):
        Path("library.py").write_text(LIBRARY + change)
        before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        files = ("--json", tmp_path / "out.json", "--markdown", tmp_path / "out.md")
        code, out, err = run("gate", *arguments, "--cache", tmp_path / "cache", *files)
        assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
        assert "noise" not in out
        if err:
            return code, err
        found = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
        return code, [one["status"] for one in found]

    return gate


@pytest.mark.parametrize(
    ("change", "code", "status"),
    [
        ("", 0, "unchanged"),
        ("COST['moving'] = 1.03", 0, "unchanged"),
        ("COST['moving'] = 1.1", 1, "slower"),
        ("COST['moving'] = 0.5", 0, "faster"),
        ("COST['moving'] = None", 1, "crashed"),
        (
            BOMB,
            1,
            "crashed",
        ),
        ("del COST['moving']", 0, "not_compared"),
    ],
)
def test_an_uncommitted_change_is_judged_and_the_checkout_left_alone(gate, change, code, status):
    assert gate("main", change=change) == (code, ["unchanged", status, "not_compared"])


def test_a_named_head_ignores_the_working_tree(gate):
    assert gate("main", "main", change="COST['moving'] = 2")[0] == 0


def test_a_module_that_no_longer_imports_has_crashed(gate):
    assert gate("main", change="syntax error") == (1, ["crashed"] * 3)


def test_names_stay_text_in_markdown_and_nothing_decided_is_no_verdict(gate, tmp_path):
    assert gate("main", "--bench", "a.b") == (2, ["not_compared"])
    assert r"| `` suite.Work.time_work('`a\|b`') `` |" in (tmp_path / "out.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no commit called 'nowhere'"),
        (["main", "--bench", "absent"], "no time_ benchmark"),
        (["main", "--bench", "("], "no regular expression"),
        (["main", "--config", "library.py"], "cannot read"),
    ],
)
def test_bad_arguments_have_no_verdict(gate, arguments, message):
    code, err = gate(*arguments)
    assert (code, message in err) == (2, True)


NOISES = {
    "normal": lambda rng, n: rng.normal(0, 0.04, n),
    "heavy tails": lambda rng, n: 0.02 * rng.standard_t(2, n),
    "two modes": lambda rng, n: (
        0.2 * np.subtract(*rng.integers(2, size=(2, n))) + rng.normal(0, 1e-3, n)
    ),
}


def verdict(log_ratios, threshold):
    looks = (decide(log_ratios[:restarts], threshold, 10)[0] for restarts in LOOKS)
    return next((status for status in looks if status != "inconclusive"), "inconclusive")


@pytest.mark.parametrize("noise", NOISES)
def test_false_alarms_stay_rare_over_ten_benchmarks_and_every_look(noise):
    rng = np.random.default_rng(0)
    alarms = [verdict(NOISES[noise](rng, LOOKS[-1]), 0.01) == "slower" for _ in range(3000)]
    assert np.reshape(alarms, (-1, 10)).any(1).mean() <= 0.02


def test_a_slowdown_is_caught_through_the_same_noise():
    rng = np.random.default_rng(0)
    verdicts = [verdict(0.1 + NOISES["heavy tails"](rng, LOOKS[-1]), 0.05) for _ in range(100)]
    assert verdicts.count("slower") >= 98
