"""Holding a kernel to its contract over many problems and kinds of data, and shrinking."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import hypothesis
from hypothesis import strategies as st

import strategies
from conformance.fault import KernelFault, distinct
from conformance.gpu.device import ROUTES, Controls, open_gpu
from conformance.gpu.errors import GpuUnavailable
from conformance.judge.coverage import LineTally
from conformance.judge.drawing import SHRINK_SECONDS, ExampleResult, StopDrawing, any_seed, draw
from conformance.judge.running import DEVICES
from conformance.judge.verification import WrongAnswer, verify_with_seed
from conformance.subjects.plans.plan import Builder, declines
from conformance.subjects.plans.toml import read_plan
from encoder.errors import BadInput
from reference_kernels import Kernel, Problem
from reference_kernels.model.contract import Buffer
from reference_kernels.model.options import choice
from strategies.data import KINDS, require_known
from strategies.recipes import Recipe, recipes

_ATTEMPTS = 10
"""Hypothesis gives up after some hundreds of declined problems, and may miss a lone size."""
_OTHER_RECIPES = 3


class NothingTested(AssertionError):
    """Every problem was declined, or no answer could have failed. That is not a pass."""


@dataclass
class Search:
    """What a search has tried and found.

    `passed` counts data sets, and `tried` holds the distinct problems at which they ran. `worst` is
    the largest error as a share of its bound. `failure`, `problem`, `data` and `kind_of_data`
    describe the smallest failure. `controls` is `derived` if any run that passed had ours, and
    `warnings` and `tally` are from those runs.
    """

    seed: int
    passed: int = 0
    declined: int = 0
    worst: float = 0.0
    failure: KernelFault | WrongAnswer | None = None
    problem: Problem | None = None
    data: str | None = None
    tried: list[Problem] = field(default_factory=list, repr=False)
    kind_of_data: str | None = field(default=None, repr=False)
    controls: Controls = field(default="kept", repr=False)
    warnings: tuple[KernelFault, ...] = field(default=(), repr=False)
    tally: LineTally = field(default_factory=LineTally, repr=False, compare=False)

    @property
    def lines(self) -> dict[tuple[str, int], int]:
        """Thread-instructions by `(file, line)`, with 0 for a line that no example reached."""
        return self.tally.lines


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
        options = {"allow": plan.allow, "strict": plan.strict} | options
        problems = (
            strategies.problems(plan.contract, **plan.sizes) if problems is None else problems
        )
    if not callable(build) or not isinstance(problems, st.SearchStrategy):
        raise BadInput("verify_all takes a TOML file, or a function and strategies.problems(...)")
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
    watch: Callable[[Search], None] | None = None,
    **options: Any,
) -> Search:
    """Tries a kernel at drawn problems until one fails, and shrinks that one.

    What the kernel does wrong is returned, and what the caller does wrong is raised.

    `watch` is shown the search before each launch.
    """
    if choice("device", options.get("device", "emulator"), DEVICES) in ROUTES:
        open_gpu()  # If there is none, that is nothing to shrink.
    examples = hypothesis.settings().max_examples if examples is None else examples
    if examples < 1 or not kinds:
        raise BadInput("with no examples or no kinds of data, nothing would be tested")
    require_known(kinds)
    trials = _Trials(build, kinds, Search(any_seed(seed)), watch, options)
    with suppress(_Enough):
        seed = _explore(trials, problems, examples)
        if trials.failure:
            _shrink(trials, trials.failure, problems, examples, seed)
    return trials.found


class _Enough(StopDrawing):
    """Ends the search with what has been found."""


class _Failure(NamedTuple):
    error: KernelFault | WrongAnswer
    problem: Problem
    recipe: Recipe
    data: str


@dataclass
class _Trials:
    """Runs one data set at a time, and keeps `found` up to date."""

    build: Builder
    kinds: Sequence[str]
    found: Search
    watch: Callable[[Search], None] | None
    options: dict[str, Any]
    failure: _Failure | None = None

    def recipes(self, problem: Problem, *, many_sizes: bool = False) -> Iterator[Recipe]:
        return recipes(problem.contract, self.kinds, self.found.seed, many_sizes=many_sizes)

    def verify(self, kernel: Kernel, problem: Problem, recipe: Recipe) -> float | _Failure:
        """The error as a share of its bound, or else a failure, which is then the one found."""
        if self.watch:
            self.watch(self.found)
        arguments = recipe.arguments(problem.contract)
        schedule = random.Random(repr((self.found.seed, recipe))).getrandbits(32)
        try:
            verified = verify_with_seed(kernel, arguments, schedule, self.options)
        except (KernelFault, WrongAnswer) as error:
            failure = _Failure(error, problem, recipe, arguments.recipe)
        else:
            if verified.controls == "derived":
                self.found.controls = verified.controls
            self.found.warnings = distinct([*self.found.warnings, *verified.warnings])
            self.found.tally.add([verified.execution])
            return verified.worst
        self.keep(failure)
        # On a GPU, each fault costs a restart of the worker.
        if isinstance(failure.error, KernelFault) and self.options.get("device") in ROUTES:
            raise _Enough
        return failure

    def keep(self, failure: _Failure) -> None:
        self.failure = failure
        self.found.failure, self.found.problem, _, self.found.data = failure
        self.found.kind_of_data = failure.recipe.kind


def _explore(trials: _Trials, problems: st.SearchStrategy[Problem], examples: int) -> int:
    """Tries problems up to the first failure, and returns the seed that drew them.

    New problems share one sequence of data, and one that comes again gets all of it to itself.
    """
    found, refusals = trials.found, []
    shared: dict[str, Iterator[Recipe]] = {}
    own: dict[str, Iterator[Recipe]] = {}

    def step(problem: Problem) -> ExampleResult:
        kernel, key = _built(trials.build, problem), repr(problem)
        if not isinstance(kernel, Kernel):
            if key in own:
                raise BadInput("the function does not treat one problem the same twice")
            found.declined += 1
            refusals.append(f", such as {problem}{f': {kernel}' if kernel else ''}")
            return "declined"
        if key in own:
            recipe = next(own[key])
        else:
            sequence = trials.recipes(problem, many_sizes=True)
            recipe = next(shared.setdefault(problem.contract.family, sequence))
            own[key] = filter(recipe.__ne__, trials.recipes(problem))
            found.tried.append(problem)
        if isinstance(share := trials.verify(kernel, problem, recipe), _Failure):
            return "stop"
        found.passed, found.worst = found.passed + 1, max(found.worst, share)
        return "stop" if found.passed == examples else "passed"

    for seed in range(found.seed, found.seed + _ATTEMPTS):
        draw(problems, step, examples, seed)
        if found.tried:
            again = cycle(found.tried)  # There may be fewer problems than examples.
            while not found.failure and found.passed < examples:
                step(next(again))
            return seed
    raise NothingTested(
        f"nothing was tested: all {found.declined} problems were declined{''.join(refusals[:1])}"
    )


def _shrink(
    trials: _Trials, first: _Failure, problems: st.SearchStrategy[Problem], examples: int, seed: int
) -> None:
    """Hypothesis draws the same problems again, up to the one that failed, and shrinks that."""
    deadline = time.monotonic() + SHRINK_SECONDS
    # Each answer is kept, so a race that shows only now and then cannot confuse hypothesis.
    known: dict[str, _Failure | ExampleResult] = {
        repr(each): "passed" for each in trials.found.tried
    }
    known[repr(first.problem)] = first

    def least() -> _Failure:
        return trials.failure or first

    def attempt(problem: Problem, candidates: Iterable[Recipe]) -> _Failure | ExampleResult:
        # A smaller problem that cannot even be launched must not cost the failure in hand.
        with suppress(ValueError, GpuUnavailable):
            if isinstance(kernel := _built(trials.build, problem), Kernel):
                for recipe in candidates:
                    if time.monotonic() > deadline:
                        raise _Enough
                    if isinstance(outcome := trials.verify(kernel, problem, recipe), _Failure):
                        return outcome
                return "passed"
        return "declined"

    def likely(problem: Problem) -> list[Recipe]:
        """Data to try at another size: what failed, and more in case that misses there."""
        failing = least().recipe
        alike = [failing._replace(turn=turn, seed=turn) for turn in range(2)]
        return [failing, *alike, *islice(trials.recipes(problem), _OTHER_RECIPES)]

    def step(problem: Problem) -> ExampleResult:
        if (key := repr(problem)) not in known:
            known[key] = attempt(problem, likely(problem))
        if isinstance(outcome := known[key], _Failure):
            trials.keep(outcome)
            return "failed"
        return outcome

    draw(problems, step, examples, seed)
    for problem in sorted(trials.found.tried, key=_elements):  # These passed on other data.
        if _elements(problem) < _elements(least().problem):
            attempt(problem, likely(problem))
    if "small integers" in trials.kinds:  # Easier to read, if it fails too.
        attempt(least().problem, [Recipe("small integers")])


def _elements(problem: Problem) -> int:
    return sum(each.extent for each in problem.contract.arguments if isinstance(each, Buffer))


def _built(build: Builder, problem: Problem) -> Kernel | Exception | None:
    """The builder's kernel for a problem, or else its refusal or None if it declines.

    The kernel gets the problem's contract whatever its own, or it could choose its own test.
    """
    try:
        kernel = build(problem)
        if kernel is None:
            return None
        if not isinstance(kernel, Kernel):
            raise BadInput(
                f"the function must return a Kernel or None, not {type(kernel).__name__}"
            )
        return (
            kernel
            if kernel.contract == problem.contract
            else replace(kernel, contract=problem.contract)
        )
    except BadInput as error:
        if declines(error):
            return error
        raise BadInput(f"{error} (at {problem})") from error
    except Exception as error:
        error.add_note(f"at {problem}")
        raise
