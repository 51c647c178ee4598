"""Holding one run of a kernel to its contract."""

import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conformance.emulator import Execution
from conformance.fault import KernelFault, distinct
from conformance.gpu.device import Controls, GpuExecution
from conformance.judge.cases import Case
from conformance.judge.running import require_kernel, run
from conformance.subjects.tensors import as_array
from encoder.cubin.names import source_name
from encoder.errors import BadInput
from encoder.lowering import is_lowerable
from reference_kernels import Kernel
from reference_kernels.model.arguments import as_matrices, bind
from reference_kernels.model.contract import Argument, Array, Buffer, Expectation, Scalar

POISON = 0xFE
"""Fills outputs and their padding. It makes a huge finite number, never a right answer."""
_OTHER_POISONS = {0xFF: "NaN", 0x7E: "huge numbers", 0x00: "zeros", 0x3F: "ordinary numbers"}
"""No one value shows every use of an output's old contents: times zero a number vanishes, and a
maximum passes over NaN."""
_INPUT_PADDING = 0xFF
"""Makes a NaN, which spreads to the result if the kernel reads it."""


class WrongAnswer(AssertionError):
    """A kernel ran to its end and broke its contract. `wrong` marks the elements of `buffer`."""

    case: Case | None = None

    def __init__(self, message: str, buffer: str, wrong: Array) -> None:
        super().__init__(message)
        self.buffer = buffer
        self.wrong = wrong


@dataclass(frozen=True)
class Verified:
    """The written buffers as matrices, and the largest error as a share of its bound.

    `controls` says whether the kernel's own were `kept`, or `derived` anew for the run. `warnings`
    and `execution` are the emulator's.
    """

    outputs: dict[str, Array]
    worst: float
    controls: Controls = "kept"
    warnings: tuple[KernelFault, ...] = ()
    execution: Execution | None = field(default=None, repr=False, compare=False)

    @property
    def lines(self) -> dict[tuple[str, int], int]:
        """Thread-instructions by `(file, line)`, on the emulator."""
        return self.execution.lines if self.execution else {}


def verify(kernel: Kernel, *arguments: Any, **options: Any) -> Verified:
    """Run a kernel on copies of the arguments, and raise WrongAnswer unless its contract holds.

    Buffers are given as matrices without padding. The copies are laid out as the kernel wants,
    with outputs and padding poisoned. `options` are those of `run`. The error carries the `case`,
    which the pytest plugin saves for `sassgate replay`.

    If the kernel may have read an output before writing it, it runs again on each other poison. If
    its result may depend on the order of its warps, it runs again under a drawn `schedule`, unless
    one is given. What is returned is from the first run.
    """
    __tracebackhide__ = True
    arguments = tuple(as_array(f"argument {at}", each) for at, each in enumerate(arguments))
    # Hypothesis resets `random` for each example, so the arguments vary the seed there.
    arrays = (each for each in arguments if isinstance(each, np.ndarray))
    seed = random.getrandbits(32) ^ zlib.crc32(b"".join(a.flat[:256].tobytes() for a in arrays))
    return verify_with_seed(kernel, arguments, seed, options)


def verify_with_seed(
    kernel: Kernel, arguments: Sequence[Any], seed: int, options: dict[str, Any]
) -> Verified:
    """`verify`, given the schedule that it would draw."""
    __tracebackhide__ = True
    verified, execution = _verify_once(kernel, arguments, options)
    if "schedule" in options or not (isinstance(execution, Execution) and execution.is_contended):
        return verified
    try:
        again, _ = _verify_once(kernel, arguments, options | {"schedule": seed, "trace": None})
    except (KernelFault, WrongAnswer) as error:
        error.args = (
            f"{error}\nIt passes in the plain order, so it depends on the order of warps or "
            f"blocks. This one is schedule={seed}.",
        )
        error.case = Case(kernel, arguments, str(error), schedule=seed)
        raise
    return replace(verified, warnings=distinct([*verified.warnings, *again.warnings]))


def _verify_once(
    kernel: Kernel, arguments: Sequence[Any], options: dict[str, Any]
) -> tuple[Verified, Execution | GpuExecution]:
    __tracebackhide__ = True
    before = lay_out(kernel, arguments)
    after = [value.copy() for value in before]
    try:
        execution = run(kernel, *after, **options)
        verified = judge(kernel, before, after)
        if kernel.overwritten and _may_have_read_output(execution):
            for poison in _OTHER_POISONS:
                _require_the_same(kernel, arguments, poison, verified, options | {"trace": None})
        if isinstance(execution, GpuExecution):
            return replace(verified, controls=execution.controls), execution
        is_lowered = options.get("arch") is not None and is_lowerable(kernel)
        controls: Controls = "derived" if is_lowered else "kept"
        verified = replace(verified, warnings=execution.warnings, execution=execution)
        return replace(verified, controls=controls), execution
    except (KernelFault, WrongAnswer) as error:
        seed = options.get("schedule")
        error.case = Case(
            kernel, arguments, str(error), schedule=seed if seed is None else int(seed)
        )
        raise


def _may_have_read_output(execution: Execution | GpuExecution) -> bool:
    if isinstance(execution, GpuExecution):
        return True
    return any(each.read_unwritten for each in execution.reach.values())


def _require_the_same(
    kernel: Kernel, arguments: Sequence[Any], poison: int, first: Verified, options: dict[str, Any]
) -> None:
    """Raises WrongAnswer if the result changes when the outputs start with another poison.

    One schedule adds in one order, so on the emulator even a change within the bound counts.
    """
    __tracebackhide__ = True
    assert kernel.contract
    before = lay_out(kernel, arguments, poison)
    after = [value.copy() for value in before]
    on_gpu = isinstance(run(kernel, *after, **options), GpuExecution)
    for each, storage in zip(kernel.contract.arguments, after, strict=True):
        if not isinstance(each, Buffer) or not each.written:
            continue
        old, new = first.outputs[each.name], each.matrix(np.asarray(storage))
        differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        if on_gpu and differs.any():
            expected = kernel.contract.expect(*as_matrices(kernel.contract, before))[each.name]
            differs &= expected.compare(old, new).wrong
        if differs.any():
            row, column = (int(at) for at in np.argwhere(differs)[0])
            raise WrongAnswer(
                f"{source_name(kernel.name)}: {differs.sum()} of {new.size} elements of "
                f"{each.name} depend on what it held before the launch. The first, "
                f"[{row}, {column}], is {new[row, column]!s} if it held {_OTHER_POISONS[poison]}, "
                f"and otherwise {old[row, column]!s}.",
                each.name,
                differs,
            )


def lay_out(kernel: Kernel, arguments: Sequence[Any], poison: int = POISON) -> list[Argument]:
    """Flat copies of the arguments in the contract's order, with outputs and padding poisoned."""
    require_kernel(kernel)
    if kernel.contract is None:
        raise BadInput(f"{source_name(kernel.name)} has no contract to be verified against")
    pairs = zip(kernel.contract.arguments, arguments, strict=False)
    laid_out = [_padded(each, value, poison) for each, value in pairs]
    return bind(kernel.contract, [*laid_out, *arguments[len(laid_out) :]])


def judge(kernel: Kernel, before: Sequence[Argument], after: Sequence[Any]) -> Verified:
    """Hold what a run left in its buffers to the contract. This uses `after` up."""
    __tracebackhide__ = True
    contract = kernel.contract
    assert contract
    expected = contract.expect(*as_matrices(contract, before))
    outputs, worst = {}, 0.0
    for each, old, new in zip(contract.arguments, before, after, strict=True):
        if isinstance(each, Buffer):
            old = np.asarray(old)  # noqa: PLW2901
            if each.written:
                outputs[each.name] = each.matrix(new).copy()
                share = _compare(
                    kernel, each, expected[each.name], each.matrix(old), outputs[each.name]
                )
                worst = max(worst, share)
                each.matrix(new)[:] = each.matrix(old)
            _require_untouched(kernel, each, old, new)
    return Verified(outputs, worst)


def _padded(each: Buffer | Scalar, value: Any, poison: int) -> Any:
    if isinstance(each, Scalar) or not isinstance(value, np.ndarray):
        return value
    if value.size != each.rows * each.width or (value.ndim > 1 and value.shape[-1] != each.width):
        raise BadInput(
            f"{each.name} must be {each.rows} rows of {each.width}, and has shape {value.shape}"
        )
    filler = poison if each.written else _INPUT_PADDING
    storage = np.full(each.extent * value.itemsize, filler, np.uint8).view(value.dtype)
    if each.use != "overwritten":
        each.matrix(storage)[:] = value.reshape(each.rows, each.width)
    return storage


def _compare(
    kernel: Kernel, buffer: Buffer, expected: Expectation, old: Array, new: Array
) -> float:
    __tracebackhide__ = True
    comparison = expected.compare(old, new)
    if not comparison.wrong.any():
        return comparison.worst
    row, column = (int(at) for at in np.argwhere(comparison.wrong)[0])
    got, wanted = new[row, column], expected.value[row, column]
    bound = np.broadcast_to(expected.bound, new.shape)[row, column]
    never_written = got.tobytes() == bytes([POISON]) * got.nbytes
    count = f"{comparison.wrong.sum()} of {new.size}"
    raise WrongAnswer(
        f"{source_name(kernel.name)}: {count} elements of {buffer.name} are wrong. "
        f"The first, [{row}, {column}], {'was never written' if never_written else f'is {got!s}'} "
        f"and should be {wanted!s} {f'within {bound:.3g}' if bound > 0 else 'exactly'}.",
        buffer.name,
        comparison.wrong,
    )


def _require_untouched(kernel: Kernel, buffer: Buffer, old: Array, new: Array) -> None:
    __tracebackhide__ = True
    unsigned = f"u{old.itemsize}"
    changed = old.view(unsigned) != new.view(unsigned)
    if changed.any():
        row, column = divmod(int(changed.argmax()), buffer.stride)
        what = "the padding" if buffer.written else "the input"
        wrong = np.pad(changed, (0, buffer.stride - buffer.width)).reshape(buffer.rows, -1)
        place = f"{what} {buffer.name}[{row}, {column}]"
        message = f"{source_name(kernel.name)} changed {place}, which it must not write"
        raise WrongAnswer(message, buffer.name, wrong)
