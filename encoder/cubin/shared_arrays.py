"""Which shared array each access means, from the data flow of a kernel's PTX.

The offset in the machine code cannot tell, since a right `b[t - 1]` has one that lies inside `a`.
Wherever this is unsure, it says nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from encoder.arch import get_arch
from encoder.binary import Binary, SharedArray
from encoder.cubin import elf
from encoder.cubin.elf import aligned
from encoder.cubin.embedded_ptx import NAME, EmbeddedPtx, PtxStatement
from encoder.cubin.names import local_name

_DECLARATION = re.compile(
    r"(\.extern\s+)?\.shared\s+(?:\.align\s+(\d{1,5})\s+)?(?:\.v([24])\s+)?\.[a-z](\d{1,3})\s+"
    r"([\w$]+)\s*(?:\[(\d{0,9})\]\s*)?;"
)
_ADDRESS = re.compile(r"\[\s*([\w$%]+)")
_ACCESSES = ("ld", "st", "atom", "red", "cp", "ldmatrix", "stmatrix")
_NUMBER, _UNSURE = "<number>", "<unsure>"
"""What a register holds, if not an address in one array. A loaded pointer counts as a number."""
_DYNAMIC_ALIGNMENT = 16


class _DeclaredArray(NamedTuple):
    name: str
    alignment: int
    size: int | None
    """None for the dynamic shared memory."""


def _declarations(text: str) -> Iterator[_DeclaredArray]:
    for is_extern, alignment, vector, bits, name, count in _DECLARATION.findall(text):
        element = int(vector or 1) * int(bits) // 8
        size = None if is_extern else element * int(count or 1)
        yield _DeclaredArray(name, int(alignment or element), size)


def layout_of(file: elf.Elf, ptx: EmbeddedPtx, code: Binary) -> dict[str, range]:
    """Where each array lies. A debug build has an order of its own, and symbols that give it."""
    if not file.find(".debug_info"):
        return _declared_layout(ptx, code)
    home = file.index(name) if file.find(name := f".nv.shared.{code.name}") else None
    arrays = (each for each in file.symbols if each.section == home and each.type == elf.OBJECT)
    lead = get_arch(code.arch).reserved_shared_bytes  # The symbols count the driver's part too.
    starts = ((each, each.value - lead) for each in arrays if each.size)
    return {each.name: range(start, start + each.size) for each, start in starts}


def _declared_layout(ptx: EmbeddedPtx, code: Binary) -> dict[str, range]:
    """It is empty unless there are several arrays, and they add up to what the cubin declares.

    Measured: ptxas takes the kernel's own in their order, and then those of the file.
    """
    body = ptx.text_of(code.name)
    declared = [*_declarations(body), *_declarations(ptx.outside_functions())]
    if len(declared) < 2:
        return {}
    named = {*NAME.findall(_DECLARATION.sub("", body))}
    arrays = [each for each in declared if each.name in named]
    layout, end = {}, 0
    for name, alignment, size in arrays:
        if size is not None:
            start = aligned(end, alignment)
            layout[name] = range(start, end := start + size)
    dynamic = [each for each in declared if each.size is None]
    alignment = max((max(each.alignment, _DYNAMIC_ALIGNMENT) for each in dynamic), default=1)
    if code.shared_bytes not in (end, aligned(end, alignment)):
        return {}
    rest = range(code.shared_bytes, get_arch(code.arch).limits.block_shared_bytes)
    layout |= {each.name: rest for each in arrays if each.size is None}
    return layout if len({*layout.values()}) > 1 else {}


def _joined(one: str | None, other: str | None) -> str | None:
    """None is for a register of which nothing is known yet."""
    return one or other if one == other or not (one and other) else _UNSURE


def _result_of(opcode: str, sources: Sequence[str | None]) -> str | None:
    if opcode in ("mov", "cvt", "cvta", "selp") and sources:
        return _joined(sources[0], sources[1] if opcode == "selp" and sources[1:] else None)
    if opcode in ("ld", "atom", "setp"):
        return _NUMBER
    if None in sources:
        return None
    pointers = [at for at, each in enumerate(sources) if each != _NUMBER]
    moves_within = {"add": ([0], [1]), "sub": ([0],), "mad": ([2],)}.get(opcode, ())
    return sources[pointers[0]] if pointers in moves_within else _UNSURE if pointers else _NUMBER


def _arrays_held(
    body: Sequence[PtxStatement], arrays: Mapping[str, range]
) -> dict[str, str | None]:
    """What each register holds, whichever of its assignments came last."""
    assignments = [
        (each, targets)
        for each in body
        if each.opcode[0]
        and "[" not in each.operands[0]
        and (targets := NAME.findall(each.operands[0]))
    ]
    held: dict[str, str | None] = {name: None for _, targets in assignments for name in targets}
    held |= {name: name for name in arrays}
    users = defaultdict(list)
    for at, (each, _) in enumerate(assignments):
        for name in NAME.findall(" ".join(each.operands[1:])):
            users[name].append(at)

    def value_of(operand: str) -> str | None:
        values = [held.get(name, _NUMBER) for name in NAME.findall(operand)]
        return values[0] if len(values) == 1 else _result_of("", values)

    pending = [*reversed(range(len(assignments)))]
    while pending:
        each, targets = assignments[pending.pop()]
        result = _result_of(each.opcode[0], [*map(value_of, each.operands[1:])])
        for name in targets:
            if (new := _joined(held[name], result)) != held[name]:
                held[name] = new
                pending += users[name]
    return held


def _accesses(
    body: Sequence[PtxStatement], held: Mapping[str, str | None]
) -> Iterator[tuple[PtxStatement, str]]:
    for each in body:
        is_shared = any(part.startswith("shared") for part in each.opcode)
        address = _ADDRESS.search(" ".join(each.operands))
        if address and each.opcode[0] in _ACCESSES:
            array = held.get(address[1]) or _NUMBER
            if is_shared or array != _NUMBER:
                yield each, array


def shared_arrays(
    body: Sequence[PtxStatement], layout: Mapping[str, range], lines: Mapping[int, int]
) -> Iterator[SharedArray]:
    """`lines` has the PTX line of each instruction that may touch shared memory."""
    accesses = [*_accesses(body, _arrays_held(body, layout))]
    by_line = defaultdict(set)
    for each, array in accesses:
        by_line[each.line].add((each.opcode[0], array))
    # An access with no instruction of its own was merged with a neighbour in its block, or else
    # perhaps with its twin in another branch, which then serves either array.
    compiled = {*lines.values()}
    kept = {
        (each.block, each.opcode[0], array) for each, array in accesses if each.line in compiled
    }
    merged = defaultdict(set)
    for each, array in accesses:
        if (each.block, each.opcode[0], array) not in kept:
            merged[each.opcode[0]].add(array)
    for at, line in lines.items():
        if len(by_line[line]) == 1:
            ((operation, array),) = by_line[line]
            if array in layout and merged[operation] <= {array}:
                yield SharedArray(at, local_name(array), layout[array].start, layout[array].stop)
