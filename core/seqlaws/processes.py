"""A process that runs functions, and says how it ended if one of them kills it.

Process pools do not serve here: they either break as a whole when one worker dies, or take an exit
code of 0 for a clean retirement and wait for the answer for ever.
"""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import c_int64
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import psutil

from seqlaws.errors import UsageError

T = TypeVar("T")

_POLL_SECONDS = 0.05
_MOST_LEFT_BEHIND = 300 * 2**20
_environment_lock = threading.Lock()

# Counts each entry into a watched stretch and each exit, so it is odd inside one. In a worker it
# is replaced by memory that the parent shares.
_crossings = c_int64()


class Died(Exception):
    """The process ended during a call. The message says how."""

    def __init__(self, how: str, crossings: int) -> None:
        super().__init__(how)
        self.stretch = (crossings - 1) // 2  # the last watched one to begin, from 0
        self.was_inside = bool(crossings % 2)


@contextmanager
def watched() -> Iterator[None]:
    """In a worker, a stretch of foreign code, to which the time limit applies."""
    _crossings.value += 1
    try:
        yield
    finally:
        _crossings.value += 1


@contextmanager
def _inherited(variables: Mapping[str, str]) -> Iterator[None]:
    """Defaults for the processes started here: multiprocessing takes no environment."""
    with _environment_lock:
        added = {name: value for name, value in variables.items() if name not in os.environ}
        os.environ.update(added)
        try:
            yield
        finally:
            for name in added:
                del os.environ[name]


class Process:
    """Starts on its first call, and again on the first after it died or was stopped."""

    def __init__(self, most_bytes: float, variables: Mapping[str, str]) -> None:
        self._most_bytes, self._variables = most_bytes, variables
        self._crossings = get_context("spawn").RawValue(c_int64)
        self._running: tuple[BaseProcess, Connection] | None = None
        self._is_closed = False
        self._lock = threading.Lock()  # another thread may close it at any time

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float) -> T:
        """`function(*arguments)` in the process. Each watched stretch may take `timeout`."""
        process, pipe = self._running or self._start()
        self._crossings.value = 0
        excess = None
        with suppress(EOFError, ConnectionError, psutil.NoSuchProcess):
            pipe.send((function, arguments))
            excess = self._wait(process, pipe, timeout)
            if not excess and pipe.poll():
                error, result = pipe.recv()
                if error:
                    raise error
                return result  # type: ignore[no-any-return]
        process.join(0 if excess else 5)
        self.stop()
        code = process.exitcode or 0
        how = signal.Signals(-code).name if -code in set(signal.Signals) else f"exit code {code}"
        raise Died(excess or f"ended the process with {how}", self._crossings.value)

    def _wait(self, process: BaseProcess, pipe: Connection, timeout: float) -> str | None:
        """Until there is an answer, an ending or a limit exceeded, which is then described."""
        # Polls are counted, not the clock, so that a suspended run does not time out on waking.
        seen, polls, usage = 0, 0, psutil.Process(process.pid)
        while not wait([pipe, process.sentinel], _POLL_SECONDS):
            now = self._crossings.value
            seen, polls = now, polls + 1 if now == seen else 0
            if now % 2 and polls * _POLL_SECONDS >= timeout:
                return f"gave no answer within {timeout:g} s"
            if now % 2 and usage.memory_info().rss > self._most_bytes:
                return f"used more than {self._most_bytes / 2**30:.3g} GiB of memory"
        return None

    def _start(self) -> tuple[BaseProcess, Connection]:
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the run is over")
            context = get_context("spawn")
            pipe, far_end = context.Pipe()
            process = context.Process(target=_serve, args=[far_end, self._crossings])
            with _inherited(self._variables):
                process.start()
            far_end.close()
            self._running = process, pipe
            return self._running

    def used_bytes(self) -> int:
        with suppress(psutil.NoSuchProcess):
            if running := self._running:
                return psutil.Process(running[0].pid).memory_info().rss
        return 0

    def stop_if_bloated(self, fresh_bytes: int) -> None:
        """What earlier work left behind, such as compiled kernels, must not count against later."""
        if self.used_bytes() > min(self._most_bytes / 4, fresh_bytes + _MOST_LEFT_BEHIND):
            self.stop()

    def stop(self) -> None:
        with self._lock:
            running, self._running = self._running, None
            if running:
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(running[0].pid).children(recursive=True):
                        child.kill()
                running[0].kill()
                running[0].join()

    def close(self) -> None:
        self._is_closed = True
        self.stop()


def _serve(pipe: Connection, crossings: c_int64) -> None:
    global _crossings
    _crossings = crossings
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a target prints is not the report
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError):
        while True:
            function, arguments = pipe.recv()
            try:
                answer: tuple[Exception | None, Any] = None, function(*arguments)
            except UsageError as error:
                answer = error, None
            except Exception:
                answer = RuntimeError(f"in a worker:\n{traceback.format_exc()}"), None
            with suppress(ValueError):  # the target may have closed it
                sys.stdout.flush()
            pipe.send(answer)


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
