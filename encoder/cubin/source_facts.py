"""What a cubin tells of the source that it was compiled from."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from encoder.arch.availability import SM8X
from encoder.binary import Binary, SharedArray, SourceFacts, SourceLine
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.cubin.attributes import Attribute, parse_records
from encoder.cubin.embedded_ptx import EmbeddedPtx, PtxStatement
from encoder.cubin.lines import read_ptx_lines
from encoder.cubin.linking import LinkedFunction
from encoder.cubin.shared_arrays import layout_of, shared_arrays
from encoder.image import instructions_with
from encoder.operands import ZERO
from encoder.traits import Space

_IN_A_REGISTER = 0x05000000
"""Measured: what a mask's record adds to its register's number. A constant one is all ones."""


def read_source_facts(
    file: elf.Elf, functions: Sequence[LinkedFunction], code: Binary
) -> SourceFacts:
    masks = (mask for function in functions for mask in _masks(file, function, code))
    source = _PtxOfKernel(file, functions[0], code)
    return SourceFacts((*masks,), (*source.syncthreads(),), source.shared_arrays())


def _masks(file: elf.Elf, function: LinkedFunction, code: Binary) -> Iterator[tuple[int, int]]:
    if section := file.find(f".nv.info.{function.name}"):
        records = parse_records(section)
        offsets = records.numbers(Attribute.WARP_SYNCHRONOUS_OFFSETS)
        masks = records.numbers(Attribute.WARP_SYNCHRONOUS_MASKS)
        for offset, mask in zip(offsets, masks, strict=False):
            if 0 <= (register := mask - _IN_A_REGISTER) < min(code.registers, ZERO):
                yield function.first + offset // WORD_BYTES, register


class _PtxOfKernel:
    """The kernel's embedded PTX. It is read only as far as is needed, since that takes time."""

    def __init__(self, file: elf.Elf, kernel: LinkedFunction, code: Binary) -> None:
        self._file, self._kernel, self._code = file, kernel, code
        self._ptx = EmbeddedPtx(file)

    @cached_property
    def _lines(self) -> tuple[SourceLine, ...]:
        return read_ptx_lines(self._file, self._kernel.text, "")

    @cached_property
    def _body(self) -> list[PtxStatement]:
        return self._ptx.body_of(self._kernel.name)

    def _line_of(self, index: int) -> int:
        """0 if it is not known."""
        at = bisect_right(self._lines, index, key=lambda each: each.first)
        is_inside = WORD_BYTES * index < self._file.section(self._kernel.text).size
        return self._lines[at - 1].line if at and is_inside else 0

    def syncthreads(self) -> Iterator[tuple[int, int]]:
        """Measured: before SM90 only an aligned barrier is ever deferred, and from then on all."""
        arch = self._code.code_arch
        for at, each in instructions_with(self._code.image, arch, lambda traits: traits.barrier):
            is_of_block = all(slot.name != "threads" for slot in each.form.slots)
            if is_of_block and each.operand("barrier") == 0:
                line = self._line_of(at)
                if (arch in SM8X and each.has("DEFER_BLOCKING")) or line in self._aligned_lines:
                    yield at, line or -at - 1

    @cached_property
    def _aligned_lines(self) -> set[int]:
        barriers = [each for each in self._body if each.opcode[0] in ("bar", "barrier")]
        loose = [e for e in barriers if e.opcode[0] == "barrier" and "aligned" not in e.opcode]
        return {each.line for each in barriers} - {each.line for each in loose}

    def shared_arrays(self) -> tuple[SharedArray, ...]:
        layout = layout_of(self._file, self._ptx, self._code) if self._code.shared_bytes else {}
        if not layout:
            return ()
        accesses = instructions_with(
            self._code.image,
            self._code.code_arch,
            lambda traits: traits.space in (Space.SHARED, Space.GENERIC) or traits.copies_async,
        )
        return (*shared_arrays(self._body, layout, {at: self._line_of(at) for at, _ in accesses}),)
