"""The tuned matrix product: a loop over k, fed by a pipeline of asynchronous copies.

Each turn of the loop multiplies 32 of k in two halves. While one half is multiplied, the fragments
of the next are loaded into a second set of registers, and the copies of a later stage are issued.
"""

from collections.abc import Iterable, Iterator

from encoder import constructors as op
from encoder.instruction import Code, Instruction, instruction
from encoder.operands import PT, RZ, Constant, Label, P, R
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import Shape
from reference_kernels.matmul.tiling import Tiling
from reference_kernels.model.assembly import (
    Registers,
    arguments_of,
    compare,
    finish,
    masked,
    xor,
)
from reference_kernels.model.kernel import Kernel

CHUNK = 16
"""Bytes in one copy and in one row of an LDSM matrix. Global indices count these."""

thread, group, chunk_bytes, turns_left, row, chunk, scratch = Registers().several(7)
more_to_copy, more_to_multiply = P(0), P(1)


class _Operand:
    """The block's tile of A or of B, in shared memory as it is stored: rows of 16-byte chunks.

    A chunk's place in its row is XORed with bits of the row's number, so that the eight rows of an
    LDSM matrix, like the eight chunks of a copy, fall in different banks.
    """

    def __init__(self, shape: Shape, tiling: Tiling, side: int, registers: Registers) -> None:
        self.is_left, self.tiling = side == 0, tiling
        self.size = (tiling.rows, tiling.columns)[side]
        self.warp_size = self.size // (tiling.warp_rows, tiling.warp_columns)[side]
        self.along_k = shape.orientation != "AtB" if self.is_left else shape.orientation == "ABt"
        self.rows, self.chunks = (self.size, 4) if self.along_k else (32, self.size // 8)
        self.stride = shape.row_strides[side] // 8
        self.plane = shape.stored_rows[side] * self.stride
        self.start = 0 if self.is_left else 64 * tiling.rows

        self.tile, self.warp, self.target = registers.several(3)
        self.sources = registers.several(self.rows * self.chunks // tiling.threads, 2)
        # Stepping along a row changes the XOR, so each such step needs its own address.
        self.addresses = registers.several(2 if self.along_k else self.warp_size // 16)
        self.fragments = [registers.several(self.warp_size // 16, 4) for _ in range(2)]

    def _swizzled(self, d: R) -> Code:
        """The shared byte of `row` and `chunk`."""
        yield op.shr(scratch, row, 1 if self.chunks == 4 else 0)
        yield masked(scratch, scratch, min(self.chunks, 8) - 1)
        yield xor(scratch, scratch, chunk)
        yield op.imad(scratch, row, self.chunks, scratch)
        yield op.imad(d, scratch, CHUNK)

    def set_copy_addresses(self, base: Constant) -> Code:
        yield op.shr(row, thread, self.chunks.bit_length() - 1)
        yield masked(chunk, thread, self.chunks - 1)
        yield from self._swizzled(self.target)
        tile_chunks = self.size * self.stride if self.along_k else self.chunks
        yield op.imad(chunk, self.tile, tile_chunks, chunk)
        yield op.imad(chunk, group, self.plane, chunk)
        yield op.imad(chunk, row, self.stride, chunk)
        for source in self.sources:
            yield op.imad_wide(source, chunk, chunk_bytes, base)
            yield op.iadd(chunk, chunk, self.tiling.threads // self.chunks * self.stride)

    def set_fragment_addresses(self) -> Code:
        """Each LDSM takes a 16x16 as four 8x8s: A's go down m first, and B's along k first."""
        if self.along_k == self.is_left:
            yield masked(row, thread, 15)
            yield op.shr(chunk, thread, 4)
        else:
            yield op.shr(scratch, thread, 1)
            yield masked(scratch, scratch, 8)
            yield masked(row, thread, 7)
            yield op.iadd_register(row, row, scratch)
            yield op.shr(chunk, thread, 3)
        yield masked(chunk, chunk, 1)
        if self.along_k:
            yield op.imad(row, self.warp, self.warp_size, row)
        else:
            yield op.imad(chunk, self.warp, self.warp_size // 8, chunk)
        first, *others = self.addresses
        yield from self._swizzled(first)
        for step, address in enumerate(others, start=1):
            yield xor(address, first, 2 * CHUNK * step)

    def _stage_start(self, stage: int) -> int:
        return stage % self.tiling.stages * self.tiling.stage_bytes + self.start

    def copy(self, stage: int, guard: P = PT) -> Code:
        for step, source in enumerate(self.sources):
            offset = self._stage_start(stage) + step * self.tiling.threads * CHUNK
            yield op.copy_async(self.target, offset, source, 0).when(guard)

    def advance(self) -> Code:
        step = 4 if self.along_k else 32 * self.stride
        for source in self.sources:
            yield instruction("IMAD.WIDE.U32", source, chunk_bytes, step, source)

    def load(self, stage: int, half: int) -> Code:
        for step, fragment in enumerate(self.fragments[half]):
            across, down = (half, step) if self.along_k else (step, half)
            offset = self._stage_start(stage) + down * 16 * self.chunks * CHUNK
            yield op.ldsm(fragment, self.addresses[across], offset, 4, transpose=not self.along_k)


def _interleaved(products: list[Instruction], others: Iterable[Instruction]) -> Code:
    """Spreads other instructions among the HMMAs.

    A tensor core takes an instruction only every few cycles; the others issue in the gaps.
    """
    waiting = list(others)
    share = -(-len(waiting) // max(len(products) - 1, 1))
    for at, product in enumerate(products):
        yield product
        yield from waiting[at * share : (at + 1) * share]


def _generate(contract: MatmulContract, tiling: Tiling) -> Iterator[Instruction | Label]:
    shape, stages = contract.shape, tiling.stages
    output, *bases = arguments_of(contract)
    registers = Registers(after=scratch)
    a, b = operands = [_Operand(shape, tiling, side, registers) for side in range(2)]
    sums = [registers.several(b.warp_size // 8, 4) for _ in range(a.warp_size // 16)]
    multiply_add = op.hmma_bfloat16 if contract.dtype == "bfloat16" else op.hmma

    def products(half: int) -> list[Instruction]:
        return [
            multiply_add(total, left, b.fragments[half][at // 2] + 2 * (at % 2), total)
            for left, totals in zip(a.fragments[half], sums, strict=True)
            for at, total in enumerate(totals)
        ]

    for register, special in (
        (thread, "TID.X"),
        (a.tile, "CTAID.X"),
        (b.tile, "CTAID.Y"),
        (group, "CTAID.Z"),
    ):
        yield op.s2r(register, f"SR_{special}")
    yield op.mov(chunk_bytes, CHUNK)
    yield op.mov(turns_left, shape.stage_count)
    for operand, base in zip(operands, bases, strict=True):
        yield from operand.set_copy_addresses(base)
    for stage in range(stages - 1):
        if stage < shape.stage_count:
            yield from (*a.copy(stage), *b.copy(stage), *a.advance(), *b.advance())
        yield op.commit_copies()

    yield op.shr(b.warp, thread, 5)
    yield op.shr(a.warp, b.warp, tiling.warp_columns.bit_length() - 1)
    yield masked(b.warp, b.warp, tiling.warp_columns - 1)
    yield from (*a.set_fragment_addresses(), *b.set_fragment_addresses())
    for total in (total for totals in sums for total in totals):
        yield from (op.mov(total + word, 0) for word in range(4))
    yield compare(more_to_copy, turns_left, "GE", stages)
    yield from (op.wait_for_copies(stages - 2), op.barrier(), *a.load(0, 0), *b.load(0, 0))

    # Unrolled once for each stage, so that every shared offset is an immediate.
    again, done = Label("again"), Label("done")
    yield again
    for stage in range(stages):
        # The stage before this one is free, since every warp has passed the barrier after it.
        copies = (
            *a.copy(stage - 1, more_to_copy),
            *b.copy(stage - 1, more_to_copy),
            op.commit_copies(),
        )
        count = op.iadd(turns_left, turns_left, -1)
        yield from _interleaved(products(0), [*a.load(stage, 1), *b.load(stage, 1), *copies, count])
        yield from (op.wait_for_copies(stages - 2), op.barrier())
        # On the last turn these fragments are stale, and are never multiplied.
        ahead = *a.load(stage + 1, 0), *b.load(stage + 1, 0)
        tests = (
            compare(more_to_multiply, turns_left, "GT", 0),
            compare(more_to_copy, turns_left, "GE", stages),
        )
        yield from _interleaved(products(1), [*tests, *ahead, *a.advance(), *b.advance()])
        last = stage == stages - 1
        yield (
            op.branch(again).when(more_to_multiply)
            if last
            else op.branch(done).when(~more_to_multiply)
        )
    yield done
    yield from _store(shape, a, b, sums, output)


def _store(shape: Shape, a: _Operand, b: _Operand, sums: list[list[R]], output: Constant) -> Code:
    """Stores the accumulators.

    Lane l holds two columns from 2(l % 4), in rows l / 4 and l / 4 + 8 of each 16x8.
    """
    stride, column, word_bytes = shape.row_strides.output, chunk, chunk_bytes
    pointers = [fragment + word for fragment in a.fragments[0] for word in (0, 2)]
    yield op.shr(row, thread, 2)
    yield masked(row, row, 7)
    yield masked(column, thread, 3)
    yield op.imad(column, column, 2, RZ)
    for index, operand in ((row, a), (column, b)):
        yield op.imad(index, operand.warp, operand.warp_size, index)
        yield op.imad(index, operand.tile, operand.size, index)
    yield op.imad(scratch, row, stride, column)
    yield op.imad(scratch, group, shape.plane_words.output, scratch)
    yield op.mov(word_bytes, 4)
    for at, pointer in enumerate(pointers):
        yield op.imad_wide(pointer, scratch, word_bytes, output)
        yield op.iadd(scratch, scratch, 8 * stride)
        for step, total in enumerate(sums[at // 2]):
            yield op.stg64(pointer, total + 2 * (at % 2), 4 * 8 * step)
    yield op.exit_thread()


def build(shape: Shape, tiling: Tiling, dtype: str) -> Kernel:
    """The tuned kernel for a shape that is already admitted."""
    tiling.require_fit(shape)
    contract = MatmulContract(shape, dtype, wide=True)
    return finish(
        f"tuned_{shape.name}{'_bf16' if dtype == 'bfloat16' else ''}_{tiling}",
        _generate(contract, tiling),
        contract,
        grid=(shape.m // tiling.rows, shape.n // tiling.columns, shape.group_count),
        block=(tiling.threads,),
        shared_bytes=tiling.stages * tiling.stage_bytes,
    )
