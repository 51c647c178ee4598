"""Holding the emulator to what a GPU gave. It needs only the record, so a replay does the same."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conformance.emulator import Execution
from conformance.fault import KernelFault
from conformance.hardware.capturing import buffer_of, described
from conformance.hardware.workloads import CORPUS
from conformance.judge.launching import launch
from conformance.subjects.loading import Sizes
from conformance.subjects.mapping import as_argument
from conformance.suite.corpus import CASES
from conformance.tensor_maps import TensorMap, UnknownMap
from encoder import EncodingError
from encoder.errors import BadInput
from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import Named
from reference_kernels.model.contract import Array
from reports.comparisons import KernelComparison, RecordedArgument, RecordedLaunch, unpack
from reports.errors import BadRecord
from reports.hardware import HardwareRecord
from reports.results import Outcome

OPEN = "bit for bit but for NaN payloads and what else PTX leaves open"
ORDER = "by its answer, since the order of atomics is open"
APPROXIMATE = "by its answer, since MUFU approximates"
TIMED = "by its answer, since it reads clocks or its place on the chip"
_VARYING_REGISTERS = ("SR_CLOCK", "SR_GLOBALTIMER", "SR_VIRT")


class _Differs(Exception):
    """The two results differ, and nothing lets them."""


class _OtherInputs(Exception):
    """Today's corpus does not launch the kernel as the record did."""


def replayed(record: HardwareRecord) -> list[KernelComparison]:
    """The record's comparisons, made again with today's emulator."""

    def again(each: KernelComparison) -> KernelComparison:
        if each.launches:
            return compared(each, unpack(record.cubins[each.code]))
        if each.outcome == "passed":
            return _decided(each, "not run", "the record had no room for its launches")
        return each

    return [*map(again, record.comparisons)]


def compared(captured: KernelComparison, cubin: bytes) -> KernelComparison:
    """With its outcome. A difference passes only for a cause that the kernel is seen to have."""
    if not captured.launches:
        return _decided(captured, "not run", "it launched nothing")
    try:
        return _Comparer(captured, cubin).compared()
    except _Differs as error:
        return _decided(captured, "failed", str(error))
    except KernelFault as fault:
        outcome: Outcome = "not run" if fault.is_inconclusive else "failed"
        return _decided(captured, outcome, f"it ran on the GPU, and on the emulator: {fault}")
    except EncodingError as error:
        return _decided(captured, "not run", f"its cubin cannot be read: {error}")


def _decided(captured: KernelComparison, outcome: Outcome, detail: str) -> KernelComparison:
    return replace(captured, outcome=outcome, detail=detail, excuses=[])


def _bytes_of(argument: RecordedArgument, packed: str) -> Array:
    contents = np.frombuffer(unpack(packed), np.uint8).copy()
    if len(contents) != len(unpack(argument.before)):
        raise BadRecord("a buffer of the record has two sizes")
    return contents


def _result(argument: RecordedArgument) -> Array:
    """What the GPU left in a buffer."""
    return _bytes_of(argument, argument.after or argument.before)


def _value_of(argument: RecordedArgument, buffer: Array | None) -> object:
    if buffer is None:
        return unpack(argument.before)
    if not argument.tensor_map:
        return buffer
    try:
        return as_argument(TensorMap.unpacked(unpack(argument.tensor_map)), buffer)
    except (UnknownMap, BadInput) as error:
        raise BadRecord(f"a tensor map of the record is damaged: {error}") from None


class _Comparer:
    def __init__(self, captured: KernelComparison, cubin: bytes) -> None:
        self._captured, self._cubin = captured, cubin
        self._name = captured.name if captured.subject == CORPUS else None
        self._excuses: set[str] = set()
        self._results = hashlib.sha256()

    def compared(self) -> KernelComparison:
        for recorded in self._captured.launches:
            self._compare(recorded)
        needs_answer, digest = bool(self._excuses - {OPEN}), self._results.hexdigest()
        try:
            self._ask_answer(of_emulator=needs_answer)
        except _OtherInputs:
            if needs_answer and digest != self._captured.accepted:
                reason = "only its answer can judge it, and that now has other inputs"
                return _decided(self._captured, "not run", reason)
        passed = _decided(self._captured, "passed", "")
        return replace(
            passed, excuses=sorted(self._excuses), accepted=digest if needs_answer else ""
        )

    def _launch(self, *arguments: object, **options: Any) -> Execution:
        execution = launch(self._cubin, self._name, args=arguments, **options)
        assert isinstance(execution, Execution)
        return execution

    def _emulate(self, recorded: RecordedLaunch) -> tuple[Execution, dict[int, Array]]:
        """With the bytes of each buffer after it, by position."""
        arguments = dict(enumerate(recorded.arguments))
        buffers = {at: _bytes_of(a, a.before) for at, a in arguments.items() if a.element_bytes}
        values = (_value_of(each, buffers.get(at)) for at, each in arguments.items())
        sizes = {name: each for name, each in vars(recorded).items() if name != "arguments"}
        return self._launch(*values, **sizes), buffers

    def _compare(self, recorded: RecordedLaunch) -> None:
        execution, buffers = self._emulate(recorded)
        for at, emulated in buffers.items():
            argument = recorded.arguments[at]
            real = _result(argument)
            self._results.update(real.tobytes() + emulated.tobytes())
            differing = real ^ emulated
            if not differing.any():
                continue
            if argument.open_bits:
                differing &= ~_bytes_of(argument, argument.open_bits)
            if not differing.any():
                self._excuses.add(OPEN)
            elif self._name and (cause := _cause(execution)):
                self._excuses.add(cause)
            else:
                raise _Differs(_difference(at, argument, differing, real, emulated))

    def _ask_answer(self, *, of_emulator: bool) -> None:
        if not self._name:
            return
        if not (case := CASES.get(self._name)):
            raise _OtherInputs
        if failure := case.failure_on(partial(self._play_back, iter(self._captured.launches))):
            raise _Differs(f"on the GPU, {failure}")
        if of_emulator and (failure := case.failure_on(self._launch)):
            raise _Differs(f"on the emulator, {failure}")

    def _play_back(
        self,
        launches: Iterator[RecordedLaunch],
        *arguments: object,
        grid: Sizes,
        block: Sizes,
        shared_bytes: int = 0,
        cluster: Sizes | None = None,
    ) -> None:
        """A launch that gives the GPU's results."""
        try:
            _, values, asked = described(
                self._cubin, self._name, arguments, grid, block, shared_bytes, cluster
            )
        except BadInput:
            raise _OtherInputs from None
        recorded = next(launches, None)
        if not recorded or _inputs(recorded) != _inputs(asked):
            raise _OtherInputs
        for value, argument in zip(map(buffer_of, values), recorded.arguments, strict=True):
            if value is not None and argument.after:
                value[...] = _result(argument).view(value.dtype).reshape(value.shape)


def _cause(execution: Execution) -> str | None:
    """Why a GPU may rightly give another result than this run did."""
    assert execution.code
    assert execution.counts
    ran = [execution.code.instructions[at] for at in np.flatnonzero(execution.counts.reached)]
    updates = [each for each in ran if each.traits.atomic or each.traits.reduces]
    if any(each.traits.multiplies_async or each.traits.bulk for each in ran):
        # Their mbarriers decide no result, and to excuse them would hide a wrong layout or sum.
        if any(not each.traits.mbarrier for each in updates):
            return ORDER
    elif execution.is_contended or updates:
        return ORDER
    read = (each.name for one in ran for each in one.operands if isinstance(each, Named))
    if any(name.startswith(_VARYING_REGISTERS) for name in read):
        return TIMED
    return APPROXIMATE if any(map(_approximates, ran)) else None


def _approximates(each: Instruction) -> bool:
    """Conversions run on the same unit, and are exact."""
    return each.form.unit is Unit.MUFU and "function" in each.form.choices(each.modifiers)


def _inputs(of: RecordedLaunch) -> object:
    given = [
        (unpack(each.before), each.tensor_map and unpack(each.tensor_map)) for each in of.arguments
    ]
    return of.grid, of.block, of.shared_bytes, of.cluster, given


def _difference(
    at: int, argument: RecordedArgument, differing: Array, real: Array, emulated: Array
) -> str:
    size = argument.element_bytes or 1
    wrong = np.unique(np.flatnonzero(differing) // size)
    ours, theirs = (
        each[wrong[0] * size :][:size][::-1].tobytes().hex() for each in (emulated, real)
    )
    return (
        f"{len(wrong)} of {len(real) // size} elements of args[{at}] differ. "
        f"Element {wrong[0]} is 0x{theirs} on the GPU and 0x{ours} emulated."
    )
