"""The pytest plugin of `sassgate hardware`: the gates in order of worth, each recorded at once."""

import os
from base64 import b64encode
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from conformance.hardware.visit import NOT_REACHED
from conformance.suite.harness.recorder import id_of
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


def _mark(item: pytest.Item, name: str) -> str:
    marker = item.get_closest_marker(name)
    return str(marker.args[0]) if marker else ""


def _route(item: pytest.Item) -> str:
    marker = item.get_closest_marker("gpu")
    return str(marker.kwargs.get("route", "native")) if marker else "native"


def _worth(item: pytest.Item) -> tuple[bool, ...]:
    """Our bytes before PTX; and forms, then kernels against the emulator, and full sizes last."""
    gate, is_form = _mark(item, "gate"), _mark(item, "subject") == "encoder"
    return _route(item) != "native", not is_form, gate != "agreement", gate == "full size"


class _Gates:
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
        items.sort(key=_worth)
        for item in items:
            if config.getoption("sassgate_only_ptx") and _route(item) == "native":
                item.add_marker(pytest.mark.skip("our cubin did not load"))
            place: dict[str, Any] = {"route": _route(item), "gpu": self._record.gpu}
            what = id_of(item), _mark(item, "subject"), _mark(item, "gate")
            self._gates[id_of(item)] = Result(*what, "not run", reason=NOT_REACHED, **place)
        if self._gates or self._record.speed.verdicts:
            self._save()
        else:
            unmatched = replace(self._record.gates[0], reason="no gate or timing matches -k")
            replace(self._record, gates=[unmatched]).save(self._path)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if fields := getattr(report, "sassgate", None):
            result = Result(**fields)
            if saved := getattr(report, "sassgate_saved", None):
                reason = result.reason.replace(replay_line(Path(saved)), self._take(Path(saved)))
                result = replace(result, reason=reason)
            self._gates[result.test] = truncated(result, len(self._gates))
            self._save()

    def pytest_runtest_logstart(self) -> None:
        if os.getppid() != self._parent:
            pytest.exit("sassgate hardware was killed")

    def _take(self, saved: Path) -> str:
        """Puts a saved failure into the record if there is room, and says how to replay it."""
        failures = self._record.failures
        if 4 * saved.stat().st_size // 3 + sum(map(len, failures.values())) > FAILURES_BYTES:
            return "The record has no room for its inputs."
        failures[saved.name] = b64encode(saved.read_bytes()).decode()
        return f"{_UNPACKING}\n{replay_line(Path('failures', saved.name))}"

    def _save(self) -> None:
        replace(self._record, gates=[*self._gates.values()]).save(self._path)
