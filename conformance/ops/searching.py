"""`verify_op`: holding an op to a reference, at many sizes and on hard data."""

import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import numpy as np
from hypothesis import strategies as st

from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES, open_gpu
from conformance.judge.drawing import any_seed, examples_of
from conformance.judge.searching import NothingTested
from conformance.judge.verification import WrongAnswer
from conformance.ops.inputs import DataSet
from conformance.ops.listeners import LISTENERS
from conformance.ops.op import Example, JudgedCall, Op
from conformance.ops.outputs import name_of
from conformance.ops.shrinking import OpFailure, Shrinker, described
from conformance.ops.sizes import drawn_sizes, values_of
from conformance.ops.verdict import OpVerdict
from encoder.errors import BadInput
from reference_kernels.model.options import integer
from reports.text import printable

_DEFAULTS = {"arrays": "numpy", "examples": 100, "device": "emulator"}


def verify_op(
    run: Callable[..., object],
    reference: Callable[..., object],
    inputs: Mapping[str, object],
    sizes: Mapping[str, object] | None = None,
    *,
    arrays: str = "numpy",
    examples: int = 100,
    seed: int | None = None,
    tolerance: float | tuple[float, float] | str | None = None,
    device: str = "emulator",
    outputs: str | Sequence[str] | None = None,
    allow: Collection[str] = (),
    strict: bool = False,
) -> OpVerdict:
    """Hold `run` to `reference`, and raise its WrongAnswer or KernelFault at the least sizes.

    Both take the `inputs` by name, and return an array or a tuple of them. `run` gets NumPy's or
    torch's `arrays`, and launches CUDA or Triton kernels, which go to `device`. `reference` gets
    NumPy's, with floats as float64.

    An input is a text such as `"bfloat16[rows, width]"` or `"int32[rows] < width"`, a hypothesis
    strategy, a function of some sizes and `rng`, or a constant. A size is an integer, a range, a
    list or a strategy. `outputs` names the types that `run` returns, where the inputs do not.

    `tolerance` is derived for each element, for FP32 arithmetic or for the type that it names. A
    number or `(rtol, atol)` is used as it is. `allow` and `strict` are as for `launch`.

    The verdict is returned, and also printed if the pass has limits, such as unreached lines.
    """
    __tracebackhide__ = True
    options: dict[str, Any] = {"arrays": arrays, "tolerance": tolerance, "device": device}
    options |= {"outputs": outputs, "allow": allow, "strict": strict}
    examples, seed = integer("examples", examples), integer("seed", any_seed(seed))
    if examples < 1 or seed < 0:
        raise BadInput(f"examples must be 1 or more and seed 0 or more; got {examples} and {seed}")
    choices = choices_of(sizes, examples, seed)
    op = Op(run, reference, inputs, [*choices], **options)
    op.inputs.require_room({name: values[-1] for name, values in choices.items()})
    verdict = OpVerdict(getattr(run, "__name__", "the op"), device, seed)
    verdict.is_tolerance_given = tolerance is not None
    with _telling_listeners(verdict):
        if device in ROUTES:
            open_gpu()  # If there is none, that is nothing to shrink.
        passed: list[Example] = []
        if failure := _search(op, examples_for(op, choices, examples, seed), passed, verdict):
            failure = Shrinker(op, failure, choices, passed).least(examples)
            stated = {
                name: value
                for name, value in (options | {"examples": examples}).items()
                if value != _DEFAULTS.get(name) and (value or name == "tolerance")
            }
            failure.error.args = (described(op, failure, stated),)
            raise failure.error.with_traceback(None) from None
    if verdict.remarks:
        print(printable(verdict))
    return verdict


def choices_of(sizes: object, examples: int, seed: int) -> dict[str, Sequence[int]]:
    if not isinstance(sizes, Mapping | None):
        raise BadInput("sizes must be a dict by name, such as {'n': range(1, 1000)}")
    return {name: values_of(name, each, examples, seed) for name, each in (sizes or {}).items()}


def examples_for(
    op: Op, choices: Mapping[str, Sequence[int]], count: int, seed: int
) -> Iterator[Example]:
    sizes = {
        name: drawn_sizes(values, random.Random(repr((seed, name))))
        for name, values in choices.items()
    }
    strategies = op.inputs.strategies
    drawn = examples_of(st.fixed_dictionaries(strategies), count, seed) if strategies else [{}]
    if not drawn:
        raise BadInput(f"the strategies of {', '.join(strategies)} give no value")
    for number, values in zip(range(count), cycle(drawn)):
        own = {name: next(each) for name, each in sizes.items()}
        yield Example(own, DataSet(seed, number), values)


def _search(
    op: Op, examples: Iterator[Example], passed: list[Example], verdict: OpVerdict
) -> OpFailure | None:
    __tracebackhide__ = True
    zeros = _ZerosCheck()
    for example in examples:
        try:
            judged = op.judge(example)
        except (KernelFault, WrongAnswer) as error:
            return OpFailure(error, example)
        except Exception as error:
            error.add_note(f"at {example.at} (seed={verdict.seed})")
            raise
        passed.append(example)
        verdict.add(example, judged)
        zeros.try_on(judged[0])
    zeros.require_failure(len(passed))
    return None


class _ZerosCheck:
    """Finds the outputs for which an op that wrote only zeros would have passed as well."""

    def __init__(self) -> None:
        self._count = 0
        self._failing: set[int] = set()
        self._nonzero: set[int] = set()

    def try_on(self, judged: JudgedCall) -> None:
        self._count = max(self._count, len(judged.call.outputs))
        for at, output in enumerate(judged.call.outputs):
            if at not in self._failing and judged.reference.exact[at].any():
                self._nonzero.add(at)
                if judged.bounds.errors(at, np.zeros_like(output)).wrong.any():
                    self._failing.add(at)

    def require_failure(self, examples: int) -> None:
        """An output that has to be all zeros is tested well enough, if another is not."""
        __tracebackhide__ = True
        if (empty := self._nonzero - self._failing) or not self._failing:
            names = " and ".join(name_of(at, self._count) for at in sorted(empty)) or "every output"
            raise NothingTested(
                f"the test is empty: zeros in {names} would pass all {examples} examples too. "
                "Narrow the tolerance, or give sizes and ranges at which the answer is larger."
            )


@contextmanager
def _telling_listeners(verdict: OpVerdict) -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except Exception as error:
        for listen in LISTENERS:
            listen(error)
        raise
    for listen in LISTENERS:
        listen(verdict)
