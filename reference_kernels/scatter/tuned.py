"""The tuned scatter. A warp takes 128 columns of a source row, and skips a row whose id is bad.

An atomic add is only 32 bits wide, so a thread that added the four words it loaded would spread
each add over four times the sectors. The warp turns its vectors around in shared memory first.
"""

from collections.abc import Iterator

from encoder import constructors as op
from encoder.instruction import Code, Instruction, instruction
from encoder.operands import PT, RZ, Address, Constant, Label, P, R
from reference_kernels.model.assembly import (
    WARP,
    Registers,
    arguments_of,
    compare,
    finish,
    load,
)
from reference_kernels.model.kernel import Kernel
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.scatter.geometry import Geometry

_SEGMENT = 4 * WARP
_WARPS_PER_BLOCK = 8

_registers = Registers()
values, pointer, target = _registers.take(4), _registers.take(2), _registers.take(2)
lane, segment, place, row, class_id, word_bytes, index, column, vector_column = _registers.several(
    9
)
vector_slot, word_slot, start, matches, lowest, matching_row = _registers.several(6)
test, vector_in_row, word_in_row = P(0), P(1), [P(2), P(3), P(4), P(5)]


class _Layout:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.segments = -(-geometry.width // _SEGMENT)
        self.per_block = _WARPS_PER_BLOCK // self.segments
        self.wide = geometry.width % 4 == 0
        ragged = geometry.width % _SEGMENT != 0
        self.vector_guard = vector_in_row if ragged else PT
        self.word_guards = word_in_row if ragged else [PT] * 4

    def locate(self, ids: Constant) -> Code:
        geometry = self.geometry
        for register, special in (
            (lane, "TID.X"),
            (segment, "TID.Y"),
            (place, "TID.Z"),
            (row, "CTAID.X"),
        ):
            yield op.s2r(register, f"SR_{special}")
        yield op.mov(word_bytes, 4)
        yield op.imad(row, row, self.per_block, place)
        yield compare(test, row, "GE.U32", geometry.rows)
        yield op.exit_thread().when(test)
        yield op.imad_wide(pointer, row, word_bytes, ids)
        yield op.ldg(class_id, pointer)

        yield op.imad(column, segment, _SEGMENT, lane)
        yield op.imad(vector_column, lane, 3, column)
        if self.vector_guard != PT:
            yield compare(vector_in_row, vector_column, "LT", geometry.width)
            for word, guard in enumerate(word_in_row):
                yield compare(guard, column, "LT", geometry.width - word * WARP)
        for slot, its_column in ((vector_slot, vector_column), (word_slot, column)):
            yield op.imad(slot, place, self.segments * _SEGMENT, its_column)
            yield op.imad(slot, slot, 4)

    def point_at_destination(self, destination: Constant) -> Code:
        """Exits on a bad id, compared unsigned so that a negative one is out of range too."""
        yield compare(test, class_id, "GT.U32", self.geometry.destination_rows - 1)
        yield op.imad(index, class_id, self.geometry.width, column)
        yield op.imad_wide(target, index, word_bytes, destination)
        yield op.exit_thread().when(test)

    def fetch(self, source: Constant, source_row: R) -> Code:
        yield op.imad(
            index, source_row, self.geometry.width, vector_column if self.wide else column
        )
        yield op.imad_wide(pointer, index, word_bytes, source)
        if self.wide:
            yield load(4, values, pointer).when(self.vector_guard)
            return
        for word, guard in enumerate(self.word_guards):
            yield op.ldg(values + word, pointer, 4 * WARP * word).when(guard)

    def add(self) -> Code:
        if self.wide:
            yield instruction("STS.128", Address(vector_slot), values).when(self.vector_guard)
            for word in range(4):
                yield instruction("LDS", values + word, Address(word_slot, 4 * WARP * word))
        for word, guard in enumerate(self.word_guards):
            yield op.red_add(target, values + word, 4 * WARP * word).when(guard)


def _atomic(rows: _Layout, destination: Constant, source: Constant, ids: Constant) -> Code:
    yield from (*rows.locate(ids), *rows.fetch(source, row))
    yield from (*rows.point_at_destination(destination), *rows.add(), op.exit_thread())


def _ordered(
    rows: _Layout, destination: Constant, source: Constant, ids: Constant
) -> Iterator[Instruction | Label]:
    """The first source row with an id adds all that have it, in order, and the others do nothing.

    Every warp scans the ids, 32 at a time, so the work grows with the square of the rows.
    """
    next_ids, next_match, no_match = Label("next_ids"), Label("next_match"), Label("no_match")
    count = rows.geometry.rows
    yield from (*rows.locate(ids), *rows.point_at_destination(destination), op.mov(start, 0))

    yield next_ids
    yield op.iadd_register(index, start, lane)
    yield compare(test, index, "LT.U32", count)
    yield op.imad_wide(pointer, index, word_bytes, ids)
    yield op.iadd(matching_row, class_id, 1)
    yield op.ldg(matching_row, pointer).when(test)
    yield compare(test, matching_row, "EQ", class_id)
    yield instruction("SEL", matches, RZ, 1, ~test)
    yield instruction("SHF.L.U32", matches, matches, lane, RZ)
    for level in range(5):
        yield op.shfl(lowest, matches, 1 << level)
        yield op.iadd_register(matches, matches, lowest)

    yield next_match
    yield compare(test, matches, "EQ", RZ)
    yield op.branch(no_match).when(test)
    # The lowest set bit, whose position is its exponent as a float.
    yield op.iadd_register(lowest, RZ, -matches)
    yield op.lop3(lowest, lowest, matches, 0xC0)
    yield op.iadd_register(matches, matches, -lowest)
    yield instruction("I2FP.F32.U32", lowest, lowest)
    yield op.shr(lowest, lowest, 23)
    yield instruction("IADD3", matching_row, start, -127, lowest)
    yield compare(test, matching_row, "LT.U32", row)
    yield op.exit_thread().when(test)
    yield from (*rows.fetch(source, matching_row), *rows.add(), op.branch(next_match))

    yield no_match
    yield op.iadd(start, start, WARP)
    yield compare(test, start, "LT.U32", count)
    yield from (op.branch(next_ids).when(test), op.exit_thread())


def build(geometry: Geometry, label: str, *, ordered: bool) -> Kernel:
    rows = _Layout(geometry)
    contract = ScatterContract(geometry, wide=rows.wide)
    return finish(
        f"tuned_scatter_ordered_{label}" if ordered else f"tuned_scatter_{label}",
        (_ordered if ordered else _atomic)(rows, *arguments_of(contract)),
        contract,
        grid=(-(-geometry.rows // rows.per_block), 1, 1),
        block=(WARP, rows.segments, rows.per_block),
        shared_bytes=4 * _SEGMENT * rows.segments * rows.per_block if rows.wide else 0,
    )
