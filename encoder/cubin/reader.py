"""A kernel out of a cubin, as the file declares it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from encoder.arch import Arch
from encoder.arch.limits import (
    MAX_BANK_BYTES,
    MAX_REGISTERS,
    MAX_STATIC_SHARED_BYTES,
)
from encoder.arch.targets import loads_on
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
from encoder.cubin.jumps import read_jump_tables
from encoder.cubin.layout import is_ours
from encoder.cubin.lines import read_lines, with_short_names
from encoder.cubin.linking import LinkedFunction, link
from encoder.cubin.names import choose
from encoder.cubin.source_facts import read_source_facts
from encoder.cubin.stack import read_stack_bytes
from encoder.cubin.target import arch_of, compiled_for
from encoder.errors import BadInput, EncodingError


@dataclass(frozen=True)
class DeclaredKernel:
    """What a cubin declares about one kernel. `symbol` is an index into the file's symbols."""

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
    """The kernel of that name, or the only one. Its image is all of its code, with the padding,
    and in a debug build with the functions that it calls after that.

    A C++ kernel also goes by its name in the source, such as `scale` or `ops::scale<4>`.

    A cubin names no parameters and does not reliably mark pointers, so they are called
    `parameter0` and so on, and each aligned one of 8 bytes is taken for a pointer.
    """
    elf.require_linked(elf.parse(data).header)
    file, kernel = _chosen(data, name)
    linked = link(file, kernel.name, kernel.arch)
    bounds = kernel.attributes.numbers(Attribute.MAXIMUM_THREADS)
    code = _code(file, kernel, linked.image, linked.functions, linked.pointed_to)
    return replace(
        code,
        local_bytes=read_stack_bytes(file, kernel.symbol, linked, kernel.arch),
        constant_banks=linked.banks,
        variables=linked.variables,
        max_threads=math.prod(bounds[:3]) if bounds else None,
        required_block=(*kernel.attributes.numbers(Attribute.REQUIRED_THREADS)[:3],) or None,
        source_facts=None if is_ours(file) else read_source_facts(file, linked.functions, code),
        origin=bytes(data),
    )


def read_code(data: bytes, name: str | None = None) -> Binary:
    """A kernel without its data: enough to lint or to print, even if it cannot run here."""
    file, kernel = _chosen(data, name)
    return _code(file, kernel, kernel.text.data, [LinkedFunction(kernel.name, 0)])


def _chosen(data: bytes, name: str | None) -> tuple[elf.Elf, DeclaredKernel]:
    file = elf.parse(data)
    symbols = kernel_symbols(file)
    return file, read_kernel(file, symbols[choose(symbols, name, "kernel")])


def _code(
    file: elf.Elf,
    kernel: DeclaredKernel,
    image: bytes,
    functions: Sequence[LinkedFunction],
    pointed_to: Sequence[int] = (),
) -> Binary:
    jump_tables = read_jump_tables(file, functions, image, kernel.arch, pointed_to)
    source_lines, source_files = with_short_names(
        line._replace(first=each.first + line.first)
        for each in functions
        for line in read_lines(file, each.text)
    )
    try:
        return Binary(
            image=image,
            arch=kernel.arch.name,
            name=kernel.name,
            parameters=kernel.parameters,
            parameter_base=kernel.parameter_base,
            registers=kernel.registers,
            shared_bytes=kernel.shared_bytes,
            jump_tables=jump_tables,
            source_lines=source_lines,
            source_files=source_files,
            compiled_for=compiled_for(file),
        )
    except BadInput as error:
        raise EncodingError(f"kernel {kernel.name} cannot be a Binary: {error}") from None


def kernel_names(data: bytes) -> list[str]:
    return sorted(kernel_symbols(elf.parse(data)))


def original_cubin(binary: Binary, gpu_sm: int) -> bytes | None:
    """The file that the Binary came from, if that GPU loads it and the Binary is unchanged."""
    if binary.origin is None or binary.name not in kernel_names(binary.origin):
        return None
    again = read_cubin(binary.origin, binary.name)
    unchanged = _as_loaded(again) == _as_loaded(binary)
    loads = loads_on(again.compiled_for or again.arch, gpu_sm)
    return binary.origin if unchanged and loads else None


def _as_loaded(binary: Binary) -> dict[str, object]:
    """All that the driver takes from a cubin."""
    facts = {each.name: getattr(binary, each.name) for each in fields(Binary) if each.compare}
    layout = [(each.offset, each.size) for each in binary.parameters]
    return facts | {
        "arch": binary.code_arch,
        "parameters": layout,
        "source_lines": None,
        "source_files": None,
        "compiled_for": None,
    }


def kernel_symbols(file: elf.Elf) -> dict[str, int]:
    """The index of each kernel's symbol, by its name."""
    symbols = {
        symbol.name: index
        for index, symbol in enumerate(file.symbols)
        if symbol.type == elf.FUNCTION and symbol.other & elf.KERNEL_ENTRY
    }
    if not symbols:
        raise EncodingError("the cubin has no kernel")
    return symbols


def read_kernel(file: elf.Elf, symbol: int) -> DeclaredKernel:
    arch, name = arch_of(file.header.sm), file.symbols[symbol].name
    text = file.section(f".text.{name}")
    if text.unstored:
        raise EncodingError(f"{text.name} takes no room in the file, so it holds no code")
    if text.size % WORD_BYTES:
        raise EncodingError(f"{text.name} has {text.size} bytes, which ends inside an instruction")
    attributes = parse_records(file.section(f".nv.info.{name}"))
    bank = attributes.only(Attribute.PARAMETER_BANK, BANK_RECORD)
    parameters, base = _parameters(attributes), bank[1] if bank else arch.parameter_base
    if any(not 0 < each.size <= MAX_BANK_BYTES - base - each.offset for each in parameters):
        raise EncodingError(f"a parameter of {name} is empty, or lies beyond its constant bank")
    return DeclaredKernel(
        name=name,
        arch=arch,
        symbol=symbol,
        text=text,
        attributes=attributes,
        parameters=parameters,
        parameter_base=base,
        registers=_registers(file, symbol, text),
        # Until it is linked, that section lacks what is reserved and what callees use.
        shared_bytes=_shared_bytes(file.find(f".nv.shared.{name}"), arch) if file.linked else 0,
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
            f"{attributes.section} numbers its parameters {ordinals[:32]}, not from 0 up"
        )
    return tuple(
        Parameter(f"parameter{ordinal}", offset, size, pointer=size == 8 and offset % 8 == 0)
        for ordinal, offset, size in declared
    )


def _registers(file: elf.Elf, symbol: int, text: elf.Section) -> int:
    if file.linked or file.find(".nv.info"):
        records = parse_records(file.section(".nv.info"))
        for owner, count in records.unpacked(Attribute.REGISTER_COUNT, SYMBOL_RECORD):
            if owner == symbol:
                return count
    if text.info >> 24 or not file.linked:  # Before SM90 the code's section has the count too.
        return text.info >> 24 or MAX_REGISTERS
    raise EncodingError(f".nv.info has no register count for {file.symbols[symbol].name}")


def _shared_bytes(section: elf.Section | None, arch: Arch) -> int:
    if section is None or not section.size:
        return 0
    if section.size < arch.reserved_shared_bytes:
        raise EncodingError(
            f"{section.name} has {section.size} bytes, "
            f"fewer than the {arch.reserved_shared_bytes} that {arch} reserves"
        )
    size = section.size - arch.reserved_shared_bytes
    if size > MAX_STATIC_SHARED_BYTES:
        raise EncodingError(
            f"{section.name} has {size} bytes of static shared memory; "
            f"the limit is {MAX_STATIC_SHARED_BYTES}"
        )
    return size
