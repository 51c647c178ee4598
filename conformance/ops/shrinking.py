"""From an op's first failure to its least, and a message that says how to get there again."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES
from conformance.judge.drawing import SHRINK_SECONDS, ExampleResult, StopDrawing, draw
from conformance.judge.verification import WrongAnswer
from conformance.ops.op import Example, Op
from conformance.ops.sizes import edges_of


class OpFailure(NamedTuple):
    error: KernelFault | WrongAnswer
    example: Example


class _ShrinkingIsOver(StopDrawing):
    pass


class Shrinker:
    """`sizes` has the values that each may take, and `earlier` the examples that passed."""

    def __init__(
        self, op: Op, first: OpFailure, sizes: Mapping[str, Sequence[int]], earlier: list[Example]
    ) -> None:
        self._op, self._least, self._sizes, self._earlier = op, first, sizes, earlier
        self._deadline = time.monotonic() + SHRINK_SECONDS
        self._passing: set[str] = set()

    def least(self, examples: int) -> OpFailure:
        with suppress(_ShrinkingIsOver):
            previous = None
            while self._may_go_on() and self._least is not previous:
                previous = self._least
                for name in self._sizes:
                    self._shrink_size(name)
                self._take_earlier_data()
            if self._may_go_on() and self._op.inputs.strategies:
                self._shrink_drawn(examples)
                self._take_earlier_data()
        return self._least

    def _may_go_on(self) -> bool:
        """On a GPU, each fault costs a restart of the worker."""
        if not isinstance(error := self._least.error, KernelFault):
            return True
        return not error.is_inconclusive and self._op.device not in ROUTES

    def _fails(self, **changes: Any) -> bool:
        example = self._least.example._replace(**changes)
        if (key := repr(example)) in self._passing and not example.drawn:
            return False
        if time.monotonic() > self._deadline:
            raise _ShrinkingIsOver
        try:
            self._op.judge(example)
        except (KernelFault, WrongAnswer) as error:
            if not (isinstance(error, KernelFault) and error.is_inconclusive):
                self._least = OpFailure(error, example)
                return True
        except Exception:  # A smaller example that cannot even run must not cost the one in hand.
            pass
        self._passing.add(key)
        return False

    def _shrink_size(self, name: str) -> None:
        """The least edge that fails, and then the least value that halving finds below it."""
        values, passing = self._sizes[name], -1

        def fails_at(size: int) -> bool:
            return self._fails(sizes=self._least.example.sizes | {name: size})

        for edge in edges_of(values):
            if edge >= self._least.example.sizes[name] or fails_at(edge):
                break
            passing = values.index(edge)
        while (failing := values.index(self._least.example.sizes[name])) - passing > 1:
            if not fails_at(values[middle := (failing + passing) // 2]):
                passing = middle

    def _take_earlier_data(self) -> None:
        """It is plainer, and is what a search at these sizes alone would fail on."""
        for each in self._earlier[: self._least.example.recipe.number]:
            if self._fails(recipe=each.recipe):
                return

    def _shrink_drawn(self, examples: int) -> None:
        def step(drawn: Mapping[str, object]) -> ExampleResult:
            return "failed" if self._fails(drawn=drawn) else "passed"

        strategy = st.fixed_dictionaries(self._op.inputs.strategies)
        draw(strategy, step, examples, self._least.example.recipe.seed)


def described(op: Op, failure: OpFailure, options: Mapping[str, object]) -> str:
    """`options` are those that the user gave `verify_op`, apart from the seed."""
    error, example = failure
    recipe, hard = example.recipe, op.inputs.hard_one(example.recipe)
    data = f"{recipe.kind} data" + (f" in {hard}" if hard and recipe.kind != "normal" else "")
    is_drawn = recipe.schedule is not None and op.device not in ROUTES
    order = f", schedule={recipe.schedule}" if is_drawn else ""
    lines = [str(error), f"At {example.at}, on {data} (seed={recipe.seed}{order}):"]
    lines += [f"  {name}: {_shown(value)}" for name, value in op.values(example).items()]
    if isinstance(error, WrongAnswer) and (narrow := op.arithmetic_that_explains(example)):
        lines.append(
            f"Arithmetic in {narrow} could explain this one. "
            f"If the op is meant to compute in that, pass tolerance={narrow!r}."
        )
    plain = {name: v for name, v in example.drawn.items() if type(v) in (int, float, bool)}
    inputs = ", ".join(f"{k!r}: {_spelled(v)}" for k, v in {**op.inputs.given, **plain}.items())
    arguments = [_spelled(op.run), _spelled(op.reference), f"inputs={{{inputs}}}"]
    stated = {"sizes": example.sizes, **options, "seed": recipe.seed}
    arguments += [f"{name}={value!r}" for name, value in stated.items()]
    return "\n".join([*lines, f"To reproduce it: conformance.verify_op({', '.join(arguments)})"])


def _shown(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    numbers = value.astype(np.float32) if value.dtype.kind == "V" else value
    text = np.array2string(numbers, max_line_width=96, threshold=16, edgeitems=2, precision=4)
    return f"{value.dtype.name}{[*value.shape]} {text}".replace("\n", "\n    ")


def _spelled(value: object) -> str:
    """As Python, with `...` for what has no name or is too long to write."""
    if callable(value):
        name = getattr(value, "__name__", "")
        return name if name.isidentifier() else "..."
    return "..." if hasattr(value, "__dlpack__") else " ".join(repr(value).splitlines())
