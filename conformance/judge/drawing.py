"""Hypothesis as a source of examples and a shrinker, for a caller that keeps its own results."""

import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Unsatisfiable, UnsatisfiedAssumption

from conformance.caching import private_cache_folder

T = TypeVar("T")
ExampleResult = Literal["passed", "failed", "declined", "stop"]
"""What one example came to."""

SHRINK_SECONDS = 20
"""How long a failure is shrunk. An example that is under way then still finishes."""


def keep_hypothesis_files_in(out: Path) -> None:
    """They are only caches, and take a second to make, so `out` serves only if no cache does."""
    set_hypothesis_home_dir(private_cache_folder("hypothesis") or out / "hypothesis")


def any_seed(given: int | None) -> int:
    """The caller's, or else a new one unless hypothesis's profile is to repeat itself."""
    if given is not None:
        return given
    return 0 if hypothesis.settings().derandomize else random.SystemRandom().randrange(2**32)


class StopDrawing(KeyboardInterrupt):
    """Ends a property at once, for the caller that catches its own subclass of this.

    Hypothesis drops an interrupted example. Any other exception it would shrink, or call flaky
    for ending an example before its draws.
    """


class _Stop(StopDrawing):
    pass


class _Failed(Exception):
    pass


def draw(
    values: st.SearchStrategy[T], step: Callable[[T], ExampleResult], most: int, seed: int
) -> None:
    """Calls `step` until `most` have passed, or on ever smaller values once one has failed.

    What `step` raises ends it at once.
    """
    raised: list[Exception] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=most,
        database=None,
        deadline=None,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(values)
    def holds(value: T) -> None:
        try:
            verdict = step(value)
        except UnsatisfiedAssumption:
            raise
        except Exception as error:
            raised.append(error)
            verdict = "stop"
        hypothesis.assume(verdict != "declined")
        if verdict != "passed":
            raise _Stop if verdict == "stop" else _Failed

    with suppress(_Failed, _Stop, Unsatisfiable):
        holds()
    if raised:
        raise raised[0]


def examples_of(values: st.SearchStrategy[T], most: int, seed: int) -> list[T]:
    """Those that `draw` gives, simplest first."""
    found: list[T] = []

    def keep(value: T) -> ExampleResult:
        found.append(value)
        return "passed"

    draw(values, keep, most, seed)
    return found
