"""One law's score over the cases of a unit."""

from collections import Counter
from dataclasses import dataclass, field
from zlib import crc32

from seqlaws.failures import Breach
from seqlaws.laws import Law
from seqlaws.results import Failure, Result, Status
from seqlaws.trials import Outcome


@dataclass(eq=False)
class Tally:
    law: Law
    reason: str  # why it is expected to fail, if it is
    kinds: Counter[str] = field(default_factory=Counter)
    worst: float = 0.0
    note: str = ""
    breach: Breach | None = None
    excuse: str = ""  # it broke on results that are expected to be wrong, for this reason
    was_cut_short: bool = False

    def add(self, outcome: Outcome) -> None:
        self.kinds[outcome.kind] += 1
        self.worst = max(self.worst, outcome.worst)
        self.note = self.note or outcome.note

    def is_due(self, position: int, thinning: int) -> bool:
        """A law with few cases so far takes every one; later, a scattered share of them."""
        every = self.law.every
        if self.law.goes_first and position == 1:  # a target that always hangs should do it once
            return False
        if every == 1 or self.kinds["held"] + self.kinds["broken"] < min(8, 64 // every):
            return True
        return crc32(f"{self.law.name} {position}".encode()) % 9973 % (every * thinning) == 0

    def _status(self) -> Status:
        if self.breach:
            return "expected_failure" if self.reason else "failed"
        if self.excuse:
            return "expected_failure"
        if self.kinds["held"] and not self.was_cut_short:
            return "passed"
        return "inconclusive" if self.kinds["inconclusive"] or self.was_cut_short else "skipped"

    def result(self, target: str, op: str, dtype: str, failure: Failure | None) -> Result:
        return Result(
            target=target,
            op=op,
            law=self.law.name,
            dtype=dtype,
            status=self._status(),
            cases=sum(self.kinds[kind] for kind in ("held", "inconclusive", "broken")),
            inconclusive=self.kinds["inconclusive"],
            skipped=self.kinds["skipped"],
            worst=round(self.worst, 4),
            note="the other laws were cut short" if self.was_cut_short else self.note,
            failure=failure,
            reason=self.reason if self.breach else self.reason or self.excuse,
        )
