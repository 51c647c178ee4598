"""The source line of each instruction, from the DWARF line table that `-lineinfo` adds.

pyelftools reads the headers and the numbers. Its own interpreter skips NVIDIA's opcode for
inlining, and would leave a fault in `atomicAdd` on a line of a CUDA header.
"""

import io
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from encoder.binary import SourceLine
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.errors import EncodingError

_SECTION, _PTX_SECTION = ".debug_line", ".nv_debug_line_sass"
# Published in DWARF 2, section 6.2.5.
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_INLINED_AT = 0x90
"""Measured: its first operand is the row of the call, counted from 1 in the sequence, or 0."""
_SEQUENCE_START = bytes([_EXTENDED, 9, _SET_ADDRESS])
_TOOLKIT_FOLDER = re.compile(
    r"(cuda|nvidia|targets|^/usr).{0,200}[/\\]include\b|/triton/language/", re.IGNORECASE
)
_LONGEST_NUMBER = 10
_DEEPEST = 64


_Place = tuple[int, tuple[str, int]]


class _LineTableRow(NamedTuple):
    address: int
    file: int
    line: int
    caller: int


def read_lines(file: elf.Elf, text: str) -> tuple[SourceLine, ...]:
    """The source lines of the code in section `text`, by their files' paths.

    There are none without a line table and pyelftools.
    """
    return _read(file, text, _SECTION, _sequence)


def read_callers(file: elf.Elf, text: str) -> tuple[SourceLine, ...]:
    """Like `read_lines`, for the line at which each was inlined, or its own.

    Calls within a header are passed over, up to one in the kernel's own file.
    """
    return _read(file, text, _SECTION, partial(_sequence, of_callers=True))


def read_ptx_lines(file: elf.Elf, text: str, name: str) -> tuple[SourceLine, ...]:
    """Like `read_lines`, for the lines of the PTX itself, which is the file called `name`."""

    def sequence(table: bytes, start: int) -> Iterator[_Place]:
        rows = _rows(table, start, _header(table, start))
        return ((row.address, (name, row.line)) for row in rows if row.line > 0)

    return _read(file, text, _PTX_SECTION, sequence)


def with_short_names(
    lines: Iterable[SourceLine],
) -> tuple[tuple[SourceLine, ...], tuple[tuple[str, str], ...]]:
    """The lines with each file's name in place of its path, unless two share it; and the paths."""
    lines = [*lines]
    names = {each.file: posixpath.basename(each.file) for each in lines}
    uses = Counter(names.values())
    names = {path: name if uses[name] == 1 else path for path, name in names.items()}
    renamed = (each._replace(file=names[each.file]) for each in lines)
    return (*renamed,), tuple((name, path) for path, name in names.items())


def _read(
    file: elf.Elf, text: str, section: str, sequence: Callable[[bytes, int], Iterator[_Place]]
) -> tuple[SourceLine, ...]:
    table = file.find(section)
    if not table:
        return ()
    try:
        from elftools.common.exceptions import ELFError
        from elftools.construct import ConstructError
    except ImportError:
        return ()

    index, places = file.index(text), {}
    # A sequence starts by setting its address to that of a function.
    starts = {each.offset: each for each in file.relocations(section)}
    try:
        for offset, start in sorted(starts.items()):
            if start.symbol.section == index:
                base = start.symbol.value + start.addend
                for address, place in sequence(table.data, offset - len(_SEQUENCE_START)):
                    places[(base + address) // WORD_BYTES] = place
    # A damaged table shows as any of these, in pyelftools or in a read past its end.
    except (ELFError, ConstructError, LookupError, ArithmeticError, ValueError):
        raise EncodingError("the cubin's line table is damaged; compile it again") from None
    count = file.section(text).size // WORD_BYTES
    inside = (at for at in sorted(places) if 0 <= at < count)
    return tuple(
        SourceLine(next(run), *place) for place, run in groupby(inside, places.__getitem__)
    )


def _sequence(table: bytes, start: int, *, of_callers: bool = False) -> Iterator[_Place]:
    """Each row's address, file and line. CUDA's and Triton's own give way to their callers'."""
    if not table.startswith(_SEQUENCE_START, start):
        raise ValueError("no sequence starts here")
    header = _header(table, start)
    folders = [b"", *header.include_directory]
    files = {
        number: elf.printable(posixpath.join(folders[each.dir_index], each.name))
        for number, each in enumerate(header.file_entry, start=1)
    }
    calls: dict[int, tuple[tuple[str, int], ...]] = {0: ()}
    for number, row in enumerate(_rows(table, start, header), start=1):
        in_toolkit = row.caller and _TOOLKIT_FOLDER.search(files[row.file])
        own = () if in_toolkit else ((files[row.file], row.line),)
        place, *callers = calls[number] = own + calls[row.caller][-_DEEPEST:]
        if of_callers:
            place = next((each for each in callers if each[0] == callers[-1][0]), place)
        if row.line > 0:
            yield row.address, place


def _header(table: bytes, inside: int) -> Any:
    """The header of the unit that holds this offset. A linked cubin has several units."""
    from elftools.dwarf.structs import DWARFStructs

    if not 0 <= inside < len(table):
        raise ValueError("the sequence lies outside the table")
    start = 0
    while (end := start + 4 + int.from_bytes(table[start : start + 4], "little")) <= inside:
        start = end
    if not 2 <= int.from_bytes(table[start + 4 : start + 6], "little") <= 4:
        raise ValueError("NVIDIA's tools write version 2")
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
    return structs.Dwarf_lineprog_header.parse(table[start:inside])


def _rows(table: bytes, start: int, header: Any) -> Iterator[_LineTableRow]:
    from elftools.common.construct_utils import SLEB128, ULEB128

    stream, unsigned, signed = io.BytesIO(table), ULEB128(""), SLEB128("")
    stream.seek(start)

    def number(kind: Any = unsigned) -> int:
        window = io.BytesIO(table[stream.tell() : stream.tell() + _LONGEST_NUMBER])
        value: int = kind.parse_stream(window)
        stream.seek(window.tell(), io.SEEK_CUR)
        return value

    address, file, line, caller = 0, 1, 1, 0
    step = header.minimum_instruction_length
    while True:
        (opcode,) = stream.read(1)
        if opcode == _EXTENDED:
            size = number()
            end, (extended,) = stream.tell() + size, stream.read(1)
            if extended == _END_SEQUENCE:
                return
            if extended == _SET_ADDRESS:
                address = int.from_bytes(stream.read(8), "little")
            elif extended == _INLINED_AT:
                caller = number()
            stream.seek(end)
        elif opcode >= header.opcode_base:
            steps, lines = divmod(opcode - header.opcode_base, header.line_range)
            address, line = address + step * steps, line + header.line_base + lines
            yield _LineTableRow(address, file, line, caller)
        elif opcode == _COPY:
            yield _LineTableRow(address, file, line, caller)
        elif opcode == _ADVANCE_PC:
            address += step * number()
        elif opcode == _ADVANCE_LINE:
            line += number(signed)
        elif opcode == _SET_FILE:
            file = number()
        elif opcode == _CONST_ADD_PC:
            address += step * ((255 - header.opcode_base) // header.line_range)
        elif opcode == _FIXED_ADVANCE_PC:
            address += int.from_bytes(stream.read(2), "little")
        else:
            for _ in range(header.standard_opcode_lengths[opcode - 1]):
                number()
