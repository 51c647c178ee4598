"""Which of pytest's runs include the GPU gates."""

import re
import time
from typing import Any

import pytest

from conformance.gpu.device import open_gpu
from conformance.gpu.errors import GpuUnavailable
from reports.results import EXIT_STATUS


def wants_gpu(config: pytest.Config) -> bool:
    """Whether `-m` names the marker gpu or perf, other than after `not`."""
    unnegated = re.sub(r"\bnot\s+(gpu|perf)\b", "", config.getoption("markexpr"))
    return bool(re.search(r"\b(gpu|perf)\b", unnegated))


class GpuSelection:
    """Leaves the GPU gates out unless `-m` asks for them, and then requires a GPU."""

    def __init__(self, config: pytest.Config) -> None:
        self._wanted = wants_gpu(config)
        seconds = config.getoption("sassgate_seconds")
        self._stop_at = None if seconds is None else time.monotonic() + seconds

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        if not self._wanted or config.option.collectonly or hasattr(config, "workerinput"):
            return
        try:
            devices = open_gpu().identity.devices
        except GpuUnavailable as error:
            advice = (
                "Run them on a machine with an NVIDIA GPU (sm_80 or later) and its driver, and "
                "check CUDA_VISIBLE_DEVICES. Without `-m gpu`, they run on the emulator."
            )
            pytest.exit(f"the GPU gates cannot run: {error}\n{advice}", EXIT_STATUS["not run"])
        if (workers := len(config.getoption("tx", None) or ())) > devices:
            raise pytest.UsageError(
                f"each worker needs its own GPU; use -n {devices}, not {workers}"
            )

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if not self._wanted:
            config.hook.pytest_deselected(
                items=[each for each in items if each.get_closest_marker("gpu")]
            )
            items[:] = [each for each in items if not each.get_closest_marker("gpu")]

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._stop_at and time.monotonic() > self._stop_at and item.get_closest_marker("gpu"):
            pytest.skip("the time for this run was up")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._wanted:
            terminalreporter.write_line(
                "sassgate: the GPU gates were left out; `pytest -m gpu` runs them"
            )
