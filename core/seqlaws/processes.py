"""A process that runs functions, and says how it ended if one of them kills it.

Process pools do not serve here: they either break as a whole when one worker dies, or take an exit
code of 0 for a clean retirement and wait for the answer for ever.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from seqlaws.errors import UsageError

T = TypeVar("T")


class Died(Exception):
    """The process ended during a call. The message says how."""


class Process:
    """Starts on its first call, and again on the first after it died or was stopped."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None
        self._is_closed = False

    def call(self, function: Callable[..., T], *arguments: Any, limit: float | None = None) -> T:
        process, pipe = self._running or self._start()
        pipe.send((function, arguments))
        answered = wait([pipe, process.sentinel], limit)
        with suppress(EOFError, ConnectionError):
            if pipe in answered:
                error, result = pipe.recv()
                if error:
                    raise error
                return result  # type: ignore[no-any-return]
        process.join(5 if answered else 0)
        self.stop()
        if not answered:
            raise Died(f"took over {limit:g} s")
        code = process.exitcode or 0
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        raise Died(f"ended the process with {how}")

    def close(self) -> None:
        self._is_closed = True
        self.stop()

    def _start(self) -> tuple[BaseProcess, Connection]:
        if self._is_closed:
            raise RuntimeError("the run is over")
        context = get_context("spawn")
        pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=[far_end])
        process.start()
        far_end.close()
        self._running = process, pipe
        return self._running

    def stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].join()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a target prints is not the report
    with suppress(EOFError):
        while True:
            function, arguments = pipe.recv()
            try:
                answer: tuple[Exception | None, Any] = None, function(*arguments)
            except UsageError as error:
                answer = error, None
            except Exception:
                answer = RuntimeError(f"in a worker:\n{traceback.format_exc()}"), None
            sys.stdout.flush()
            pipe.send(answer)
