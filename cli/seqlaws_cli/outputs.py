"""Where a subcommand's results go: files, the terminal, and a progress bar meanwhile."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING

from seqlaws.claims import Claims
from seqlaws.errors import UsageError
from seqlaws.files import as_json, refuse_unwritable, write_atomically
from seqlaws.results import Report
from seqlaws.timings import GateReport, Timings

if TYPE_CHECKING:
    from rich.console import Console


@dataclass(frozen=True)
class Outputs:
    """Paths are tried as soon as they are given, not after a long run."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    markdown: Path | None = None

    def __post_init__(self) -> None:
        given = {option: path for option, path in vars(self).items() if path}
        if len({path.resolve() for path in given.values()}) < len(given):
            raise UsageError("two outputs name the same file")
        for option, path in given.items():
            # With its own file name forgotten, an option takes the next argument for one.
            is_input = path.suffix == ".py" or path.name in ("asv.conf.json", "pyproject.toml")
            if is_input or (path.suffix == ".json" and option != "json"):
                raise UsageError(f"--{option} would overwrite {path}. Give it a file of its own")
            refuse_unwritable(path)

    def deliver(
        self,
        report: Report | None,
        measured: Sequence[Timings | Claims] = (),
        *,
        summary: bool = True,
    ) -> int:
        """Write the files, print the results, and return the exit code."""
        from seqlaws_reports.claim_tables import print_claims
        from seqlaws_reports.junit import junit_xml
        from seqlaws_reports.terminal import print_report
        from seqlaws_reports.timing_tables import print_timings

        console = _console()
        try:
            if self.json:
                write_atomically(self.json, as_json(report or measured[0]))
            if self.junit and report:
                write_atomically(self.junit, junit_xml(report))
            if self.html:
                from seqlaws_reports.page import html_page

                write_atomically(self.html, html_page(report, measured))
        finally:  # a full disk must not lose the verdict
            for one in measured:
                if isinstance(one, Claims):
                    print_claims(one, console)
                else:
                    print_timings(one, console)
            if report:
                print_report(report, console, summary=summary)
        codes = {one.exit_code for one in (*measured, report) if one}
        return 1 if 1 in codes else max(codes)

    def deliver_gate(self, report: GateReport) -> int:
        from seqlaws_reports.gate_tables import markdown, print_gate

        print_gate(report, _console())
        for path, content in ((self.json, as_json(report)), (self.markdown, markdown(report))):
            if path:
                write_atomically(path, content)
        return report.exit_code


def _console() -> "Console":
    from rich.console import Console

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow locale must not lose a verdict
    return Console(width=None if sys.stdout.isatty() else 160)  # a log has room for whole names


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of (done, total). Meanwhile SIGTERM, as CI sends it, acts like Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if not sys.stderr.isatty():
            yield lambda done, total: None
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
    finally:
        signal.signal(signal.SIGTERM, before)
