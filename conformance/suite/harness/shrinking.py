"""A pytest plugin that keeps hypothesis from shrinking a gate's failure for long."""

import math
import time
from collections.abc import Generator
from functools import wraps
from typing import Any

import pytest
from hypothesis.errors import HypothesisException
from hypothesis.vendor.pretty import pretty

from conformance.fault import KernelFault
from conformance.judge.drawing import SHRINK_SECONDS


class _StopShrinking(BaseException):
    """Ends the property. It is no Exception, so that hypothesis does not catch it."""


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
            try:
                original(*arguments, **drawn)
            except HypothesisException:
                raise
            except (Exception, pytest.fail.Exception) as error:
                deadline, smallest = min(deadline, time.monotonic() + self.seconds), (error, drawn)
                if on_gpu and isinstance(error, KernelFault):
                    why = "A fault on a GPU is not shrunk."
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
        shown = (name for name in drawn if name not in pyfuncitem.funcargs)
        error.add_note("\n".join([why, *(f"{name}={pretty(drawn[name])}" for name in shown)]))
        raise error
