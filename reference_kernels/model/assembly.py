"""Writing a kernel without a specification: registers on demand, and scheduling at the end."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from encoder import Parameter
from encoder.arch import SM86
from encoder.arch.limits import WARP as WARP
from encoder.hazards.scheduler import schedule
from encoder.image import registers_needed
from encoder.instruction import Instruction, instruction
from encoder.lowering.constants import packed
from encoder.operands import PT, RZ, Address, Constant, Label, P, R
from reference_kernels.model.audit import audit
from reference_kernels.model.contract import Buffer, Contract
from reference_kernels.model.kernel import Kernel, kernel_from
from reference_kernels.model.telemetry import Manifest

_WIDTHS = {1: "", 2: ".64", 4: ".128"}


class Registers:
    """Hands out registers in order, each run aligned to its span."""

    def __init__(self, after: R | None = None) -> None:
        self._next = 0 if after is None else after.index + 1

    def take(self, span: int = 1) -> R:
        first = self._next + -self._next % span
        self._next = first + span
        return R(first)

    def several(self, count: int, span: int = 1) -> list[R]:
        return [self.take(span) for _ in range(count)]


def widest(elements: int) -> int:
    """The most 32-bit words that one access can take from rows of this length."""
    return next(span for span in (4, 2, 1) if elements % span == 0)


def load(span: int, d: R, pointer: R, offset: int = 0) -> Instruction:
    return instruction(f"LDG.E{_WIDTHS[span]}", d, Address(pointer, offset))


def store(span: int, pointer: R, value: R, offset: int = 0) -> Instruction:
    return instruction(f"STG.E{_WIDTHS[span]}", Address(pointer, offset), value)


def masked(d: R, a: R, mask: int) -> Instruction:
    return instruction("LOP3.LUT", d, a, mask, RZ, 0xC0, ~PT)


def xor(d: R, a: R, b: R | int) -> Instruction:
    return instruction("LOP3.LUT", d, a, b, RZ, 0x3C, ~PT)


def compare(p: P, a: R, relation: str, b: R | int) -> Instruction:
    """Sets `p` to a comparison. `relation` is ISETP's, such as `LT` or `GE.U32`."""
    return instruction(f"ISETP.{relation}.AND", p, PT, a, b, PT)


def _parameters(contract: Contract) -> tuple[Parameter, ...]:
    return packed(
        tuple(
            Parameter(each.name, 0)
            if isinstance(each, Buffer)
            else Parameter(each.name, 0, each.size, pointer=False)
            for each in contract.arguments
        )
    )


def arguments_of(contract: Contract) -> list[Constant]:
    return [Constant(0, SM86.parameter_base + each.offset) for each in _parameters(contract)]


def finish(
    name: str,
    code: Iterable[Instruction | Label],
    contract: Contract,
    *,
    grid: tuple[int, int, int],
    block: Sequence[int],
    shared_bytes: int = 0,
) -> Kernel:
    """Schedules and encodes a kernel that has no specification, so its manifest is counted."""
    program, parameters = schedule(code, SM86), _parameters(contract)
    manifest = Manifest(
        instructions=len(program),
        bytes=16 * len(program),
        registers=registers_needed(program),
        shared_bytes=shared_bytes,
        grid=grid,
        block=math.prod(block),
        abi={each.name: SM86.parameter_base + each.offset for each in parameters},
    )
    image, telemetry = audit(program, manifest, {"encoding": "EncodingFailed"})
    return replace(kernel_from(name, image, telemetry, contract), block=tuple(block))
