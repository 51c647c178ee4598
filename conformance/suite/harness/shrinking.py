"""A pytest plugin that keeps hypothesis from shrinking a gate's failure for long."""

import math
import time
from collections.abc import Generator
from functools import wraps
from itertools import chain
from typing import Any, TypeVar

import pytest
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException
from hypothesis.vendor.pretty import pretty

from conformance.fault import KernelFault
from conformance.judge.drawing import SHRINK_SECONDS, StopDrawing

T = TypeVar("T")


class _StopShrinking(StopDrawing):
    pass


class _RecordedData:
    """Stands in for `st.data()`, whose draws hypothesis shows only if it finishes shrinking."""

    def __init__(self, data: st.DataObject) -> None:
        self._data = data
        self.draws: list[tuple[str, Any]] = []

    def draw(self, strategy: st.SearchStrategy[T], label: str | None = None) -> T:
        value = self._data.draw(strategy, label=label)
        self.draws.append((f"Draw {len(self.draws) + 1}{f' ({label})' if label else ''}", value))
        return value


def _lines(name: str, value: Any) -> list[str]:
    if isinstance(value, _RecordedData):
        return [f"{title}: {pretty(each)}" for title, each in value.draws]
    return [f"{name}={pretty(value)}"]


class ShrinkLimit:
    """Stops shrinking after `seconds`, and reports the smallest failure so far.

    On a GPU a fault is not shrunk at all, since each one costs a restart of the worker.
    """

    seconds: float = SHRINK_SECONDS

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        handle = getattr(pyfuncitem.obj, "hypothesis", None)
        on_gpu = pyfuncitem.get_closest_marker("gpu") is not None
        if handle is None or not (on_gpu or pyfuncitem.get_closest_marker("gate")):
            return (yield)
        original, deadline = handle.inner_test, math.inf
        smallest: tuple[BaseException, dict[str, Any]] | None = None
        why = ""

        @wraps(original)
        def limited(*arguments: Any, **drawn: Any) -> None:
            __tracebackhide__ = True
            nonlocal deadline, smallest, why
            if time.monotonic() > deadline:
                why = f"Shrinking was stopped after {self.seconds:g} s."
                raise _StopShrinking
            for name, value in drawn.items():
                if isinstance(value, st.DataObject):
                    drawn[name] = _RecordedData(value)
            try:
                original(*arguments, **drawn)
            except HypothesisException:
                raise
            except (Exception, pytest.fail.Exception) as error:
                deadline, smallest = min(deadline, time.monotonic() + self.seconds), (error, drawn)
                if on_gpu and isinstance(error, KernelFault):
                    why = "A fault on a GPU is not shrunk."
                    raise _StopShrinking from None
                if pyfuncitem.get_closest_marker("known_failure"):
                    why = "A known failure is not shrunk."
                    raise _StopShrinking from None
                raise

        handle.inner_test = limited
        try:
            return (yield)
        except _StopShrinking:
            assert smallest
        finally:
            handle.inner_test = original
        error, drawn = smallest
        shown = (_lines(*each) for each in drawn.items() if each[0] not in pyfuncitem.funcargs)
        error.add_note("\n".join([why, *chain.from_iterable(shown)]))
        raise error
