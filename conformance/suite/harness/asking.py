"""A pytest plugin that points the gates at one implementation.

A gate judges anyone's implementation if it takes the fixture `implementation`. The others are on
our own machinery, and run only for the reference kernels.
"""

import platform
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import wraps
from typing import Any

import pytest
from hypothesis import reject
from hypothesis.errors import FlakyFailure, HypothesisException, Unsatisfiable

from conformance.gpu.device import open_gpu
from conformance.judge.cases import Case
from conformance.judge.drawing import StopDrawing
from conformance.judge.errors import INPUT_ERRORS
from conformance.judge.failures import HazardsFound
from conformance.subjects.implementations.errors import (
    BadImplementation,
    Declined,
    ImplementationFailed,
    NotOffered,
)
from conformance.subjects.implementations.implementation import CallLog
from conformance.subjects.implementations.outside import OutsideImplementation
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.markers import id_of, is_in_suite, marker_value, route_of
from conformance.suite.harness.pinnable import FAILURES, PlainCase
from conformance.suite.harness.profiles import allow_refusals
from reference_kernels.catalogue import SUBJECTS
from reports.files import cause_of

_SHOWN_BY_BUILDING = ImplementationFailed | BadImplementation | HazardsFound


class _StopAsking(StopDrawing):
    pass


def _is_for_anyone(item: pytest.Item) -> bool:
    subject = SUBJECTS.get(marker_value(item, "subject"))
    return (
        "implementation" in getattr(item, "fixturenames", ())
        and (subject is None or subject.is_specified)
        and route_of(item) != "ptx"
        and not item.get_closest_marker("reference_only")
    )


class Asking:
    """Chooses the gates, and turns refusals and failures into what pytest should see."""

    def __init__(self, judged: Judged) -> None:
        self._judged, self.implementation = judged, judged.implementation
        self._missing = ""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        only_controls = session.config.pluginmanager.has_plugin("dsession")
        if only_controls or not isinstance(self.implementation, OutsideImplementation):
            return
        allow_refusals()
        try:
            self.implementation.start()
        except INPUT_ERRORS as error:  # The controller has loaded it, so this machine lacks a part.
            self._missing = (
                f"the implementation does not load on {platform.node()}: {cause_of(error)}"
            )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if "sassgate" not in node.workerinput:
            self._judged.brief(node)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if not self.implementation.is_reference:
            left_out = {each for each in items if is_in_suite(each) and not _is_for_anyone(each)}
            config.hook.pytest_deselected(items=[*left_out])
            items[:] = [each for each in items if each not in left_out]
        for item in items:
            if self._judged.excuse_for(id_of(item)):
                item.add_marker("known_failure")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.implementation.log, self.implementation.gpu = CallLog(), None
        if self._missing and _is_for_anyone(item):
            pytest.skip(self._missing)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if "implementation" not in pyfuncitem.fixturenames:
            return (yield)
        if pyfuncitem.get_closest_marker("gpu") and route_of(pyfuncitem) == "native":
            self.implementation.gpu = open_gpu()
        if self.implementation.is_reference:
            return (yield)
        handle = getattr(pyfuncitem.obj, "hypothesis", None)
        with self._declining(handle) if handle else self._explaining():
            return (yield)

    @contextmanager
    def _declining(self, handle: Any) -> Iterator[None]:
        """Makes a property pass over the examples that are refused."""
        original = handle.inner_test
        last: Exception | None = None

        @wraps(original)
        def asking(*arguments: Any, **drawn: Any) -> None:
            __tracebackhide__ = True
            nonlocal last
            try:
                with self._explaining():
                    original(*arguments, **drawn)
            except Declined as refusal:
                last = refusal
                reject()
            except NotOffered as lack:
                last = lack
                raise _StopAsking from None

        handle.inner_test = asking
        try:
            yield
        except (_StopAsking, Unsatisfiable):
            if last is None:
                raise
            raise last from None
        except FlakyFailure as flaky:  # Its own message is about hypothesis.
            error = flaky.exceptions[0]
            error.add_note("It did not fail in the same way when it was tried again.")
            raise error from None
        finally:
            handle.inner_test = original

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Tells a failure which calls led to it, to be shown, and to be saved with it."""
        __tracebackhide__ = True
        implementation, log = self.implementation, self.implementation.log
        log.recipe, log.lines = None, {}
        try:
            yield
        except (Declined, NotOffered, HypothesisException):
            raise
        except FAILURES as error:
            for line in log.lines.values():
                error.add_note(f"To repeat the call: {line}")
            found, name = vars(error), implementation.name
            if isinstance(found.get("case"), Case):
                found["case"] = replace(found["case"], implementation=name, recipe=log.recipe)
            if "plain_case" in found:
                found["plain_case"] = replace(found["plain_case"], implementation=name)
            elif log.recipe and isinstance(error, _SHOWN_BY_BUILDING):
                found["plain_case"] = PlainCase("build", {"recipe": asdict(log.recipe)}, name)
            raise
