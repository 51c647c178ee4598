"""Holding one run of a kernel to its contract."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.cases import Case
from conformance.fault import KernelFault
from conformance.running import require_kernel, run
from encoder.cubin.names import source_name
from reference_kernels import Kernel
from reference_kernels.arguments import as_matrices, bind
from reference_kernels.contract import Argument, Array, Buffer, Expectation, Scalar

POISON = 0xFE
"""Fills outputs and their padding. It makes a huge finite number, never a right answer."""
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
    """The written buffers as matrices, and the largest error as a share of its bound."""

    outputs: dict[str, Array]
    worst: float


def verify(kernel: Kernel, *arguments: Any, **options: Any) -> Verified:
    """Run a kernel on copies of the arguments, and raise WrongAnswer unless its contract holds.

    Buffers are given as matrices without padding. The copies are laid out as the kernel wants,
    with outputs and padding poisoned. `options` are those of `run`. The error carries the `case`,
    which the pytest plugin saves for `sassgate replay`.
    """
    __tracebackhide__ = True
    before = lay_out(kernel, arguments)
    after = [value.copy() for value in before]
    try:
        run(kernel, *after, **options)
        return judge(kernel, before, after)
    except (KernelFault, WrongAnswer) as error:
        error.case = Case(kernel, arguments, str(error))
        raise


def lay_out(kernel: Kernel, arguments: Sequence[Any]) -> list[Argument]:
    """Flat copies of the arguments in the contract's order, with outputs and padding poisoned."""
    require_kernel(kernel)
    if kernel.contract is None:
        raise ValueError(f"{source_name(kernel.name)} has no contract to be verified against")
    laid_out = [_padded(*pair) for pair in zip(kernel.contract.arguments, arguments, strict=False)]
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


def _padded(each: Buffer | Scalar, value: Any) -> Any:
    if isinstance(each, Scalar) or not isinstance(value, np.ndarray):
        return value
    if value.size != each.rows * each.width or (value.ndim > 1 and value.shape[-1] != each.width):
        raise ValueError(
            f"{each.name} must be {each.rows} rows of {each.width}, and has shape {value.shape}"
        )
    filler = POISON if each.written else _INPUT_PADDING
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
