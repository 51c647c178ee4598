"""One example of an op: its inputs, a call for each tuned configuration, and the judgement."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from conformance.emulator.engine import allowances
from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES
from conformance.judge.running import DEVICES
from conformance.judge.scope import LaunchScope
from conformance.judge.verification import WrongAnswer
from conformance.ops.allocating import undefined_allocations
from conformance.ops.formats import ARITHMETICS, FP32, TYPES, Format, is_float_array
from conformance.ops.inputs import DataSet, OpInputs
from conformance.ops.narrowing import narrowings_in
from conformance.ops.outputs import require_inputs_intact, require_right, require_shapes_and_types
from conformance.ops.reference import Narrowing, Reference, arrays_in
from conformance.ops.tolerance import ErrorBounds, FixedTolerance, tolerance_of
from conformance.ops.triton.emulation import tuning_by_turn
from conformance.ops.triton.session import Tuning
from conformance.subjects.tensors import as_torch
from conformance.views import aligned_copy
from encoder.errors import BadInput
from reference_kernels.model.contract import Array
from reference_kernels.model.options import choice


class Example(NamedTuple):
    """`drawn` are the values of the inputs that are strategies."""

    sizes: dict[str, int]
    recipe: DataSet
    drawn: dict[str, object]

    @property
    def at(self) -> str:
        return ", ".join(f"{name}={size}" for name, size in self.sizes.items()) or "its one size"


@dataclass
class OpCall:
    """`inputs` are the copies that the op got."""

    scope: LaunchScope
    tuning: Tuning
    inputs: dict[str, Any] = field(default_factory=dict)
    outputs: list[Array] = field(default_factory=list)


class JudgedCall(NamedTuple):
    call: OpCall
    reference: Reference
    bounds: ErrorBounds
    narrowings: Sequence[Narrowing]


class Op:
    """The arguments are those of `verify_op`, and `sizes` their names."""

    def __init__(
        self,
        run: Callable[..., object],
        reference: Callable[..., object],
        inputs: Mapping[str, object],
        sizes: Sequence[str],
        *,
        arrays: str = "numpy",
        outputs: str | Sequence[str] | None = None,
        tolerance: object = None,
        device: str = "emulator",
        allow: object = (),
        strict: bool = False,
    ) -> None:
        if not callable(run) or not callable(reference):
            raise BadInput("run and reference must be functions")
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
            raise BadInput("inputs must be a dict by name, such as {'x': 'float32[n]'}")
        self.run, self.reference, self.inputs = run, reference, OpInputs(inputs, sizes)
        self.device = choice("device", device, DEVICES)
        self._wants_torch = choice("arrays", arrays, ("numpy", "torch")) == "torch"
        named = [outputs] if isinstance(outputs, str) else outputs
        self._types = named and [choice("outputs", each, TYPES) for each in named]
        self._tolerance = tolerance_of(tolerance)
        self._allow, self._strict = allowances(allow), bool(strict)
        self._seen_on_the_emulator: list[Narrowing] = []

    def values(self, example: Example) -> dict[str, Any]:
        return self.inputs.values(*example)

    def scope(self, example: Example, device: str | None = None) -> LaunchScope:
        schedule = example.recipe.schedule
        return LaunchScope(device or self.device, schedule, self._allow, self._strict)

    def call(self, values: Mapping[str, Any], scope: LaunchScope, turn: int = 0) -> OpCall:
        """Runs the op once, on copies of the values."""
        __tracebackhide__ = True
        call = OpCall(scope, Tuning(turn), {name: _copied(each) for name, each in values.items()})
        given = {
            name: as_torch(each) if self._wants_torch and isinstance(each, np.ndarray) else each
            for name, each in call.inputs.items()
        }
        with scope.entered(), tuning_by_turn(call.tuning, scope.device), undefined_allocations():
            result = self.run(**given)
        if scope.faults:  # The op caught it, perhaps to fall back on other code.
            raise scope.faults[0]
        call.outputs = arrays_in(result, "run")
        return call

    def judge(self, example: Example) -> list[JudgedCall]:
        """Raises KernelFault or WrongAnswer, unless the op is right in every configuration."""
        __tracebackhide__ = True
        values, reference, turn, turns = self.values(example), None, 0, 1
        judged: dict[tuple[str, ...], JudgedCall] = {}
        while turn < turns:
            call = self.call(values, self.scope(example), turn)
            reference = reference or Reference(self.reference, values, example.recipe.rng(""))
            turn, turns, chosen = turn + 1, max(turns, call.tuning.turns), (*call.tuning.chosen,)
            try:
                # One that does not fit gives its turn to another.
                judged.setdefault(chosen, self._judged(example, call, reference))
            except WrongAnswer as error:
                error.args = ("\n".join([str(error), *(f"That is from {x}." for x in chosen)]),)
                raise
        return [*judged.values()]

    def _judged(self, example: Example, call: OpCall, reference: Reference) -> JudgedCall:
        __tracebackhide__ = True
        if self._types and len(self._types) != len(reference.answers):
            count = len(reference.answers)
            raise BadInput(f"outputs names {len(self._types)} types, and the reference has {count}")
        require_shapes_and_types(call.outputs, reference, self._types)
        require_inputs_intact(reference.given, call.inputs, call.outputs)
        try:
            return self._within(call, reference, self._narrowings(call))
        except WrongAnswer:
            if not (self.device in ROUTES and self._has_seen_more(example, call, reference)):
                raise
        return self._within(call, reference, self._narrowings(call))

    def _within(
        self, call: OpCall, reference: Reference, narrowings: Sequence[Narrowing]
    ) -> JudgedCall:
        __tracebackhide__ = True
        fixed = self._tolerance if isinstance(self._tolerance, FixedTolerance) else None
        bounds = ErrorBounds(reference, [each.dtype for each in call.outputs], fixed, narrowings)
        require_right(call.outputs, reference, bounds)
        return JudgedCall(call, reference, bounds, narrowings)

    def _narrowings(self, call: OpCall) -> list[Narrowing]:
        if isinstance(self._tolerance, Format) and self._tolerance != FP32:
            return [Narrowing(self._tolerance)]
        if self._tolerance is not None:
            return []
        if call.scope.device in ROUTES:
            return self._seen_on_the_emulator
        return narrowings_in(call.scope.launches, [*filter(is_float_array, call.inputs.values())])

    def _has_seen_more(self, example: Example, call: OpCall, reference: Reference) -> bool:
        """A GPU does not tell what its tensor cores are fed, so the emulator is asked."""
        known = self._seen_on_the_emulator
        with suppress(KernelFault):
            again = self.call(reference.given, self.scope(example, "emulator"), call.tuning.turn)
            self._seen_on_the_emulator = sorted({*known, *self._narrowings(again)})
        return self._seen_on_the_emulator != known

    def arithmetic_that_explains(self, example: Example) -> str | None:
        """The 16-bit type of its inputs, if arithmetic in that would explain a wrong answer."""
        types = {each.dtype.name for each in self.values(example).values() if is_float_array(each)}
        for name in sorted(types & {"float16", "bfloat16"}) if self._tolerance is None else ():
            self._tolerance = ARITHMETICS[name]
            try:
                with suppress(KernelFault, WrongAnswer):
                    self.judge(example)
                    return str(name)
            finally:
                self._tolerance = None
        return None


def _copied(value: Any) -> Any:
    """An array is aligned as a GPU's would be, so Triton compiles what it would compile there."""
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        return value
    return aligned_copy(value.tobytes()).view(value.dtype).reshape(value.shape)
