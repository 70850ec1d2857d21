"""A sampler process, as the gate talks to it."""

import json
import os
import select
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqlaws.errors import one_line

_SCRIPT = Path(__file__).with_name("sampler.py")


@dataclass(frozen=True)
class Side:
    """One version of the project, built, with its own copy of the benchmarks."""

    python: str
    variables: Mapping[str, str]
    suite: Path


class Crash(Exception):
    """A benchmark raised, hung or died."""


class Sampler:
    def __init__(self, side: Side, variables: Mapping[str, str], log: Path) -> None:
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [side.python, str(_SCRIPT), str(side.suite)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd=log.parent,
                env={**side.variables, **variables},
                bufsize=0,
                start_new_session=True,  # so that its children can be ended with it
            )
        self._log, self._unread = log, b""

    def send(self, **request: Any) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` will say how it ended
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    def receive(self, timeout: float) -> dict[str, Any]:
        assert self._process.stdout
        while b"\n" not in self._unread:
            if not select.select([self._process.stdout], [], [], timeout)[0]:
                raise Crash(f"gave no answer within {timeout:g} s")
            if not (more := self._process.stdout.read(2**16)):
                return {"ended": self._process.wait()}
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line))

    def answer(self, timeout: float) -> dict[str, Any]:
        """The next answer, which must not be an error or an ending."""
        answer = self.receive(timeout)
        if "error" in answer:
            raise Crash(one_line(answer["error"]))
        if (code := answer.get("ended")) is not None:
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise Crash(f"ended the process with {how}" + "".join(f": {x}" for x in self.errors()))
        return answer

    def errors(self) -> list[str]:
        """The last line of each traceback that it printed."""
        printed = self._log.read_text(errors="replace").split(
            "Traceback (most recent call last):\n"
        )
        ends = (next((x for x in part.splitlines() if x[:1].strip()), "") for part in printed[1:])
        return list(dict.fromkeys(map(one_line, ends)))

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
