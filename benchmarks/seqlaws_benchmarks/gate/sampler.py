"""Times asv benchmarks on request. This script runs in a project's own environment, by its path.

It needs only asv_runner, and reads and writes one JSON object to a line. Each benchmark is opened
in a forked child, as asv does it, so that none sees what another left behind.
"""

from __future__ import annotations

import sys

if __name__ == "__main__":
    del sys.path[0]  # this folder's modules are not the project's

import itertools
import json
import os
import pickle  # of asv's setup_cache, between processes of one run
import time
import traceback
from contextlib import contextmanager
from typing import Any, Callable, Iterator  # noqa: UP035  (the project's Python may be old)

BATCH_SECONDS = 0.0002  # short, so that whatever else the machine does hits both sides alike
_LONG = 0.001
_SCHEDULER = "/proc/thread-self/schedstat"
_HAS_SCHEDULER = os.path.exists(_SCHEDULER)


def _queued() -> float:
    """For how long this thread has waited for a core, in all. Only Linux counts that."""
    if not _HAS_SCHEDULER:
        return 0.0
    with open(_SCHEDULER, "rb", buffering=0) as file:
        return int(file.read().split()[1]) * 1e-9


class Sampler:
    def __init__(self, suite: str) -> None:
        self.suite = suite
        self.requests = os.fdopen(os.dup(0))
        self.answers = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a benchmark prints is not an answer

    def say(self, **answer: Any) -> None:
        self.answers.write(json.dumps(answer) + "\n")
        self.answers.flush()

    def serve(self) -> None:
        for line in iter(self.requests.readline, ""):
            request = json.loads(line)
            self.attempt(getattr(self, request.pop("do")), **request)

    def attempt(self, work: Callable[..., None], **arguments: Any) -> None:
        try:
            work(**arguments)
        except BaseException as error:
            frames = traceback.extract_tb(error.__traceback__)[-1:]
            where = "".join(f" ({os.path.basename(f.filename)}, line {f.lineno})" for f in frames)
            self.say(error=f"{type(error).__name__}: {error}{where}")

    def discover(self) -> None:
        from importlib.metadata import distributions

        from asv_runner._aux import update_sys_path
        from asv_runner.discovery import disc_benchmarks

        update_sys_path(self.suite)
        found = [
            {
                "name": one.name,
                "choices": [list(choice) for choice in itertools.product(*one.params)],
                "timeout": one.timeout,
                "cache": one.setup_cache_key,
                "cache_timeout": one.setup_cache_timeout,
            }
            for one in disc_benchmarks(self.suite, ignore_import_errors=True)
            if one.type == "time"
        ]
        self.say(found=found, packages={d.metadata["Name"]: d.version for d in distributions()})

    def cache(self, name: str, folder: str) -> None:
        from asv_runner.discovery import get_benchmark_from_name

        os.chdir(folder)
        try:
            made = get_benchmark_from_name(self.suite, name).do_setup_cache()
        except NotImplementedError:
            return self.say(skipped=True)
        with open("cache.pickle", "wb") as file:
            pickle.dump(made, file)
        self.say()

    def open(self, name: str, choice: list[str], folder: str, core: int, fork: bool) -> None:
        from asv_runner.discovery import get_benchmark_from_name

        benchmark = get_benchmark_from_name(self.suite, name)  # imports are paid for once
        choices = [list(one) for one in itertools.product(*benchmark.params)]
        if choice not in choices:
            return self.say(skipped=True)
        if benchmark.params:
            benchmark.set_param_idx(choices.index(choice))
        child = os.fork() if fork else 0
        if not child:
            self.attempt(self.measure, benchmark=benchmark, folder=folder, core=core)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        self.say(ended=-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))

    def measure(self, benchmark: Any, folder: str, core: int) -> None:
        """Set up and warm up; then time a batch for each request, until one says to stop."""
        from asv_runner.benchmarks.mark import SkipNotImplemented

        os.chdir(folder)
        if benchmark.setup_cache_key is not None:
            with open("cache.pickle", "rb") as file:
                benchmark.set_cache(pickle.load(file))
        skipped = benchmark.do_setup()
        try:
            batch = None if skipped else _batcher(benchmark)
            answer: dict[str, Any] = {}
            while batch:
                with _waiting_on(core):
                    self.say(**answer)
                    if not json.loads(self.requests.readline())["more"]:
                        break
                answer = batch()
        except SkipNotImplemented:
            skipped = True
        finally:
            benchmark.do_teardown()
        self.say(skipped=skipped)


def _unqueued_clock() -> float:
    """Wall time that stands still while this thread waits for a core."""
    while True:
        before, now = _queued(), time.perf_counter()
        if _queued() == before:  # or else a wait fell between the readings
            return now - before


def _batcher(benchmark: Any) -> Callable[[], dict[str, Any]]:
    """Warm up. Gives a function that times about BATCH_SECONDS of calls, or one call."""
    asked, warmup, timer = benchmark.number, benchmark.warmup_time, benchmark.timer

    def run(number: int, repeat: int, warmup: float = 0) -> tuple[Any, float]:
        # Each setup resets these to the benchmark's own. By them asv_runner decides when to set up.
        benchmark.number, benchmark.repeat, benchmark.warmup_time = number, repeat, warmup
        benchmark.sample_time, benchmark.min_run_count, benchmark.timer = BATCH_SECONDS, 1, timer
        start = time.perf_counter()
        return benchmark.do_run(), time.perf_counter() - start

    found, took = run(asked or 1, 1, max(0, warmup))  # a first call may compile, or fill a cache
    if took < 1:
        found, took = run(asked, 1)
    number = found["number"]
    repeat = max(1, round(BATCH_SECONDS / run(number, 1)[1])) if took < _LONG else 1
    # A short batch is seldom interrupted, and is then dropped. A long one nearly always is.
    if timer is time.perf_counter and found["samples"][0] * number > _LONG:
        timer = _unqueued_clock

    def batch() -> dict[str, Any]:
        before = _queued()
        seconds = sum(run(number, repeat)[0]["samples"]) / repeat
        is_disturbed = timer is time.perf_counter and _queued() - before > BATCH_SECONDS / 2
        return {"seconds": seconds, "disturbed": is_disturbed}

    return batch


@contextmanager
def _waiting_on(core: int) -> Iterator[None]:
    """Cores differ, so both sides wake on the same. They run unpinned: threads may spread."""
    if sys.platform != "linux":
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(allowed)[core % len(allowed)]})
    yield
    os.sched_setaffinity(0, allowed)


if __name__ == "__main__":
    Sampler(sys.argv[1]).serve()
