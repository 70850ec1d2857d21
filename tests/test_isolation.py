"""Targets that misbehave, and runs that are interrupted."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

QUICK = ("--profile", "quick", "--seed", "0", "--dtype", "float32", "--jobs", "1")


def statuses(file="out.json"):
    return {(r["op"], r["law"]): r["status"] for r in json.loads(Path(file).read_text())["results"]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("import os; os._exit(0)", "ended the process with exit code 0"),
        ("import signal; signal.raise_signal(signal.SIGSEGV)", "ended the process with SIGSEGV"),
        ("import time; time.sleep(600)", "gave no answer within 2 s"),
        (
            "import os; return type('Rotten', (), {'__array__': lambda *_, **__: os.abort()})()",
            "SIGABRT, after returning",
        ),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("raise MemoryError", "raised MemoryError"),
        (
            "raise ValueError('[bold]x[/nothing] \\x1b[2J')",
            "ValueError: [bold]x[/nothing] \\x1b[2J",
        ),
        ("print('noise')", "not a regular array of numbers: None"),
        ("return [[0.5], [0.5, 0.5]]", "not a regular array"),
        ("return x[None]", "has shape"),
    ],
)
def test_a_misbehaving_function_fails_and_the_run_goes_on(run, write, body, message):
    source = f"from seqlaws_impls.numpy import embed\ndef softmax(x):\n    {body}\n"
    code, out, _ = run(
        "check", write("wild.py", source), *QUICK, "--timeout", 2, "--json", "out.json"
    )
    assert code == 1
    assert message in out
    assert "input     x" in out
    assert "noise" not in out
    assert statuses()["embed", "agrees_with_spec"] == "passed"


def test_a_function_that_exhausts_memory_is_stopped(run, write):
    source = """
    import time

    def softmax(x):
        hoard = bytearray(b"x") * 2**29
        time.sleep(600)
    """
    code, out, _ = run("check", write("hungry.py", source), *QUICK, "--memory", 0.4)
    assert (code, "used more than 0.4 GiB" in out) == (1, True)


def test_a_crash_is_blamed_on_the_law_and_the_input_that_caused_it(run, write):
    source = """
    import os
    from seqlaws_impls import numpy as bundled

    def pool(states, lengths):
        if lengths.min() < 0:
            os.abort()
        return bundled.pool(states, lengths)
    """
    code, out, _ = run("check", write("fragile.py", source), *QUICK, "--json", "out.json")
    assert (code, "SIGABRT" in out, "-1" in out.partition("lengths = ")[2][:20]) == (1, True, True)
    broken = {law for (_, law), status in statuses().items() if status != "passed"}
    assert broken == {"source_length_must_be_at_least_one"}


def test_a_search_that_never_stops_is_cut_off(run, write):
    source = """
    def greedy_search(decoder, *, max_length):
        state = decoder.start()
        while True:
            _, state = decoder.step(state, [0] * decoder.batch_size)
    """
    code, out, _ = run("check", write("endless.py", source), *QUICK)
    assert (code, "the search was cut off" in out) == (1, True)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_partial_and_leaves_no_worker(write, sign):
    source = """
    import pathlib, time
    from seqlaws_impls.numpy import softmax

    def embed(table, tokens):
        pathlib.Path("waiting").touch()
        time.sleep(600)
    """
    program = "import sys; from seqlaws_cli.main import main; sys.exit(main())"
    arguments = (
        "check",
        write("slow.py", source),
        *QUICK,
        "--timeout",
        "600",
        "--json",
        "out.json",
    )
    command = subprocess.Popen(
        [sys.executable, "-c", program, *arguments],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not Path("waiting").exists():
        assert command.poll() is None
        time.sleep(0.05)
    children = psutil.Process(command.pid).children()
    workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
    command.send_signal(sign)
    assert "PARTIAL" in command.communicate()[0]
    assert command.returncode == 2
    assert json.loads(Path("out.json").read_text())["partial"]
    assert {op for op, _ in statuses()} == {"softmax"}
    assert workers
    assert not any(worker.is_running() for worker in workers)
