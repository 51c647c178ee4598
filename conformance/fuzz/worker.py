"""The pytest plugin of a fuzzing worker. All that it needs and finds travels over its gateway."""

import time
from collections.abc import Generator
from contextlib import suppress
from functools import wraps
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest
from hypothesis.errors import UnsatisfiedAssumption

from conformance.fuzz import database
from conformance.fuzz.shards import Shard
from conformance.judge.cases import Case
from conformance.judge.drawing import StopDrawing
from conformance.suite.harness.markers import marker_value
from conformance.suite.harness.pinnable import FAILURES, PlainCase, describe
from conformance.suite.harness.profiles import set_examples


class _OutOfTime(StopDrawing):
    """Ends a property's turn."""


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    # On the controller too, or a round would overwrite the results of `sassgate check`.
    scratch = TemporaryDirectory(prefix="sassgate-fuzz-")
    config.add_cleanup(scratch.cleanup)
    config.option.sassgate_out = Path(scratch.name)
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(FuzzWorker(config.workerinput["fuzz"], Path(scratch.name)))


class FuzzWorker:
    """Gives its shard of each property a turn, and attaches what it found to pytest's report."""

    def __init__(self, orders: dict[str, Any], scratch: Path) -> None:
        self._orders = orders
        self._scratch = scratch
        self._database: database.Changes = orders["database"]
        self._shard = Shard(*orders["shard"])
        self._own: list[pytest.Item] = []
        self._examples = 0
        self._shrinking = self._cut_short = False

    def pytest_sessionstart(self) -> None:
        database.apply(self._database, self._scratch / "examples")
        set_examples(self._shard.examples)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_test = collection_path.name.startswith("test_")
        return True if is_test and collection_path.stem not in self._orders["files"] else None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: Any, items: list[Any]
    ) -> Generator[None, None, None]:
        items[:] = [item for item in items if hasattr(item.obj, "hypothesis")]
        admission = {item for item in items if marker_value(item, "gate") == "admission"}
        yield
        config.workeroutput["all_of_admission"] = admission <= {*items}
        items[:] = [item for item in items if item.nodeid not in self._orders["leave_out"]]
        own = {*items[self._shard.group :: self._shard.groups]}
        # Each worker starts elsewhere, so that no property is always the last when time runs out.
        start = int(len(items) * self._orders["start"])
        items[:] = sorted(
            items[start:] + items[:start], key=lambda item: item.nodeid not in self._orders["first"]
        )
        self._own = [item for item in items if item in own]

    def pytest_runtest_setup(self) -> None:
        self._examples, self._shrinking, self._cut_short = 0, False, False

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        if pyfuncitem in self._own and time.time() < self._orders["deadline"]:
            self._take_turn(pyfuncitem)
        return True

    def _take_turn(self, item: pytest.Function) -> None:
        handle = item.obj.hypothesis
        original, end_of_turn = handle.inner_test, self._end_of_turn(item)

        @wraps(original)
        def counted(*arguments: Any, **options: Any) -> None:
            if self._shrinking:
                original(*arguments, **options)
                return
            try:
                original(*arguments, **options)
            except UnsatisfiedAssumption:
                if time.time() >= end_of_turn:
                    raise _OutOfTime from None
                raise
            except FAILURES:
                self._shrinking = True
                self._examples += 1
                raise
            self._examples += 1
            if time.time() >= end_of_turn:
                raise _OutOfTime

        handle.inner_test = counted
        try:
            item.obj(**{name: item.funcargs[name] for name in signature(item.obj).parameters})
        except _OutOfTime:
            self._cut_short = True
        finally:
            handle.inner_test = original

    def _end_of_turn(self, item: Any) -> float:
        """When this property must stop, so that those after it get an even share of the time."""
        turns_left, now = len(self._own) - self._own.index(item), time.time()
        return float(now + (self._orders["deadline"] - now) / turns_left)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: Any, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call":
            error = call.excinfo.value if call.excinfo else None
            before, self._database = self._database, database.snapshot(self._scratch / "examples")
            saved, decisions = self._save_case(error), item.funcargs.get("decisions", {})
            vars(report)["fuzz"] = {
                "examples": self._examples,
                "decisions": dict(decisions),
                # Hypothesis stores the example that it was stopped at, which is no failure.
                "database": {} if self._cut_short else database.changes(before, self._database),
                "reason": describe(error) if error else "",
                "case": (saved.name, saved.read_bytes()) if saved else None,
            }
            decisions.clear()
        return report

    def _save_case(self, error: BaseException | None) -> Path | None:
        with suppress(OSError):
            if isinstance(plain := getattr(error, "plain_case", None), PlainCase):
                return plain.save_in(self._scratch)
            if isinstance(case := getattr(error, "case", None), Case) and case.can_be_saved:
                return case.save(self._scratch)
        return None
