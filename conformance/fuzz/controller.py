"""One round of fuzzing: a pytest-xdist session, seen from its controller."""

import io
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pytest

from conformance.fuzz import database
from conformance.fuzz.shards import shard_of
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.pins import FUZZED, FUZZED_FOR_ANYONE
from conformance.suite.harness.process import LEAN_PLUGINS
from reports.files import cause_of, write_whole
from reports.fuzz import FuzzFailure
from reports.results import Result, listing_text

# A remote worker gets the same arguments, so none is a path of ours. With a root folder that never
# holds the suite, a property has one name, and so one key in the database, on every machine.
_ARGUMENTS = (
    f"--rootdir={Path(os.devnull).parent}",
    *("--pyargs", "conformance.suite", f"--config-file={os.devnull}", "--noconftest"),
    *("-p", "conformance.plugin", "-p", "conformance.fuzz.worker", "-p", "no:cacheprovider"),
    *("--sassgate-profile=quick", "--sassgate-no-table", "--capture=sys", "--tb=line"),
    *("--dist=each", "--max-worker-restart=0", *LEAN_PLUGINS),
)


class Controller:
    """A pytest plugin that briefs the workers, and adds up what they find over all rounds."""

    def __init__(
        self,
        judged: Judged,
        out: Path,
        deadline: float,
        first: Sequence[str],
        on_progress: Callable[[], None],
    ) -> None:
        """`first` names the properties to run before the others."""
        self._judged = judged
        self._out = out
        self._deadline = deadline
        self._first = [*first]
        self._on_progress = on_progress
        self._round_examples, self._round_began = 0, 0.0
        self._briefed, self._leave_out = 0, set[str]()
        self._database: database.Changes = {}
        self.examples: dict[str, int] = {}
        self.by_worker: dict[str, int] = {}
        self.results: list[Result] = []
        """Of each turn in which the implementation was asked something, or lacked something."""
        self.decisions: Counter[str] = Counter()
        self.failures: dict[str, FuzzFailure] = {}
        self.skipped: dict[str, str] = {}
        self.all_of_admission = False
        self.breakdown = ""
        self.startup_seconds = 0.0

    @property
    def finished_with(self) -> set[str]:
        return {*self.failures, *self.skipped, *self.excused}

    @property
    def excused(self) -> dict[str, str]:
        """The known failures, and the properties of which it offers no example, with the reason."""
        excused = {}
        for each in self.results:
            is_empty = not self.examples[each.test] and each.test not in self.failures
            if each.outcome == "known failure":
                excused[each.test] = f"known failure: {each.reason}"
            elif is_empty and (each.outcome == "not offered" or each.refused):
                excused[each.test] = f"not offered: {each.reason or 'it refused each example'}"
        return excused

    def run_round(self, examples: int, gateways: Sequence[str], select: str | None) -> int:
        """Returns pytest's status. What pytest prints goes to fuzz.log."""
        self._round_examples, self._round_began = examples, time.monotonic()
        self._leave_out = self.finished_with
        self._briefed, self._database = 0, database.snapshot(self._out / "examples")
        arguments = [*_ARGUMENTS, *(f"--tx={spec}" for spec in gateways), f"-k={select or ''}"]
        log = io.StringIO()
        with redirect_stdout(log), patch.dict(os.environ, PYTEST_ADDOPTS=""):
            status = pytest.main(arguments, plugins=[self])
        with suppress(OSError):
            write_whole(self._out / "fuzz.log", log.getvalue().encode(errors="replace"))
        return status

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._judged.brief(node)
        self.by_worker.setdefault(node.gateway.id, 0)
        worker, workers = self._briefed, node.workerinput["workercount"]
        self._briefed += 1
        clock = node.gateway.remote_exec("import time; channel.send(time.time())")
        their_time = clock.receive()
        clock.waitclose()
        node.workerinput["fuzz"] = {
            "shard": tuple(shard_of(worker, workers, self._round_examples)),
            "start": worker / workers,
            "files": FUZZED if self._judged.implementation.is_reference else FUZZED_FOR_ANYONE,
            "deadline": their_time + self._deadline - time.monotonic(),
            "database": self._database,
            "first": self._first,
            "leave_out": self._leave_out,
        }

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.examples = dict.fromkeys(ids, 0) | self.examples
        self.startup_seconds = time.monotonic() - self._round_began

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self.all_of_admission |= getattr(node, "workeroutput", {}).get("all_of_admission", False)
        if error:
            self.breakdown = f"worker {node.gateway.id} went down"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.breakdown = "a worker could not collect the properties"

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.breakdown = excinfo.exconly().splitlines()[0]

    def pytest_runtest_logreport(self, report: Any) -> None:
        found, test = getattr(report, "fuzz", {}), report.nodeid
        with suppress(OSError):  # The database only saves time, and the verdict must not be lost.
            database.apply(found.get("database", {}), self._out / "examples")
        reason = found.get("reason") or report.longreprtext
        result = Result(**report.sassgate | {"test": test}) if hasattr(report, "sassgate") else None
        if result and (result.function or report.skipped):
            self.results.append(result)
        if report.skipped:
            if not result or result.outcome == "not run":
                self.skipped[test] = result.reason if result else reason
            return
        self.examples[test] += found.get("examples", 0)
        self.by_worker[report.node.gateway.id] += found.get("examples", 0)
        self.decisions.update(found.get("decisions", {}))
        if report.failed and test not in self.failures:  # Other shards may find it too.
            if result and result.failure and result.failure["listing"]:
                reason += f"\n{listing_text(result.failure['listing'])}"
            self.failures[test] = self._with_saved_case(
                FuzzFailure(test, reason), found.get("case")
            )
        if found:
            self._on_progress()

    def _with_saved_case(self, failure: FuzzFailure, case: tuple[str, bytes] | None) -> FuzzFailure:
        if case is None:
            return failure
        name, contents = case
        path = self._out / "failures" / name
        try:
            write_whole(path, contents)
        except OSError as error:
            return replace(failure, reason=f"{failure.reason}\nIt was not saved: {cause_of(error)}")
        return replace(failure, case=str(path))
