"""A pytest plugin that keeps what `verify_op` says in a user's own tests, for the report."""

import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from conformance.fault import KernelFault
from conformance.gpu.errors import GpuUnavailable
from conformance.judge.coverage import LineTally
from conformance.judge.recording import ResultsFolder
from conformance.ops.listeners import LISTENERS
from reports.results import Outcome
from reports.runs import RunFile
from reports.text import printable


class OpReports:
    """A failure that the test expects is no result, so it is the test's outcome that is kept."""

    def __init__(self, config: pytest.Config, out: Path) -> None:
        self._folder = ResultsFolder(out, lambda text: print(f"sassgate: {text}", file=sys.stderr))
        self._ends: list[Any] = []
        self._remarks: list[str] = []
        LISTENERS.append(self._ends.append)
        config.add_cleanup(lambda: LISTENERS.remove(self._ends.append))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        file = RunFile(self._folder.path, "verify_op", item.nodeid)
        ends = [*self._ends]
        self._ends.clear()
        if ends or (report.failed and file.path.exists()):
            verdicts = [each for each in ends if not isinstance(each, Exception)]
            vars(report)["sassgate_remarks"] = [
                f"{item.nodeid}: {remark}" for each in verdicts for remark in each.remarks
            ]
            with self._folder.best_effort("the result"):
                self._keep(file, report, call, verdicts if report.passed else [])
        return report

    def _keep(
        self,
        file: RunFile,
        report: pytest.TestReport,
        call: pytest.CallInfo[None],
        passes: list[Any],
    ) -> None:
        if report.failed:
            error = call.excinfo.value if call.excinfo else report.longrepr
            file.finish(_outcome_of(error), report.duration, str(error))
        elif passes:
            file.finish("passed", report.duration, "\n".join(each.description for each in passes))
        else:
            file.clear()
        tally = LineTally.joining(each.tally for each in passes)
        tally.coverage(report.nodeid, in_full=True).keep_in(self._folder.path)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._remarks += getattr(report, "sassgate_remarks", [])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """pytest hides what a test that passed has printed."""
        if self._remarks:
            terminalreporter.section("sassgate: the limits of what verify_op passed")
            terminalreporter.write_line(printable("\n".join(self._remarks)))


def _outcome_of(error: object) -> Outcome:
    is_inconclusive = isinstance(error, KernelFault) and error.is_inconclusive
    return "not run" if is_inconclusive or isinstance(error, GpuUnavailable) else "failed"
