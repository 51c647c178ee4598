"""The sections, symbols and segments of a cubin with one kernel, in ptxas's order.

Every constant here was measured on ptxas 13.0.88. The sections of unwinding information are
present but empty, so that each section and symbol has the index that ptxas gives it.
"""

import struct
from collections.abc import Iterator, Sequence

from encoder.arch import Arch, get_arch
from encoder.arch.limits import MAX_REGISTERS
from encoder.arch.targets import build_of
from encoder.binary import Binary
from encoder.cubin import elf
from encoder.cubin.attributes import (
    BANK_RECORD,
    PARAMETER_RECORD,
    PARAMETER_SIZE_SHIFT,
    Attribute,
    byte,
    empty,
    half,
    listed,
    sized,
)
from encoder.cubin.clusters import cluster_records
from encoder.cubin.code import TEXT_ALIGNMENT, CodeFacts
from encoder.cubin.elf import Section, Segment, Symbol
from encoder.cubin.target import SPECIFIC_RECORD, TOOL_NOTE, header_flags

_CUDA_VERSION = 130
_TOOL = "sassgate"
_CUDA_NOTE = ".note.nv.cuinfo"
_RESERVED = ".nv.shared.reserved.0"
_INSTRUCTION_CLASS, _TENSOR_MAPS = 0x02, 0x03
"""The records of `.nv.compat` that depend on the code."""
_EMPTY_CALLGRAPH = struct.pack("<8i", 0, -1, 0, -2, 0, -3, 0, -4)
_RELOCATION_ACTIONS = bytes.fromhex("7300000000000000 0000001125000536")
_IN_PARAMETER_BANK = 0x1F000
_GENERIC_POINTER = 0x500
_WHOLE_WARP = 0xFFFFFFFF
_SHARED_ALIGNMENT = 16
_READ, _READ_EXECUTE, _READ_WRITE = 4, 5, 6


def lay_out(binary: Binary, text: bytes, facts: CodeFacts) -> bytes:
    """The file for this padded code and the Binary's resources. Nothing is checked."""
    arch = get_arch(binary.arch)
    build = build_of(binary.compiled_for) or ("a" if facts.is_specific else "")
    # Dynamic shared memory gets a section too, with no bytes of its own.
    order = _section_order(binary, arch, has_shared=binary.has_shared or facts.uses_shared)
    index = {name: at for at, name in enumerate(order)}
    symbols = list(_symbols(binary, arch, index, len(text)))
    names, name_starts = elf.string_table(order)
    made = [
        Section("", 0, alignment=0),
        Section(".shstrtab", elf.STRTAB, names, alignment=1),
        *_symbol_sections(arch, index, symbols),
        *_file_sections(arch, build, facts, index),
        *_kernel_sections(binary, arch, index, symbols, text, facts),
    ]
    by_name = {section.name: section for section in made}
    placed = elf.place([by_name[name] for name in order])
    flags = header_flags(arch, index[_CUDA_NOTE])
    return elf.pack(flags, placed, name_starts, _segments(arch, placed))


def _section_order(binary: Binary, arch: Arch, has_shared: bool) -> list[str]:
    name = binary.name
    first = ["", ".shstrtab", ".strtab", ".symtab", ".debug_frame", TOOL_NOTE, _CUDA_NOTE]
    info, text, constants = f".nv.info.{name}", f".text.{name}", f".nv.constant0.{name}"
    shared = [f".nv.shared.{name}"] if has_shared else []
    if not arch.cubin.hopper_layout:
        relocations = [".nv.rel.action", ".rel.debug_frame"]
        return [*first, ".nv.info", info, ".nv.callgraph", *relocations, constants, text, *shared]
    relocations = [*([f".rela{text}"] if shared else []), ".rela.debug_frame"]
    loaded = [text, *shared, _RESERVED, constants]
    return [*first, ".nv.info", ".nv.compat", info, ".nv.callgraph", *relocations, *loaded]


def _symbols(binary: Binary, arch: Arch, index: dict[str, int], size: int) -> Iterator[Symbol]:
    def of_sections(*names: str) -> Iterator[Symbol]:
        return (Symbol(name, elf.LOCAL_SECTION, 0, index[name]) for name in names if name in index)

    text, constants = f".text.{binary.name}", f".nv.constant0.{binary.name}"
    kernel = Symbol(binary.name, elf.GLOBAL_FUNCTION, elf.KERNEL_ENTRY, index[text], 0, size)
    yield Symbol("")
    yield from of_sections(TOOL_NOTE, _CUDA_NOTE, text)
    if binary.shared_bytes:
        yield from of_sections(f".nv.shared.{binary.name}")
    if not arch.cubin.hopper_layout:
        yield from of_sections(constants, ".debug_frame", ".nv.callgraph", ".nv.rel.action")
        yield kernel
        return
    reserved = arch.cubin.reserved_section_bytes
    yield Symbol(".nv.reservedSmem.offset0", elf.WEAK_OBJECT, value=reserved, size=4)
    yield Symbol("__nv_reservedSMEM_offset_0_alias", elf.WEAK, 0xA0, index[_RESERVED], reserved)
    has_shared = f".nv.shared.{binary.name}" in index
    if has_shared and not arch.cubin.names_reserved_cap:
        yield Symbol("", other=1)  # What ptxas leaves in the place of the next one.
    elif has_shared:
        cap = arch.reserved_shared_bytes
        yield Symbol(".nv.reservedSmem.cap", elf.WEAK_OBJECT, value=cap, size=4)
    yield from of_sections(".debug_frame", ".nv.callgraph")
    yield kernel
    yield from of_sections(constants)


def _symbol_sections(arch: Arch, index: dict[str, int], symbols: list[Symbol]) -> Iterator[Section]:
    names, starts = elf.string_table([symbol.name for symbol in symbols])
    table = b"".join(elf.SYMBOL.pack(starts[symbol.name], *symbol[1:]) for symbol in symbols)
    past_last_local = len(symbols) if arch.cubin.hopper_layout else len(symbols) - 1
    yield Section(".strtab", elf.STRTAB, names, alignment=1)
    yield Section(
        ".symtab", elf.SYMTAB, table, 0, index[".strtab"], past_last_local, 8, elf.SYMBOL.size
    )


def _note(kind: int, contents: bytes) -> bytes:
    owner, contents = b"NVIDIA Corp\0", contents.ljust(elf.aligned(len(contents), 4), b"\0")
    return struct.pack("<III", len(owner), len(contents), kind) + owner + contents


def _tool_note(target: str) -> bytes:
    """The input file, the tool, its version, its build and its options."""
    strings = ["", _TOOL, "in the layout of ptxas 13.0.88", "", f"-arch {target}"]
    table, starts = elf.string_table(strings)
    return _note(2000, struct.pack("<6I", 2, *(starts[each] for each in strings)) + table)


def is_ours(file: elf.Elf) -> bool:
    """Whether `lay_out` wrote it, and no compiler."""
    note = file.find(TOOL_NOTE)
    return bool(note and f"\0{_TOOL}\0".encode() in note.data)


def _file_sections(
    arch: Arch, build: str, facts: CodeFacts, index: dict[str, int]
) -> Iterator[Section]:
    """The sections that belong to no kernel. `_section_order` picks an architecture's own."""
    symbols, frames, compat = index[".symtab"], index[".debug_frame"], index.get(".nv.compat", 0)
    yield Section(".debug_frame", elf.PROGBITS, alignment=1)
    yield Section(".rel.debug_frame", elf.REL, b"", elf.INFO_LINK, symbols, frames, 8, 16)
    yield Section(".rela.debug_frame", elf.RELA, b"", elf.INFO_LINK, symbols, frames, 8, 24)
    yield Section(TOOL_NOTE, elf.NOTE, _tool_note(arch.name + build), 0x2000000)
    note = _note(1000, struct.pack("<HHI", 2, arch.sm, _CUDA_VERSION))
    flags = 0x1000000 | (elf.INFO_LINK if compat else 0)
    yield Section(_CUDA_NOTE, elf.NOTE, note, flags, index[TOOL_NOTE], compat)
    records = byte(SPECIFIC_RECORD, build == "a")
    records += byte(_INSTRUCTION_CLASS, facts.instruction_class) + bytes.fromhex(
        "02050500 03070101"
    )
    records += byte(_TENSOR_MAPS, facts.uses_tensor_maps) + bytes.fromhex("02060100 040b0800")
    records += struct.pack("<Q", arch.cubin.fast_finalization)
    yield Section(".nv.compat", elf.CUDA_COMPAT, records)
    yield Section(".nv.callgraph", elf.CUDA_CALLGRAPH, _EMPTY_CALLGRAPH, 0, symbols, entry_bytes=8)
    yield Section(".nv.rel.action", elf.CUDA_ACTIONS, _RELOCATION_ACTIONS, 0, 0, 0, 8, 8)
    flags, size = elf.WRITE | elf.ALLOC, arch.cubin.reserved_section_bytes
    yield Section(_RESERVED, elf.NOBITS, flags=flags, alignment=1, unstored=size)


def _parameter_bytes(binary: Binary) -> int:
    return max((each.offset + each.size for each in binary.parameters), default=0)


def _kernel_sections(
    binary: Binary,
    arch: Arch,
    index: dict[str, int],
    symbols: Sequence[Symbol],
    text: bytes,
    facts: CodeFacts,
) -> Iterator[Section]:
    name, symbol_names = binary.name, [symbol.name for symbol in symbols]
    kernel, bank = symbol_names.index(name), symbol_names.index(f".nv.constant0.{name}")
    table, owner = index[".symtab"], index[f".text.{name}"]

    resources = (
        listed(Attribute.REGISTER_COUNT, kernel, binary.registers)
        + listed(Attribute.FRAME_SIZE, kernel, 0)
        + listed(Attribute.MINIMUM_STACK_SIZE, kernel, 0)
    )
    yield Section(".nv.info", elf.CUDA_INFO, resources, link=table)
    attributes = b"".join(_attributes(binary, arch, facts, bank))
    yield Section(f".nv.info.{name}", elf.CUDA_INFO, attributes, elf.INFO_LINK, table, owner)

    info = kernel if arch.cubin.hopper_layout else kernel | binary.registers << 24
    flags = elf.ALLOC | elf.EXECUTE
    yield Section(f".text.{name}", elf.PROGBITS, text, flags, table, info, TEXT_ALIGNMENT)
    yield Section(f".rela.text.{name}", elf.RELA, b"", elf.INFO_LINK, table, owner, 8, 24)

    flags, zeros = elf.ALLOC | elf.INFO_LINK, bytes(arch.parameter_base + _parameter_bytes(binary))
    yield Section(f".nv.constant0.{name}", elf.PROGBITS, zeros, flags, info=owner)
    yield Section(
        f".nv.shared.{name}",
        elf.NOBITS,
        flags=flags | elf.WRITE,
        info=owner,
        alignment=_SHARED_ALIGNMENT,
        unstored=arch.reserved_shared_bytes + binary.shared_bytes,
    )


def _parameter_attributes(binary: Binary, arch: Arch) -> Iterator[bytes]:
    for ordinal, parameter in reversed(list(enumerate(binary.parameters))):
        word = parameter.size << PARAMETER_SIZE_SHIFT | _IN_PARAMETER_BANK
        if parameter.pointer and arch.cubin.marks_pointers:
            word |= _GENERIC_POINTER
        yield sized(Attribute.PARAMETER, PARAMETER_RECORD.pack(0, ordinal, parameter.offset, word))


def _attributes(binary: Binary, arch: Arch, facts: CodeFacts, bank_symbol: int) -> Iterator[bytes]:
    size = _parameter_bytes(binary)
    bank = sized(Attribute.PARAMETER_BANK, BANK_RECORD.pack(bank_symbol, arch.parameter_base, size))
    extent = [bank, half(Attribute.PARAMETER_BYTES, size)] if size else []

    yield listed(Attribute.API_VERSION, _CUDA_VERSION)
    if arch.cubin.has_workaround_2861232:
        yield empty(Attribute.WORKAROUND_2861232)
    if not arch.cubin.hopper_layout:
        yield from extent
    yield from _parameter_attributes(binary, arch)
    yield from cluster_records(binary)
    if arch.cubin.hopper_layout:
        yield half(Attribute.SPARSE_MMA_MASK, 0)
    most = binary.registers if facts.reallocates_registers else MAX_REGISTERS
    yield half(Attribute.MAXIMUM_REGISTERS, most)
    if facts.barriers:
        yield byte(Attribute.BARRIER_COUNT, facts.barriers)
    yield half(Attribute.UNKNOWN_5F, arch.cubin.attribute_5f)
    if facts.reallocates_registers:
        yield empty(Attribute.REALLOCATES_REGISTERS)
    if facts.shuffles:
        yield listed(Attribute.WARP_SYNCHRONOUS_MASKS, *[_WHOLE_WARP] * len(facts.shuffles))
        yield listed(Attribute.WARP_SYNCHRONOUS_OFFSETS, *facts.shuffles)
    if arch.cubin.has_vrc_count:
        yield byte(Attribute.VRC_CTA_INIT_COUNT, 0)
    yield listed(Attribute.EXIT_OFFSETS, *facts.exits)
    # ptxas leaves this out where it has proved every branch uniform. We prove nothing.
    if facts.may_diverge:
        yield listed(Attribute.RECONVERGENCE_STACK_SIZE, 0)
    if arch.cubin.hopper_layout:
        yield from reversed(extent)
    if arch.cubin.workarounds is not None:
        yield listed(Attribute.WORKAROUNDS, arch.cubin.workarounds)


def _segments(arch: Arch, placed: Sequence[Section]) -> list[Segment]:
    def load(flags: int, *prefixes: str) -> list[Segment]:
        sections = [section for section in placed if section.name.startswith(prefixes)]
        if not sections:
            return []
        start, last = sections[0].offset, sections[-1]
        stored = last.offset + len(last.data) - start
        memory = stored + sum(section.unstored for section in sections)
        return [Segment(elf.LOAD, flags, start, 0, 0, stored, memory)]

    shared = load(_READ_WRITE, ".nv.shared.")
    if not arch.cubin.hopper_layout:
        flags, loads = _READ_EXECUTE, [*load(_READ_EXECUTE, ".nv.constant0.", ".text."), *shared]
    else:
        flags = _READ
        loads = [*load(_READ_EXECUTE, ".text."), *shared, *load(_READ, ".nv.constant0.")]
    size = elf.SEGMENT.size * (len(loads) + 2)
    table = Segment(elf.PHDR, flags, elf.table_offsets(placed)[1], 0, 0, size, size)
    own = table._replace(type=elf.LOAD)
    return [table, own, *loads] if arch.cubin.hopper_layout else [table, *loads, own]
