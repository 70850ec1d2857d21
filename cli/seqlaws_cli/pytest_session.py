"""The laws as pytest tests. Targets run in worker processes, as they do for the command."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import msgspec
import pytest

from seqlaws.config import find_project
from seqlaws.errors import UsageError
from seqlaws.requests import Limits, Request, Unit, cores
from seqlaws.results import BACKENDS_AGREE, CONFORMANCE, RESULTS_FORMAT, Report, Result
from seqlaws.runs import chosen_seed
from seqlaws.workers import start_workers
from seqlaws_reports.summary import failure_lines, notices, why_not_passed

_ROOT = "seqlaws"
_ANCHORS = (CONFORMANCE, BACKENDS_AGREE)  # without these a unit has no verdict, so they always run


class LawSession:
    """The plugin proper. Under xdist, the controller and each worker have one."""

    def __init__(self, config: pytest.Config) -> None:
        option, self._config = config.option, config
        try:
            project = find_project(config.invocation_params.dir)
        except UsageError as error:
            raise pytest.UsageError(f"seqlaws: {error}") from None
        if "" in option.seqlaws and not project.config.targets:
            raise pytest.UsageError("seqlaws: name a TARGET, or list targets in [tool.seqlaws]")
        groups = ([name] if name else project.config.targets for name in option.seqlaws)
        self.targets = list(dict.fromkeys(name for group in groups for name in group))
        seed = getattr(config, "workerinput", {}).get("seqlaws_seed", option.seqlaws_seed)
        self.settings = project.settings(option.seqlaws_profile, chosen_seed(seed))
        stack = ExitStack()
        config.add_cleanup(stack.close)
        # Under xdist the cores are taken already, and a worker cannot know which tests it will get.
        self._works_ahead = not hasattr(config, "workerinput")
        limits = Limits(cores() if self._works_ahead else 1, option.seqlaws_timeout)
        self.workers = stack.enter_context(start_workers(limits))
        self._started: dict[Unit, Future[list[Result]]] = {}
        self._results: dict[Unit, dict[str, Result]] = {}
        self._chosen: dict[Unit, set[str]] = defaultdict(set)
        self._reported: list[Result] = []

    def result(self, unit: Unit, law: str) -> Result:
        """The laws of a unit share their cases, so all the chosen ones run with the first."""
        if unit not in self._results:
            for one in (unit, *(self._chosen if self._works_ahead else ())):
                if one not in self._started:
                    settings = replace(self.settings, laws={*_ANCHORS, *self._chosen[one]})
                    self._started[one] = self.workers.start(one, settings)
            self._results[unit] = {result.law: result for result in self._started[unit].result()}
        return self._results[unit][law]

    def pytest_report_header(self) -> str:
        return f"seqlaws: profile {self.settings.profile}, seed {self.settings.seed}"

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            laws = Laws.from_parent(collector, name=_ROOT, nodeid=_ROOT)
            laws.owner = self
            report.result.append(laws)
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, LawTest):
                self._chosen[item.unit].add(item.law)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["seqlaws_seed"] = self.settings.seed

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """Keeps a unit's laws on one worker, which otherwise would each run them all."""
        from xdist.scheduler import LoadScopeScheduling

        class ByUnit(LoadScopeScheduling):  # type: ignore[misc]
            def _split_scope(self, nodeid: str) -> str:
                return nodeid.rpartition("-")[0] if nodeid.startswith(f"{_ROOT}::") else nodeid

        return ByUnit(config, log) if config.getvalue("dist") == "load" else None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, LawTest) and call.when == "call" and item.unit in self._results:
            results = self._results[item.unit]
            # An attribute of a report travels from an xdist worker to the controller.
            vars(report)["seqlaws"] = [
                msgspec.to_builtins(results[law]) for law in {item.law, *_ANCHORS} & results.keys()
            ]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reported += msgspec.convert(getattr(report, "seqlaws", []), list[Result])

    def _report(self) -> Report:
        results = {(r.target, r.op, r.dtype, r.law): r for r in self._reported}
        seed, profile = self.settings.seed, self.settings.profile
        return Report(RESULTS_FORMAT, seed, profile, {}, list(results.values()), [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """To pytest a skipped test is no failure, but an operation needs a verdict."""
        is_worker = hasattr(self._config, "workerinput")
        if session.exitstatus == pytest.ExitCode.OK and self._report().undecided and not is_worker:
            session.exitstatus = pytest.ExitCode.INTERRUPTED  # 2, as from the command

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        report, title = self._report(), "Expected to fail, but passed"
        for line in notices(report).get(title, ()):
            terminalreporter.line(f"seqlaws: {title.lower()}: {line}", yellow=True)
        for target, op in report.undecided:
            terminalreporter.line(f"seqlaws: NO VERDICT for {op} of {target}", red=True)


class Laws(pytest.Collector):
    owner: LawSession

    def collect(self) -> Iterator["LawTest"]:
        request = Request(None, None, self.owner.settings)
        try:
            selections = self.owner.workers.select(self.owner.targets, request)
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        for unit, laws in (item for one in selections for item in one.units.items()):
            for law in laws:
                name = f"{unit.op}[{unit.target}-{unit.dtype}-{law}]"
                test = LawTest.from_parent(self, name=name, nodeid=f"{_ROOT}::{name}")
                test.owner, test.unit, test.law = self.owner, unit, law
                yield test


class LawTest(pytest.Item):
    owner: LawSession
    unit: Unit
    law: str

    def runtest(self) -> None:
        try:
            result = self.owner.result(self.unit, self.law)
        except UsageError as error:
            raise pytest.fail.Exception(f"no verdict: {error}", pytrace=False) from None
        if result.status == "failed":
            again = f"  seed      --seqlaws-seed {self.owner.settings.seed}"
            pytest.fail("\n".join([*failure_lines([result]), again]), pytrace=False)
        if result.status == "expected_failure":
            pytest.xfail(result.reason)
        if result.status != "passed":
            pytest.skip(why_not_passed(result))

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
