"""The ELF container. The generic numbers are published; NVIDIA's were measured on ptxas 13.0."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from encoder.binary import MAX_FILE_BYTES
from encoder.errors import EncodingError

PROGBITS, SYMTAB, STRTAB, RELA, NOTE, NOBITS, REL = 1, 2, 3, 4, 7, 8, 9
WRITE, ALLOC, EXECUTE, INFO_LINK = 0x1, 0x2, 0x4, 0x40
LOAD, PHDR = 1, 6
LOCAL_SECTION, GLOBAL_FUNCTION, WEAK, WEAK_OBJECT = 0x03, 0x12, 0x20, 0x21
OBJECT, FUNCTION = 1, 2
RELOCATABLE, EXECUTABLE = 1, 2

CUDA_MACHINE, CUDA_OS_ABI, CUDA_ABI_VERSION = 190, 0x41, 8
CUDA_12_ABI = 0x33, 7
CUDA_INFO, CUDA_CALLGRAPH, CUDA_ACTIONS = 0x70000000, 0x70000001, 0x7000000B
CUDA_COMPAT = 0x70000086
_UNSTORED = (NOBITS, 0x70000007, 0x7000000A)
"""Until a cubin is linked, global and shared memory each have a type of their own."""
KERNEL_ENTRY = 0x10
"""The bit of a symbol's `other` that tells a kernel from a device function."""

HEADER = struct.Struct("<4sBBBBB7xHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SEGMENT = struct.Struct("<IIQQQQQQ")
SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATIONS = {REL: struct.Struct("<QII"), RELA: struct.Struct("<QIIq")}

_MAGIC = b"\x7fELF"
_CLASS_64, _LITTLE_ENDIAN = 2, 1
_HOSTS = {3: "x86", 40: "Arm", 62: "x86-64", 183: "AArch64"}
FATBIN_MAGIC = (0xBA55ED50).to_bytes(4, "little")


class ElfHeader(NamedTuple):
    magic: bytes = _MAGIC
    word_class: int = _CLASS_64
    byte_order: int = _LITTLE_ENDIAN
    ident_version: int = 1
    os_abi: int = CUDA_OS_ABI
    abi_version: int = CUDA_ABI_VERSION
    type: int = EXECUTABLE
    machine: int = CUDA_MACHINE
    version: int = 1
    entry: int = 0
    segments_at: int = 0
    sections_at: int = 0
    flags: int = 0
    header_bytes: int = HEADER.size
    segment_bytes: int = SEGMENT.size
    segments: int = 0
    section_bytes: int = SECTION.size
    sections: int = 0
    names_index: int = 1

    @property
    def sm(self) -> int:
        """The architecture's number, which CUDA 13 moved up by a byte."""
        return (
            self.flags if (self.os_abi, self.abi_version) == CUDA_12_ABI else self.flags >> 8
        ) & 0xFF


class Section(NamedTuple):
    """A section and its bytes. `unstored` is the size of one that takes no room in the file."""

    name: str
    type: int
    data: bytes = b""
    flags: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 4
    entry_bytes: int = 0
    unstored: int = 0
    offset: int = 0

    @property
    def size(self) -> int:
        return len(self.data) + self.unstored


class Symbol(NamedTuple):
    name: str
    info: int = 0
    other: int = 0
    section: int = 0
    value: int = 0
    size: int = 0

    @property
    def type(self) -> int:
        return self.info & 0xF


class Relocation(NamedTuple):
    """A place for a symbol's address. `addend` comes on top of what is there at `offset`."""

    offset: int
    type: int
    symbol: Symbol
    addend: int = 0


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    virtual_address: int
    physical_address: int
    file_bytes: int
    memory_bytes: int
    alignment: int = 8


@dataclass(frozen=True)
class Elf:
    header: ElfHeader
    sections: tuple[Section, ...]
    symbols: tuple[Symbol, ...]
    segments: tuple[Segment, ...]

    @property
    def linked(self) -> bool:
        return self.header.type == EXECUTABLE

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {section.name: index for index, section in enumerate(self.sections)}

    def find(self, name: str) -> Section | None:
        return self.section(name) if name in self._indices else None

    def index(self, name: str) -> int:
        if name not in self._indices:
            raise EncodingError(f"the cubin has no section {name}")
        return self._indices[name]

    def section(self, name: str) -> Section:
        return self.sections[self.index(name)]

    def symbol(self, index: int) -> Symbol:
        if index >= len(self.symbols):
            raise EncodingError(f"the cubin refers to symbol {index}, and has {len(self.symbols)}")
        return self.symbols[index]

    def relocations(self, name: str) -> list[Relocation]:
        """The places in the section of that name where the loader has to put an address."""
        found = []
        for table in filter(None, (self.find(f".rel{name}"), self.find(f".rela{name}"))):
            shape = _RELOCATIONS.get(table.type)
            if not shape or table.size % shape.size:
                raise EncodingError(f"{table.name} is not a whole table of relocations")
            found += [
                Relocation(offset, kind, self.symbol(symbol), *addend)
                for offset, kind, symbol, *addend in shape.iter_unpack(table.data)
            ]
        return found


def aligned(size: int, alignment: int) -> int:
    return size + -size % max(alignment, 1)


def string_table(names: Sequence[str]) -> tuple[bytes, dict[str, int]]:
    """The table, and where each name starts in it."""
    table, starts = bytearray(), {}
    for name in dict.fromkeys(("", *names)):
        starts[name] = len(table)
        table += name.encode() + b"\0"
    return bytes(table), starts


def place(sections: Sequence[Section]) -> list[Section]:
    """The sections with their offsets, one after another behind the header."""
    placed, end = [sections[0]], HEADER.size
    for section in sections[1:]:
        placed.append(section._replace(offset=aligned(end, section.alignment)))
        end = placed[-1].offset + len(section.data)
    return placed


def table_offsets(placed: Sequence[Section]) -> tuple[int, int]:
    """Where the section headers and the program headers go."""
    sections_at = aligned(placed[-1].offset + len(placed[-1].data), 8)
    return sections_at, sections_at + SECTION.size * len(placed)


def pack(
    flags: int, placed: Sequence[Section], name_starts: dict[str, int], segments: Sequence[Segment]
) -> bytes:
    sections_at, segments_at = table_offsets(placed)
    header = ElfHeader(
        flags=flags,
        sections_at=sections_at,
        sections=len(placed),
        segments_at=segments_at,
        segments=len(segments),
    )
    file = bytearray(HEADER.pack(*header).ljust(sections_at, b"\0"))
    for each in placed:
        file[each.offset : each.offset + len(each.data)] = each.data
        file += SECTION.pack(
            name_starts[each.name], each.type, each.flags, 0, each.offset, each.size,
            each.link, each.info, each.alignment, each.entry_bytes,
        )  # fmt: skip
    return bytes(file) + b"".join(SEGMENT.pack(*segment) for segment in segments)


def parse(data: bytes) -> Elf:
    """Reads a cubin. Anything else is refused, with a message that says what it is."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise EncodingError(f"a cubin is bytes, not {type(data).__name__}")
    if len(data) > MAX_FILE_BYTES:
        raise EncodingError(f"the cubin has {len(data)} bytes; the limit is {MAX_FILE_BYTES}")
    return _parse(bytes(data))


@lru_cache(maxsize=2)  # One file is read for each of its kernels, and for each launch.
def _parse(data: bytes) -> Elf:
    header = _header(data)
    sections = _sections(data, header)
    table = _part(data, header.segments_at, header.segments * SEGMENT.size, "the program headers")
    segments = tuple(Segment(*fields) for fields in SEGMENT.iter_unpack(table))
    for index, segment in enumerate(segments):
        _require(data, segment.offset + segment.file_bytes, f"segment {index}")
    return Elf(header, sections, _symbols(sections), segments)


def _require(data: bytes, end: int, what: str) -> None:
    if end > len(data):
        raise EncodingError(
            f"the cubin is truncated: it has {len(data)} bytes, and needs {end} for {what}"
        )


def _part(data: bytes, start: int, size: int, what: str) -> bytes:
    _require(data, start + size, what)
    return data[start : start + size]


def printable(name: bytes) -> str:
    """A name with escapes, so that a damaged one cannot break the line of a message."""
    text = name.decode(errors="backslashreplace")
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def _strings(table: bytes, starts: Sequence[int]) -> list[str]:
    names, room = [], MAX_FILE_BYTES
    for start in starts:
        end = table.find(b"\0", start)
        if end < 0:
            raise EncodingError(f"the name at {start:#x} runs past the end of its string table")
        if (room := room - (end - start)) < 0:
            raise EncodingError(f"the cubin's names overlap, and take over {MAX_FILE_BYTES} bytes")
        names.append(printable(table[start:end]))
    return names


def foreign(data: bytes) -> str | None:
    """What the file is, if it is one that gets mistaken for a cubin."""
    if not data:
        return "an empty file, not a cubin"
    if data.startswith(FATBIN_MAGIC):
        return "a fatbin, not a cubin; extract its cubins with cuobjdump -xelf all"
    if re.search(rb"(?m)^\.version\s+\d", data[:1024]) and b".target" in data[:1024]:
        return "PTX text, not a cubin; name it .ptx, or compile it with ptxas"
    if re.search(rb"__global__\s+void|(?m:^)#include\s*[<\"]", data[:4096]):
        return "CUDA source, not a cubin; name it .cu, or compile it with nvcc -cubin -arch=sm_86"
    return None


def may_hold_fatbins(start: bytes) -> bool:
    """Whether a file that starts so is a fatbin, an archive, or an ELF file for a CPU."""
    if start.startswith(_MAGIC) and len(start) >= HEADER.size:
        return ElfHeader(*HEADER.unpack_from(start)).machine in _HOSTS
    return start.startswith((FATBIN_MAGIC, b"!<arch>\n"))


def _header(data: bytes) -> ElfHeader:
    if not data.startswith(_MAGIC):
        other = f"not a cubin: it starts with {data[:4].hex(' ')}, and an ELF file with 7f 45 4c 46"
        raise EncodingError(f"this is {foreign(data) or other}")
    header = ElfHeader(*HEADER.unpack(_part(data, 0, HEADER.size, "the ELF header")))
    if header.machine in _HOSTS:
        raise EncodingError(
            f"this is a host object for {_HOSTS[header.machine]}, not a cubin; "
            "extract any cubins in it with cuobjdump -xelf all"
        )
    if header.machine != CUDA_MACHINE:
        raise EncodingError(f"this is an ELF file for machine {header.machine}, not a cubin")
    if (header.word_class, header.byte_order) != (_CLASS_64, _LITTLE_ENDIAN):
        raise EncodingError("this cubin is not 64-bit little-endian, the only kind that is known")
    if (header.os_abi, header.abi_version) not in (CUDA_12_ABI, (CUDA_OS_ABI, CUDA_ABI_VERSION)):
        raise EncodingError(
            f"this cubin has OS ABI {header.os_abi:#x}, version {header.abi_version}; "
            "only those of CUDA 12 and 13 are known"
        )
    if header.type != RELOCATABLE:
        require_linked(header)
    odd_segments = header.segments and header.segment_bytes != SEGMENT.size
    if header.section_bytes != SECTION.size or odd_segments:
        raise EncodingError("the section or program headers do not have the sizes of ELF64")
    return header


def require_linked(header: ElfHeader) -> None:
    if header.type != EXECUTABLE:
        raise EncodingError(
            f"this cubin has ELF type {header.type}, not {EXECUTABLE} (executable); "
            "link a relocatable one with nvlink first"
        )


def _sections(data: bytes, header: ElfHeader) -> tuple[Section, ...]:
    table = _part(data, header.sections_at, header.sections * SECTION.size, "the section headers")
    rows = list(SECTION.iter_unpack(table))
    if header.names_index >= len(rows):
        raise EncodingError(f"the section names are in section {header.names_index} of {len(rows)}")
    names_at, names_bytes = rows[header.names_index][4:6]
    names = _part(data, names_at, names_bytes, "the section names")
    sections, room = [], 2 * len(data)
    for name, row in zip(_strings(names, [row[0] for row in rows]), rows, strict=True):
        _, kind, flags, _, offset, size, link, info, alignment, entry_bytes = row
        stored = b"" if kind in _UNSTORED else _part(data, offset, size, f"section {name}")
        if (room := room - len(stored)) < 0:
            raise EncodingError("the cubin's sections overlap, and hold far more than the file")
        unstored = size - len(stored)
        sections.append(
            Section(name, kind, stored, flags, link, info, alignment, entry_bytes, unstored, offset)
        )
    return tuple(sections)


def _symbols(sections: Sequence[Section]) -> tuple[Symbol, ...]:
    table = next((section for section in sections if section.type == SYMTAB), None)
    if table is None:
        raise EncodingError("the cubin has no symbol table")
    if table.size % SYMBOL.size or table.link >= len(sections):
        raise EncodingError("the symbol table ends inside a symbol or has no string table")
    rows = list(SYMBOL.iter_unpack(table.data))
    names = _strings(sections[table.link].data, [row[0] for row in rows])
    return tuple(Symbol(name, *row[1:]) for name, row in zip(names, rows, strict=True))
