"""Turning pytest's reports on the gates into result records."""

import os
import sys
from collections.abc import Generator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pytest

from conformance.gpu.device import open_gpu
from conformance.judge.cases import Case
from conformance.judge.failures import details_of
from conformance.subjects.implementations.errors import BadImplementation
from conformance.subjects.implementations.implementation import CallLog
from conformance.suite.harness import xfails
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.markers import id_of, route_of
from conformance.suite.harness.outcomes import undecided_by
from conformance.suite.harness.selection import wants_gpu
from encoder.arch import SM86
from encoder.errors import BadInput
from reports.files import cause_of
from reports.results import (
    CUT_OFF,
    EXIT_STATUS,
    RESULTS_FILE,
    GateOutcome,
    Result,
    Results,
    listing_text,
)
from reports.runs import RunFile, record_gates
from reports.text import of_implementation, replay_line
from reports.views.terminal import summary


@dataclass
class Evidence:
    """What a test has to say beyond passing: notes, its largest error, and kernels' digests."""

    notes: list[str] = field(default_factory=list)
    error_over_bound: float | None = None
    digests: dict[str, str] = field(default_factory=dict)

    def saw(self, error_over_bound: float) -> None:
        self.error_over_bound = max(self.error_over_bound or 0, error_over_bound)


class Recorder:
    """A pytest plugin that makes a result of each gate, and saves them all at the end.

    With xdist, a worker attaches each result to its report, and the controller gathers them.
    """

    def __init__(self, config: pytest.Config, profile: str, out: Path, judged: Judged) -> None:
        self._is_worker = hasattr(config, "workerinput")
        self._prints = not config.getoption("sassgate_no_table")
        self._profile = profile
        self._out = out
        self._judged, name = judged, judged.implementation.name
        self._unmatched: list[str] = []
        self.evidence = Evidence()
        self._results: list[Result] = []
        self._command = "pytest -m gpu" if wants_gpu(config) else "check"
        # With --help, pytest stops reading its arguments before it has the files.
        chosen = [config.getoption(name, "") for name in ("file_or_dir", "markexpr", "keyword")]
        title = of_implementation(" ".join(["in pytest", *chosen[1:]]).strip(), name)
        self._session = RunFile(out, self._command, title, origin=name, key=chosen)
        """Stands in the report as not run, until these gates have been run to their end."""
        self._broke_off = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._broke_off |= report.failed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._broke_off |= bool(error)
        self._unmatched = getattr(node, "workeroutput", {}).get("unmatched", self._unmatched)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: Any, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """Looks at all the gates, since one that -k leaves out still exists."""
        self._unmatched = [*xfails.unmatched(self._judged.known, [*map(id_of, items)])]
        if self._is_worker:
            config.workeroutput["unmatched"] = self._unmatched
        yield

    def pytest_runtest_setup(self) -> None:
        vars(self.evidence).update(vars(Evidence()))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        outcome, replay, failure = _OUTCOMES[report.outcome], "", None
        if error and (undecided := undecided_by(error, item, self._judged)):
            outcome, reason = undecided
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, reason)
            if outcome == "known failure":
                report.wasxfail = reason
        else:
            replay = self._save_case(error, report)
            reason = "" if report.passed else _describe(error, replay)
            failure = details_of(error) if report.failed else None
        listing = listing_text(failure["listing"]) if failure else ""
        if listing or replay:
            report.sections.append(("sassgate", "\n".join(filter(None, [listing, replay]))))
        gate, subject = item.get_closest_marker("gate"), item.get_closest_marker("subject")
        if gate and subject and (report.when == "call" or not report.passed):
            result = Result(
                test=id_of(item),
                subject=subject.args[0],
                gate=gate.args[0],
                outcome=outcome,
                seconds=report.duration,
                reason=reason,
                started=call.start,
                failure=failure,
                bad_input=isinstance(error, BadImplementation),
                **_what_was_asked(self._judged.implementation.log),
                **asdict(self.evidence),
                **_where_it_ran(item),
            )
            vars(report)["sassgate"] = asdict(result)
        return report

    def _save_case(self, error: BaseException | None, report: pytest.TestReport) -> str:
        """Saves the inputs that failed, and returns the line that says how to replay them.

        Hypothesis raises the error of its smallest example last, so that is what is saved.
        """
        case = getattr(error, "case", None)
        if not isinstance(case, Case) or not case.can_be_saved:
            return ""
        try:
            path = os.path.relpath(case.save(self._out / "failures"))
        except (OSError, BadInput) as refusal:
            return f"It was not saved: {cause_of(refusal)}"
        vars(report)["sassgate_saved"] = {"path": path, "reason": _describe(error)}
        return replay_line(Path(path))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, "sassgate", None):
            if not self._results and not self._is_worker:
                with suppress(OSError):
                    self._session.start()
            self._results.append(Result(**record))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._results and self._prints:
            terminalreporter.section("sassgate")
            terminalreporter.write(summary(self.gathered(), failures=False))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker:
            return
        stopped = session.shouldfail or session.shouldstop
        cut_off = bool(self._broke_off or stopped or session.exitstatus in _ENDED_EARLY)
        try:
            if self._results:
                self._save(cut_off)
        except OSError as error:
            print(f"sassgate: the results were not saved: {cause_of(error)}", file=sys.stderr)
        # An acceptance gate that did not run must not let a release through.
        unrun = any(each.gpu and each.outcome == "not run" for each in self._results)
        if self._results and not self._judged.implementation.is_reference:
            unrun = self.gathered().verdict == "not run"
        if unrun and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = EXIT_STATUS["not run"]

    def _save(self, cut_off: bool) -> None:
        results = self.gathered()
        if cut_off:
            results.results.append(CUT_OFF)
        results.save(self._out / RESULTS_FILE)
        record_gates(self._out, self._command, self.gathered())
        if not cut_off:
            self._session.clear()

    def gathered(self) -> Results:
        results = sorted(self._results, key=lambda result: result.test)
        passed = [each.test for each in results if each.outcome == "passed"]
        warnings = [*self._unmatched, *xfails.passing(self._judged.known, passed)]
        return Results(self._profile, results, self._judged.implementation.name, warnings)


_OUTCOMES: dict[str, GateOutcome] = {"passed": "passed", "failed": "failed", "skipped": "not run"}
_ENDED_EARLY = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)


def _what_was_asked(log: CallLog) -> dict[str, Any]:
    function = log.function
    counts = {"function": function, "built": log.built[function], "refused": log.refused[function]}
    return counts | {"controls": "derived" if "derived" in log.controls else "".join(log.controls)}


def _where_it_ran(item: pytest.Item) -> dict[str, Any]:
    if not item.get_closest_marker("gpu"):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return {"arch": str(parameters.get("arch") or SM86)}
    gpu = open_gpu()
    facts = asdict(gpu.identity) | {"telemetry": gpu.sensors.read()}
    return {"route": route_of(item), "gpu": facts, "arch": facts["arch"]}


def _describe(error: BaseException | None, replay: str = "") -> str:
    if error is None:
        return "no reason was given"
    return "\n".join(
        [str(error) or type(error).__name__, *getattr(error, "__notes__", []), replay]
    ).strip()
