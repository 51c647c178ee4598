"""The pytest plugin of `sassgate hardware`: the gates by priority, each recorded at once."""

import os
from base64 import b64encode
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from conformance.hardware.session import NOT_REACHED
from conformance.suite.harness.markers import id_of, marker_value, route_of
from reports.hardware import FAILURES_BYTES, HardwareRecord, truncated
from reports.results import Result
from reports.text import replay_line

_SHRINK_SECONDS = 2
_UNPACKING = "`sassgate report` unpacks the saved failure beside the record."


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sassgate-record", type=Path, help="the hardware record to add gates to")
    parser.addoption("--sassgate-only-ptx", action="store_true", help="skip the native gates")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    limit: Any = config.pluginmanager.get_plugin("sassgate-shrinking")
    limit.seconds = _SHRINK_SECONDS
    config.pluginmanager.register(_Gates(config.getoption("sassgate_record")))


def _priority(item: pytest.Item) -> tuple[bool, ...]:
    """A sort key: native before PTX, and in each forms, agreement, the rest, then full sizes."""
    gate, is_form = marker_value(item, "gate"), marker_value(item, "subject") == "encoder"
    return route_of(item) != "native", not is_form, gate != "agreement", gate == "full size"


class _Gates:
    """Orders the gates, and rewrites the record after each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._record = HardwareRecord.load(path)
        self._gates: dict[str, Result] = {}
        self._parent = os.getppid()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lost = Result(report.nodeid, "hardware", "gates", "not run", reason=report.longreprtext)
            self._gates[report.nodeid] = truncated(lost, gates=1000)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        items.sort(key=_priority)
        for item in items:
            if config.getoption("sassgate_only_ptx") and route_of(item) == "native":
                item.add_marker(pytest.mark.skip("our cubin did not load"))
            place: dict[str, Any] = {"route": route_of(item), "gpu": self._record.gpu}
            what = id_of(item), marker_value(item, "subject"), marker_value(item, "gate")
            self._gates[id_of(item)] = Result(*what, "not run", reason=NOT_REACHED, **place)
        if self._gates or self._record.speed.verdicts or self._record.comparisons:
            self._save()
        else:
            unmatched = replace(self._record.gates[0], reason="no gate or timing matches -k")
            replace(self._record, gates=[unmatched]).save(self._path)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if fields := getattr(report, "sassgate", None):
            result = Result(**fields)
            if saved := getattr(report, "sassgate_saved", None):
                how_to_replay = self._embed(Path(saved["path"]))
                result = replace(result, reason=f"{saved['reason']}\n{how_to_replay}")
            self._gates[result.test] = truncated(result, len(self._gates))
            self._save()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        recorder: Any = session.config.pluginmanager.get_plugin("sassgate-recorder")
        if self._gates and (warnings := recorder.gathered().warnings):
            self._record = replace(self._record, warnings=warnings)
            self._save()

    def pytest_runtest_logstart(self) -> None:
        if os.getppid() != self._parent:
            pytest.exit("sassgate hardware was killed")

    def _embed(self, saved: Path) -> str:
        """Puts a saved failure into the record if there is room, and says how to replay it."""
        failures = self._record.failures
        if 4 * saved.stat().st_size // 3 + sum(map(len, failures.values())) > FAILURES_BYTES:
            return "The record has no room for its inputs."
        failures[saved.name] = b64encode(saved.read_bytes()).decode()
        return f"{_UNPACKING}\n{replay_line(Path('failures', saved.name))}"

    def _save(self) -> None:
        replace(self._record, gates=[*self._gates.values()]).save(self._path)
