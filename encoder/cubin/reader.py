"""A kernel out of a cubin, as the file declares it."""

from dataclasses import dataclass

from encoder.arch import Arch
from encoder.binary import Binary, Parameter
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.cubin.attributes import (
    BANK_RECORD,
    PARAMETER_RECORD,
    PARAMETER_SIZE_SHIFT,
    SYMBOL_RECORD,
    Attribute,
    Records,
    parse_records,
)
from encoder.cubin.target import arch_of
from encoder.errors import EncodingError


@dataclass(frozen=True)
class Kernel:
    """`symbol` is an index into the file's symbols."""

    name: str
    arch: Arch
    symbol: int
    text: elf.Section
    attributes: Records
    parameters: tuple[Parameter, ...]
    parameter_base: int
    registers: int
    shared_bytes: int


def read_cubin(data: bytes, name: str | None = None) -> Binary:
    """The kernel of that name, or the only one. Its image is all of its code, with the padding.

    A cubin names no parameters and does not reliably mark pointers, so they are called
    `parameter0` and so on, and each aligned one of 8 bytes is taken for a pointer.
    """
    file = elf.parse(data)
    symbols = kernel_symbols(file)
    names = ", ".join(sorted(symbols))
    if name is None and len(symbols) > 1:
        raise EncodingError(f"the cubin has {len(symbols)} kernels; name one of {names}")
    if name is not None and name not in symbols:
        raise EncodingError(f"the cubin has no kernel {name!r}; it has {names}")
    kernel = read_kernel(file, symbols[name or next(iter(symbols))])
    try:
        return Binary(
            image=kernel.text.data,
            arch=kernel.arch.name,
            name=kernel.name,
            parameters=kernel.parameters,
            parameter_base=kernel.parameter_base,
            registers=kernel.registers,
            shared_bytes=kernel.shared_bytes,
        )
    except ValueError as error:
        raise EncodingError(f"kernel {kernel.name} cannot be a Binary: {error}") from None


def kernel_symbols(file: elf.Elf) -> dict[str, int]:
    """The index of each kernel's symbol, by its name."""
    symbols = {
        symbol.name: index
        for index, symbol in enumerate(file.symbols)
        if symbol.info & 0xF == elf.GLOBAL_FUNCTION & 0xF and symbol.other & elf.KERNEL_ENTRY
    }
    if not symbols:
        raise EncodingError("the cubin has no kernel")
    return symbols


def read_kernel(file: elf.Elf, symbol: int) -> Kernel:
    arch, name = arch_of(file.header.flags), file.symbols[symbol].name
    text = file.section(f".text.{name}")
    if text.size % WORD_BYTES:
        raise EncodingError(f"{text.name} has {text.size} bytes, which ends inside an instruction")
    attributes = parse_records(file.section(f".nv.info.{name}"))
    bank = attributes.only(Attribute.PARAMETER_BANK, BANK_RECORD)
    return Kernel(
        name=name,
        arch=arch,
        symbol=symbol,
        text=text,
        attributes=attributes,
        parameters=_parameters(attributes),
        parameter_base=bank[1] if bank else arch.parameter_base,
        registers=_registers(file, symbol),
        shared_bytes=_shared_bytes(file.find(f".nv.shared.{name}"), arch),
    )


def _parameters(attributes: Records) -> tuple[Parameter, ...]:
    shifts = {Attribute.PARAMETER: PARAMETER_SIZE_SHIFT, Attribute.LARGE_PARAMETER: 0}
    declared = sorted(
        (ordinal, offset, word >> shift & 0xFFFF)
        for attribute, shift in shifts.items()
        for _, ordinal, offset, word in attributes.unpacked(attribute, PARAMETER_RECORD)
    )
    ordinals = [ordinal for ordinal, _, _ in declared]
    if ordinals != list(range(len(declared))):
        raise EncodingError(
            f"{attributes.section} numbers its parameters {ordinals}, not from 0 up"
        )
    return tuple(
        Parameter(f"parameter{ordinal}", offset, size, pointer=size == 8 and offset % 8 == 0)
        for ordinal, offset, size in declared
    )


def _registers(file: elf.Elf, symbol: int) -> int:
    records = parse_records(file.section(".nv.info"))
    for owner, count in records.unpacked(Attribute.REGISTER_COUNT, SYMBOL_RECORD):
        if owner == symbol:
            return count
    raise EncodingError(f".nv.info has no register count for {file.symbols[symbol].name}")


def _shared_bytes(section: elf.Section | None, arch: Arch) -> int:
    if section is None or not section.size:
        return 0
    if section.size < arch.reserved_shared_bytes:
        raise EncodingError(
            f"{section.name} has {section.size} bytes, "
            f"fewer than the {arch.reserved_shared_bytes} that {arch} reserves"
        )
    return section.size - arch.reserved_shared_bytes
