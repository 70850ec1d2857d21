"""The command: its exit codes, its messages and its JSON."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import seqlaws
from seqlaws.laws import all_laws

QUICK = ("--profile", "quick", "--seed", "0", "--dtype", "float32", "--jobs", "1")


def test_a_right_file_passes_and_says_what_was_not_checked(run, right_softmax):
    code, out, _ = run("check", right_softmax, *QUICK, "--json", "out.json")
    assert code == 0
    assert "options that softmax lacks: axis" in out
    assert "gradients: numpy arrays have no autodiff" in out
    report = json.loads(Path("out.json").read_text())
    assert (report["format"], report["seed"]) == (1, 0)
    first = report["results"][0]
    assert [first[key] for key in ("target", "op", "law", "dtype", "status")] == [
        *("right.py", "softmax", "agrees_with_spec", "float32", "passed")
    ]
    assert first["cases"] > 100


def test_a_failure_is_shown_replayed_and_cleared_by_the_fix(run, naive_softmax, right_softmax):
    code, out, _ = run("check", naive_softmax, *QUICK)
    assert code == 1
    assert "got nan, expected 1" in out
    (saved,) = map(str, Path(".seqlaws").glob("*/*.json"))
    assert f"seqlaws replay {saved}" in out
    assert run("replay", saved)[0] == 1
    Path(naive_softmax).write_text(Path(right_softmax).read_text())
    assert run("replay", saved)[0] == 0


def test_two_targets_keep_their_own_helper_modules(run, right_softmax, naive_softmax):
    for folder, source in (("old", right_softmax), ("new", naive_softmax)):
        Path(folder).mkdir()
        Path(source).rename(f"{folder}/kernels.py")
        Path(f"{folder}/ops.py").write_text("from kernels import softmax")
    code, out, _ = run("check", "old/ops.py", "new/ops.py", *QUICK)
    assert (code, "softmax of new/ops.py" in out, "softmax of old/ops.py" in out) == (
        1,
        True,
        False,
    )


def test_the_number_of_jobs_does_not_change_the_results(run, right_softmax):
    for jobs in "12":
        run("check", right_softmax, *QUICK[:4], "--jobs", jobs, "--json", f"{jobs}.json")
    assert Path("1.json").read_text() == Path("2.json").read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def log_softmx(x): ...", "Did you mean 'log_softmax' for 'log_softmx'?"),
        ("def softmax(x:", "SyntaxError"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os._exit(0)", "exit code 0 on import"),
        ("dtypes = ('flaot32',)\ndef softmax(x): ...", "Did you mean 'float32'?"),
        ("array_library = 'pytorch'\ndef softmax(x): ...", "Did you mean 'torch'?"),
        ("conventions = {'causal_alignmnt': 1}\ndef softmax(x): ...", "'causal_alignment'?"),
    ],
)
def test_a_target_that_does_not_load_has_no_verdict(run, write, source, message):
    code, _, err = run("check", write("broken.py", source), *QUICK)
    assert code == 2
    assert message in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("check", "absent.py"), "no such file"),
        (("check", "nunpy"), "Did you mean 'numpy'?"),
        (("check", "right.py", "--op", "log_softmx"), "Did you mean 'log_softmax'?"),
        (("check", "right.py", "--op", "lstm"), "nothing to check for lstm"),
        (("check", "right.py", "--dtype", "float16"), "nothing to check for float16"),
        (("check", "right.py:absent"), "has no attribute 'absent'"),
        (("check", "right.py", "--json", "right.py/out.json"), "cannot write"),
        (("check", "--jobs", "0"), "--jobs"),
        (("check", "--json", "right.py"), "would overwrite right.py"),
        (("check", "--html", "a", "--junit", "a"), "the same file"),
        (("check", "--shard", "0/2"), "from 1 to N"),
        (("template", "right.py"), "exists already"),
        (("template", "--op", "atention"), "Did you mean 'attention'?"),
        (("replay", "right.py"), "cannot read the counterexample"),
    ],
)
def test_bad_arguments_have_no_verdict(run, right_softmax, arguments, message):
    code, _, err = run(*arguments)
    assert (code, message in err, "Traceback" in err) == (2, True, False)


def test_a_counterexample_of_a_newer_format_is_refused(run, write):
    code, _, err = run("replay", write("later.json", '{"format": 2}'))
    assert code == 2
    assert "it has format 2" in err


def test_a_counterexample_of_an_unknown_operation_is_refused(run, write):
    text = (Path(__file__).parent / "counterexample_format_1.json").read_text()
    code, _, err = run("export", write("odd.json", text.replace('"softmax"', '"softmax "')))
    assert (code, "Did you mean 'softmax'?" in err) == (2, True)


def test_skipping_every_valid_case_is_not_a_pass(run, write):
    source = """
    def pool(states, lengths):
        if lengths.min() < 1 or lengths.max() > states.shape[1]:
            raise ValueError("lengths")
        raise NotImplementedError("later")
    """
    code, out, _ = run("check", write("later.py", source), *QUICK)
    assert code == 2
    assert "NO VERDICT" in out
    assert "raised NotImplementedError: later" in out


def test_a_verdict_survives_a_folder_that_cannot_be_written(run, naive_softmax):
    Path(".seqlaws").write_text("a file in the folder's place")
    code, out, _ = run("check", naive_softmax, *QUICK)
    assert code == 1
    assert "cannot write .seqlaws" in out


def test_every_law_is_listed_with_its_statement(run):
    code, out, _ = run("laws")
    assert code == 0
    assert "padded_equals_alone" in out
    assert all(law.statement.endswith(".") and law.statement in out for law in all_laws())


@pytest.mark.parametrize("library", ["numpy", "torch", "jax", "python"])
def test_a_starter_has_every_signature_and_no_verdict(run, library):
    assert run("template", "mine.py", "--library", library)[0] == 0
    report = seqlaws.check("mine.py", ops=["lstm"], dtypes=["float64"], profile="quick")
    assert report.exit_code == 2
    assert not [note for note in report.unchecked if "lacks" in note.what]


def test_a_missing_library_gives_the_install_command(run, write):
    write("flax.py", "raise ModuleNotFoundError('no flax', name='flax')")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(".")
        code, _, err = run("check", "jax")
    assert (code, "pip install 'flax>=0.10' 'jax>=0.8'" in err) == (2, True)


def test_help_the_plugin_and_the_python_backend_import_nothing_heavy():
    program = (
        "import sys, seqlaws_cli.main, seqlaws_cli.pytest_plugin, seqlaws_impls.python;"
        "print({'numpy', 'hypothesis', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_slips_in_wiring_a_function_up_are_pointed_out(run, write):
    source = "def attention(q, k, v, is_causal=False):\n    return q.transpose(1, 2)"
    _, out, _ = run("check", write("slips.py", source), *QUICK)
    assert "numpy arrays (see array_library), as attention(q, k, v)" in out
    assert "[B,Hq,Lq,D], [B,Hkv,Lk,D]" in out
    assert "attention is never given is_causal: did you mean causal?" in out
