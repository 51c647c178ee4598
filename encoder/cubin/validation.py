"""Whether a cubin agrees with its own code. No tool of NVIDIA's checks that."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from encoder.arch import Arch
from encoder.arch.limits import MAX_PARAMETER_BYTES, MAX_REGISTERS
from encoder.cubin import elf
from encoder.cubin.attributes import BANK_RECORD, Attribute
from encoder.cubin.code import TEXT_ALIGNMENT, code_facts
from encoder.cubin.reader import DeclaredKernel, kernel_symbols, read_kernel
from encoder.cubin.target import arch_of, header_flags
from encoder.errors import EncodingError
from encoder.hazards.flow import successors_of
from encoder.hazards.register_limits import register_limits
from encoder.image import branch_target, decode_program, registers_needed
from encoder.instruction import Instruction
from encoder.operands import RZ, Constant


def validate_cubin(data: bytes) -> None:
    """Raise `EncodingError` unless the file is whole and declares what each kernel's code needs.

    A constant that is indexed by a register has no address until it runs, so only its bank is
    checked.
    """
    file = elf.parse(data)
    elf.require_linked(file.header)
    _check_file(file, arch_of(file.header.sm))
    for symbol in kernel_symbols(file).values():
        kernel = read_kernel(file, symbol)
        try:
            _check_links(file, kernel)
            _check_parameters(file, kernel)
            program = _decoded(kernel)
            _check_registers(kernel, program)
            _check_control_flow(kernel, program)
            _check_constants(file, kernel, program)
        except EncodingError as error:
            reason = f"kernel {kernel.name}: {error.reason}"
            raise EncodingError(reason, index=error.index) from None


def _check_file(file: elf.Elf, arch: Arch) -> None:
    expected = header_flags(arch, file.index(".note.nv.cuinfo"))
    if file.header.flags != expected:
        raise EncodingError(
            f"the header's flags are {file.header.flags:#010x}; {arch} with this order of "
            f"sections needs {expected:#010x}"
        )
    if arch.cubin.hopper_layout and not file.find(".nv.compat"):
        raise EncodingError(f"the cubin has no section .nv.compat, which {arch} requires")
    for section in file.sections:
        if section.offset % max(section.alignment, 1) and section.data:
            raise EncodingError(f"{section.name} is not aligned to {section.alignment} bytes")
        if section.flags & elf.ALLOC and section.data and not _loaded(file, section):
            raise EncodingError(f"no program header loads {section.name}")


def _loaded(file: elf.Elf, section: elf.Section) -> bool:
    return any(
        segment.type == elf.LOAD
        and segment.offset <= section.offset <= segment.offset + segment.file_bytes - section.size
        for segment in file.segments
    )


def _check_links(file: elf.Elf, kernel: DeclaredKernel) -> None:
    text, symbol = kernel.text, file.symbols[kernel.symbol]
    index = file.index(text.name)
    if (symbol.section, symbol.value, symbol.size) != (index, 0, text.size):
        raise EncodingError(f"its symbol does not span the {text.size} bytes of {text.name}")
    if text.info & 0xFFFFFF != kernel.symbol:
        raise EncodingError(f"{text.name} does not point to its symbol, number {kernel.symbol}")
    if text.size % TEXT_ALIGNMENT:
        raise EncodingError(f"{text.name} is not padded to a multiple of {TEXT_ALIGNMENT} bytes")
    for prefix in (".nv.info", ".nv.constant0", ".nv.shared"):
        section = file.find(f"{prefix}.{kernel.name}")
        if section and section.info != index:
            raise EncodingError(f"{section.name} belongs to section {section.info}, not {index}")


def _check_parameters(file: elf.Elf, kernel: DeclaredKernel) -> None:
    for first, second in pairwise(kernel.parameters):
        if first.offset + first.size > second.offset:
            raise EncodingError(f"{second.name} does not come after {first.name}")
    size = max((each.offset + each.size for each in kernel.parameters), default=0)
    if size > MAX_PARAMETER_BYTES:
        raise EncodingError(
            f"its parameters take {size} bytes; the layout is known up to {MAX_PARAMETER_BYTES}"
        )
    base = kernel.arch.parameter_base
    if kernel.parameter_base != base:
        raise EncodingError(
            f"its parameter base is {kernel.parameter_base:#x}, but {kernel.arch} has {base:#x}"
        )
    constants = file.section(f".nv.constant0.{kernel.name}")
    bank = kernel.attributes.only(Attribute.PARAMETER_BANK, BANK_RECORD)
    for source, declared in (
        (Attribute.PARAMETER_BYTES.name, kernel.attributes.number(Attribute.PARAMETER_BYTES)),
        (Attribute.PARAMETER_BANK.name, bank[2] if bank else 0),
        (constants.name, constants.size - base),
    ):
        if declared != size:
            raise EncodingError(f"its parameters take {size} bytes, but {source} gives {declared}")
    if bank and (
        bank[0] >= len(file.symbols) or file.symbols[bank[0]].section != file.index(constants.name)
    ):
        raise EncodingError(f"its parameters are in symbol {bank[0]}, not in {constants.name}")


def _decoded(kernel: DeclaredKernel) -> list[Instruction]:
    try:
        return decode_program(kernel.text.data, kernel.arch)
    except EncodingError as error:
        reason = f"its code cannot be validated: {error.reason}"
        raise EncodingError(reason, index=error.index) from None


def _check_registers(kernel: DeclaredKernel, program: Sequence[Instruction]) -> None:
    declared, counted = kernel.registers, program
    if any(each.traits.sets_register_count for each in program):
        if not kernel.attributes.has(Attribute.REALLOCATES_REGISTERS):
            raise EncodingError("its code changes its register count, but it does not declare that")
        limits = register_limits(program, successors_of(program), declared)
        for index, (each, limit) in enumerate(zip(program, limits, strict=True)):
            if limit.setter is not None and (needed := registers_needed([each])) > limit.registers:
                reason = f"it has {limit.registers} registers here, but its code needs {needed}"
                raise EncodingError(reason, index=index)
        counted = [
            each for each, limit in zip(program, limits, strict=True) if limit.setter is None
        ]
    needed = registers_needed(counted)
    if declared > MAX_REGISTERS:
        raise EncodingError(f"it declares {declared} registers; the limit is {MAX_REGISTERS}")
    if declared < needed:
        raise EncodingError(f"it declares {declared} registers, but its code needs {needed}")
    if not kernel.arch.cubin.hopper_layout and (again := kernel.text.info >> 24) != declared:
        raise EncodingError(f"it has {declared} registers, but {kernel.text.name} declares {again}")


def _check_control_flow(kernel: DeclaredKernel, program: Sequence[Instruction]) -> None:
    facts = code_facts(program)
    if not facts.exits:
        raise EncodingError("its code has no EXIT")
    exits = sorted(kernel.attributes.numbers(Attribute.EXIT_OFFSETS))
    if exits != list(facts.exits):
        raise EncodingError(
            f"it declares EXIT at {_places(exits)}, but its code has EXIT at {_places(facts.exits)}"
        )
    barriers = kernel.attributes.number(Attribute.BARRIER_COUNT)
    if barriers != facts.barriers:
        raise EncodingError(f"it declares {barriers} barriers, but its code needs {facts.barriers}")
    for index, instruction in enumerate(program):
        target = branch_target(instruction, index)
        if target is not None and not 0 <= target < len(program):
            raise EncodingError("this branch leaves the code", index=index)


def _places(offsets: Sequence[int]) -> str:
    return ", ".join(f"{offset:#x}" for offset in offsets) or "no offset"


def _constant_reads(program: Sequence[Instruction]) -> Iterator[tuple[int, Constant, int]]:
    """Each constant operand, between its instruction's index and its size in bytes."""
    for index, instruction in enumerate(program):
        for slot, operand in instruction.filled():
            if isinstance(operand, Constant):
                yield index, operand, 4 * slot.span(instruction.modifiers)


def _check_constants(file: elf.Elf, kernel: DeclaredKernel, program: Sequence[Instruction]) -> None:
    base = kernel.parameter_base
    # By words, since a parameter of one or two bytes is read with the rest of its word.
    declared = {
        (base + at) // 4
        for each in kernel.parameters
        for at in range(each.offset, each.offset + each.size)
    }
    for index, constant, size in _constant_reads(program):
        if constant.bank:
            bank = f".nv.constant{constant.bank}"
            if not (file.find(bank) or file.find(f"{bank}.{kernel.name}")):
                raise EncodingError(f"it reads {constant}, but there is no {bank}", index=index)
        elif constant.base == RZ and any(
            at >= base and at // 4 not in declared
            for at in range(constant.offset, constant.offset + size, 4)
        ):
            reason = f"it reads {size} bytes at {constant}, outside its declared parameters"
            raise EncodingError(reason, index=index)
