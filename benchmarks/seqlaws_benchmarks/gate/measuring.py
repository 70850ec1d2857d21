"""Timing one benchmark on both sides, in short batches that alternate."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import log
from pathlib import Path
from random import Random
from statistics import median
from time import monotonic
from typing import Any

from seqlaws.timings import Comparison
from seqlaws_benchmarks.gate.processes import Crash, Sampler, Side

BASE, HEAD = 0, 1
_SECONDS = 0.025  # of batches, for one benchmark in one restart
_MOST_PAIRS = 20
_PATIENCE = 0.1  # until then, it gets at least five pairs that nothing disturbed


@dataclass
class Benchmark:
    """One benchmark with one choice of its parameters, and what has been seen of it."""

    name: str
    choice: list[str]
    timeout: float
    folders: Sequence[Path]  # where each side runs it
    log_ratios: list[float] = field(default_factory=list)  # one for each restart
    seconds: list[Sequence[float]] = field(default_factory=list)
    verdict: Comparison | None = None

    @property
    def label(self) -> str:
        return f"{self.name}({', '.join(self.choice)})" if self.choice else self.name


class Stopped(Exception):
    """A benchmark cannot be compared. For each side: None, "skipped", or how it crashed."""

    def __init__(self, reasons: Sequence[str | None]) -> None:
        self.reasons = reasons


class Pair:
    """A live process for each side. Each start shifts their memory and their hashes anew."""

    def __init__(self, sides: Sequence[Side], scratch: Path, rng: Random) -> None:
        self._sides, self._scratch, self._rng = sides, scratch, rng
        self._samplers: list[Sampler] = []

    @property
    def samplers(self) -> list[Sampler]:
        if not self._samplers:
            variables = {
                "PYTHONHASHSEED": str(self._rng.randrange(1, 2**32)),
                "SEQLAWS_PADDING": "x" * self._rng.randrange(4096),
            }
            for number, side in enumerate(self._sides):
                log_file = self._scratch / f"{number}.log"
                self._samplers.append(Sampler(side, variables, log_file))
        return self._samplers

    def stop(self) -> None:
        while self._samplers:
            self._samplers.pop().close()

    def ask(
        self, requests: Sequence[Mapping[str, Any]], timeout: float, *, at_once: bool = False
    ) -> list[dict[str, Any]]:
        """Each side's answer. Both are asked even if one fails, to tell whose fault it is."""
        answers, reasons = [], []
        for sampler, request in zip(self.samplers, requests, strict=True) if at_once else ():
            sampler.send(**request)
        for sampler, request in zip(self.samplers, requests, strict=True):
            if not at_once:
                sampler.send(**request)
            try:
                answers.append(sampler.answer(timeout))
                reasons.append("skipped" if answers[-1].get("skipped") else None)
            except Crash as crash:
                reasons.append(str(crash))
        if any(reasons):
            self.stop()
            raise Stopped(reasons)
        return answers

    @contextmanager
    def opened(self, benchmark: Benchmark, may_fork: bool) -> Iterator[None]:
        opening: dict[str, Any] = {"do": "open", "name": benchmark.name, "choice": benchmark.choice}
        opening |= {"core": self._rng.randrange(1024), "fork": may_fork}
        requests = [opening | {"folder": str(one)} for one in benchmark.folders]
        self.ask(requests, benchmark.timeout, at_once=True)
        yield
        self.ask([{"more": False}] * 2, benchmark.timeout, at_once=True)
        for sampler in self.samplers:
            sampler.receive(benchmark.timeout)  # that its child has ended
        if not may_fork:
            self.stop()

    def batch(self, side: int, timeout: float) -> tuple[float, bool]:
        """The time of a call, and whether the batch had to wait for a core."""
        self.samplers[side].send(more=True)
        try:
            answer = self.samplers[side].answer(timeout)
            if "seconds" in answer:
                return max(answer["seconds"], 1e-12), answer["disturbed"]
            reason = "skipped"
        except Crash as crash:
            reason = str(crash)
        self.stop()
        raise Stopped([reason if one == side else None for one in (BASE, HEAD)])


def measure(pair: Pair, benchmark: Benchmark, may_fork: bool, rng: Random) -> None:
    """Add one restart's evidence: the median, over pairs of batches, of the log of their ratio."""
    start = monotonic()
    with pair.opened(benchmark, may_fork):
        # What was dear to set up is worth measuring for longer.
        opened, order = monotonic(), rng.sample([BASE, HEAD], 2)
        budget = max(_SECONDS, 2 * (opened - start))
        calm: list[tuple[float, float]] = []
        disturbed: list[tuple[float, float]] = []
        while _wants_more(len(calm), len(disturbed), monotonic() - opened, budget):
            found = {side: pair.batch(side, benchmark.timeout) for side in order}
            is_disturbed = found[BASE][1] or found[HEAD][1]
            (disturbed if is_disturbed else calm).append((found[BASE][0], found[HEAD][0]))
            order.reverse()
    pairs = calm[len(calm) > 4 :] or disturbed  # the first finds the caches cold
    benchmark.log_ratios.append(median(log(head / base) for base, head in pairs))
    benchmark.seconds.append([median(column) for column in zip(*pairs, strict=True)])


def _wants_more(calm: int, disturbed: int, elapsed: float, budget: float) -> bool:
    if not calm + disturbed or (elapsed < _PATIENCE and calm < 5):
        return True
    return elapsed < budget and calm < _MOST_PAIRS
