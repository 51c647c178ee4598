"""Holding a kernel to its contract over many problems and kinds of data, and shrinking."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import hypothesis
from hypothesis import strategies as st
from hypothesis.errors import Flaky, Unsatisfiable

import strategies
from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES, open_gpu
from conformance.plans.plan import Builder, declines
from conformance.plans.toml import read_plan
from conformance.running import DEVICES
from conformance.verification import WrongAnswer, verify
from reference_kernels import Kernel, Problem
from reference_kernels.refusal import one_of
from strategies.data import KINDS


class NothingTested(AssertionError):
    """Every problem was declined, which is not a pass."""


@dataclass
class Search:
    """`worst` is the largest error as a share of its bound. The rest is of the least failure."""

    seed: int
    passed: int = 0
    declined: int = 0
    worst: float = 0.0
    failure: KernelFault | WrongAnswer | None = None
    problem: Problem | None = None
    data: str | None = None


def verify_all(
    build: Builder | str | PathLike[str],
    problems: st.SearchStrategy[Problem] | None = None,
    *,
    kinds: Sequence[str] | None = None,
    examples: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> Search:
    """`verify` a kernel at many problems, and raise its fault or wrong answer at the least one.

    `build` is a function from a Problem to a Kernel, or to None to decline it; or the path of a
    TOML file, which brings its own `problems` and `kinds` of data. `examples` defaults to that of
    hypothesis's profile. `options` are those of `run`, such as `device`.
    """
    __tracebackhide__ = True
    if isinstance(build, str | PathLike):
        plan = read_plan(Path(build))
        build, kinds = plan.build, plan.kinds if kinds is None else kinds
        options = {"allow": plan.allow} | options
        problems = (
            strategies.problems(plan.contract, **plan.sizes) if problems is None else problems
        )
    if not callable(build) or not isinstance(problems, st.SearchStrategy):
        raise ValueError("verify_all takes a TOML file, or a function and strategies.problems(...)")
    found = search(build, problems, KINDS if kinds is None else kinds, examples, seed, **options)
    if found.failure:
        found.failure.__notes__ = [f"at {found.problem}, on {found.data} (seed={found.seed})"]
        raise found.failure
    return found


def search(
    build: Builder,
    problems: st.SearchStrategy[Problem],
    kinds: Sequence[str],
    examples: int | None,
    seed: int | None,
    **options: Any,
) -> Search:
    """What the kernel does wrong is returned, and what the caller does wrong is raised."""
    if one_of("device", options.get("device", "emulator"), DEVICES) in ROUTES:
        open_gpu()  # If there is none, that is nothing to shrink.
    profile = hypothesis.settings()
    examples = profile.max_examples if examples is None else examples
    if examples < 1 or not kinds:
        raise ValueError("with no examples or no kinds of data, nothing would be tested")
    if seed is None:
        seed = 0 if profile.derandomize else random.SystemRandom().randrange(2**32)
    found, refusals = Search(seed), []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(problems, st.data())
    def holds(problem: Problem, data: st.DataObject) -> None:
        kernel = _built(build, problem)
        if not isinstance(kernel, Kernel):
            found.declined += found.failure is None
            refusals.append(f"{problem}{f': {kernel}' if kernel else ''}")
            hypothesis.reject()
        arguments = data.draw(strategies.arguments(problem.contract, kinds))
        try:
            worst = verify(kernel, *arguments, **options).worst
        except (KernelFault, WrongAnswer) as error:
            # Hypothesis runs its least example last. One type lets it shrink across kinds.
            found.failure, found.problem, found.data = error, problem, arguments.recipe
            raise _Failed from None
        if not found.failure:
            found.passed, found.worst = found.passed + 1, max(found.worst, worst)

    try:
        holds()
    except Unsatisfiable:
        first = f", such as {refusals[0]}" if refusals else ""
        raise NothingTested(
            f"nothing was tested: all {found.declined} problems were declined{first}"
        ) from None
    except (_Failed, Flaky) as error:
        # On a GPU a race may not show twice, and it is a failure all the same.
        if not found.failure:
            raise ValueError("the function does not treat one problem the same twice") from error
    return found


class _Failed(Exception):
    pass


def _built(build: Builder, problem: Problem) -> Kernel | Exception | None:
    """Held to the problem's contract whatever its own, or a kernel could choose its own test."""
    try:
        kernel = build(problem)
        if kernel is None:
            return None
        if not isinstance(kernel, Kernel):
            raise ValueError(
                f"the function must return a Kernel or None, not {type(kernel).__name__}"
            )
        return (
            kernel
            if kernel.contract == problem.contract
            else replace(kernel, contract=problem.contract)
        )
    except ValueError as error:
        if declines(error):
            return error
        raise ValueError(f"{error} (at {problem})") from error
