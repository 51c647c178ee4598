"""Where a cubin's indirect branches and calls may go."""

from collections.abc import Iterator, Sequence

from encoder.arch import Arch
from encoder.binary import JumpTable
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.cubin.attributes import Attribute, parse_records
from encoder.cubin.linking import LinkedFunction
from encoder.errors import EncodingError
from encoder.image import instructions_with
from encoder.traits import Transfer


def read_jump_tables(
    file: elf.Elf,
    functions: Sequence[LinkedFunction],
    image: bytes,
    arch: Arch,
    pointed_to: Sequence[int],
) -> tuple[JumpTable, ...]:
    """`pointed_to` are the functions in other sections whose addresses are taken."""
    tables = [table for each in functions for table in _declared(file, each)]
    calls = instructions_with(image, arch, lambda traits: traits.transfer is Transfer.INDIRECT_CALL)
    for at, call in calls:
        is_near = call.modifier("origin") == "REL"
        if targets := _pointed_to_within(file, functions[0]) if is_near else pointed_to:
            tables.append(JumpTable(at, (*targets,)))
    return tuple(tables)


def _pointed_to_within(file: elf.Elf, kernel: LinkedFunction) -> list[int]:
    """Measured: the kernel's own bank 2 lists the offsets of such functions, in 64 bits each."""
    bank, text = file.find(f".nv.constant2.{kernel.name}"), file.index(kernel.text)
    data = bank.data if bank else b""
    listed = {int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 4)}
    inside = {s.value for s in file.symbols if s.type == elf.FUNCTION and s.section == text}
    size = file.section(kernel.text).size
    return sorted(each // WORD_BYTES for each in inside & listed if 0 < each < size)


def _declared(file: elf.Elf, function: LinkedFunction) -> Iterator[JumpTable]:
    """Each record is a branch's offset, a zero, a count, and that many offsets."""
    section = file.find(f".nv.info.{function.name}")
    numbers = parse_records(section).numbers(Attribute.INDIRECT_BRANCH_TARGETS) if section else []
    at, size = 0, file.section(function.text).size
    while at < len(numbers):
        first = at + 3
        if first > len(numbers) or (end := first + numbers[at + 2]) > len(numbers):
            raise EncodingError(f"a jump table of {function.name} is cut short")
        offsets = [numbers[at], *numbers[first:end]]
        if any(offset % WORD_BYTES or offset >= size for offset in offsets):
            raise EncodingError(f"a jump table of {function.name} points at no instruction")
        branch, *targets = (function.first + offset // WORD_BYTES for offset in offsets)
        yield JumpTable(branch, tuple(targets))
        at = end
