"""The tuned softmax, forward and backward. A row stays in registers, so each element is read once.

A warp takes a narrow row, several to a block, and a block takes a wide one. Neighbouring threads
take neighbouring vectors.
"""

from collections.abc import Sequence
from functools import partial

from encoder import constructors as op
from encoder.instruction import Code, instruction
from encoder.operands import PT, RZ, Constant, FloatBits, P, R
from reference_kernels.model.assembly import (
    WARP,
    Registers,
    arguments_of,
    compare,
    finish,
    load,
    masked,
    store,
    widest,
)
from reference_kernels.model.kernel import Kernel
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.softmax.reduction import NEGATIVE_INFINITY, Combine, maximum

MAX_WIDTH = 8192
_MOST_PER_THREAD = 16
_NARROW_ROWS_PER_BLOCK = 4

thread, row, column, index, word_bytes, reduced, other, slot = Registers().several(8)
in_row, is_first_lane, beyond_end = P(0), P(1), P(1)


class _Row:
    def __init__(self, rows: int, width: int) -> None:
        self.rows, self.width, self.span = rows, width, widest(width)
        self.warps = 1 << ((width - 1) // (WARP * _MOST_PER_THREAD)).bit_length()
        self.step = WARP * self.warps * self.span
        self.vectors = -(-width // self.step)
        self.rows_per_block = _NARROW_ROWS_PER_BLOCK if self.warps == 1 else 1
        self.registers = Registers(after=slot)
        self.depth = self.vectors * self.span - 1 + 5 + self.warps.bit_length() - 1

    def take(self) -> tuple[list[R], list[R]]:
        """Registers for this thread's share of a row, as vectors and as elements."""
        vectors = self.registers.several(self.vectors, self.span)
        return vectors, [vector + word for vector in vectors for word in range(self.span)]

    def guard(self, vector: int) -> P:
        """The predicate for one vector. Only the last can lie beyond the end of the row."""
        return in_row if (vector + 1) * self.step > self.width else PT

    def locate(self) -> Code:
        yield op.s2r(thread, "SR_TID.X")
        yield op.s2r(row, "SR_CTAID.X")
        if self.rows_per_block > 1:
            yield op.s2r(other, "SR_TID.Y")
            yield op.imad(row, row, self.rows_per_block, other)
        if self.rows % self.rows_per_block:
            yield compare(beyond_end, row, "GE.U32", self.rows)
            yield op.exit_thread().when(beyond_end)
        yield op.mov(word_bytes, 4)
        yield op.imad(column, thread, self.span)
        yield compare(in_row, column, "LT", self.width - (self.vectors - 1) * self.step)
        yield op.imad(index, row, self.width, column)

    def load(self, vectors: Sequence[R], base: Constant, filler: int) -> Code:
        pointer = self.registers.take(2)
        yield op.imad_wide(pointer, index, word_bytes, base)
        for at, vector in enumerate(vectors):
            if self.guard(at) != PT:
                yield from (op.mov(vector + word, filler) for word in range(self.span))
            yield load(self.span, vector, pointer, 4 * at * self.step).when(self.guard(at))

    def store(self, vectors: Sequence[R], base: Constant) -> Code:
        pointer = self.registers.take(2)
        yield op.imad_wide(pointer, index, word_bytes, base)
        for at, vector in enumerate(vectors):
            yield store(self.span, pointer, vector, 4 * at * self.step).when(self.guard(at))
        yield op.exit_thread()

    def apply_causal_mask(self, scores: Sequence[R]) -> Code:
        """Applies the causal mask, which restarts every `width` rows since a head is square."""
        head, ahead = self.registers.take(2), other
        # Multiplying by the rounded-up reciprocal divides exactly, as rows * width <= 2^32.
        yield instruction("IMAD.WIDE.U32", head, row, -(-(2**32) // self.width), RZ)
        yield op.imad(ahead, head + 1, -self.width, row)
        yield op.iadd_register(ahead, ahead, -column)
        for vector in range(self.vectors):
            words = list(enumerate(scores[vector * self.span : (vector + 1) * self.span]))
            yield from (
                compare(P(2 + word), ahead, "GE", vector * self.step + word) for word, _ in words
            )
            for word, score in words:
                yield instruction("FSEL", score, score, FloatBits(NEGATIVE_INFINITY), P(2 + word))

    def reduce(self, combine: Combine, number: int) -> Code:
        """Leaves the row's result in `reduced` in every thread.

        Each reduction has its own slots, so one barrier is enough.
        """

        def butterfly(lanes: int) -> Code:
            for level in range(lanes.bit_length() - 1):
                yield op.shfl(other, reduced, 1 << level)
                yield combine(reduced, reduced, other)

        if self.warps == 1:
            yield from butterfly(WARP)
            return
        yield masked(slot, thread, WARP - 1)
        yield compare(is_first_lane, slot, "EQ", RZ)
        yield op.shr(slot, thread, 5)
        yield from butterfly(WARP)
        yield op.sts(slot, reduced, 4 * number * self.warps).when(is_first_lane)
        yield masked(other, thread, self.warps - 1)
        yield op.barrier()
        yield op.lds(reduced, other, 4 * number * self.warps)
        yield from butterfly(self.warps)


def _fold(combine: Combine, values: Sequence[R]) -> Code:
    yield combine(reduced, *values[:2]) if len(values) > 1 else op.iadd(reduced, values[0], 0)
    for value in values[2:]:
        yield combine(reduced, reduced, value)


def _forward(layout: _Row, contract: SoftmaxContract) -> Code:
    output, scores, log2_e = arguments_of(contract)
    (vectors, values), scale = layout.take(), layout.registers.take()
    yield from layout.locate()
    yield from layout.load(vectors, scores, NEGATIVE_INFINITY)
    yield op.mov_constant(scale, log2_e)
    if contract.causal and layout.width > 1:
        yield from layout.apply_causal_mask(values)
    yield from _fold(maximum, values)
    yield from layout.reduce(maximum, 0)
    yield from (op.fadd(value, value, -reduced) for value in values)
    yield from (op.fmul(value, value, scale) for value in values)
    yield from (op.mufu(value, value, "EX2") for value in values)
    yield from _fold(op.fadd, values)
    yield from layout.reduce(op.fadd, 1)
    yield op.mufu(reduced, reduced, "RCP")
    yield from (op.fmul(value, value, reduced) for value in values)
    yield from layout.store(vectors, output)


def _backward(layout: _Row, contract: SoftmaxBackwardContract) -> Code:
    output, probabilities, adjoints = arguments_of(contract)
    (p_vectors, p), (dp_vectors, dp) = layout.take(), layout.take()
    yield from layout.locate()
    yield from layout.load(p_vectors, probabilities, 0)
    yield from layout.load(dp_vectors, adjoints, 0)
    yield op.fmul(reduced, p[0], dp[0])
    yield from map(partial(op.ffma, reduced, c=reduced), p[1:], dp[1:])
    yield from layout.reduce(op.fadd, 0)
    yield from (op.fadd(adjoint, adjoint, -reduced) for adjoint in dp)
    yield from map(op.fmul, p, p, dp)
    yield from layout.store(p_vectors, output)


def build(rows: int, width: int, *, backward: bool, causal: bool) -> Kernel:
    """The tuned kernel for sizes that are already admitted."""
    layout = _Row(rows, width)
    sizes, alignment = (rows, width, layout.depth), 4 * layout.span
    contract: SoftmaxContract | SoftmaxBackwardContract
    if backward:
        contract = SoftmaxBackwardContract(*sizes, alignment=alignment)
        code = _backward(layout, contract)
    else:
        contract = SoftmaxContract(*sizes, causal, width if causal else None, alignment=alignment)
        code = _forward(layout, contract)
    variant = "backward" if backward else "causal" if causal else "forward"
    return finish(
        f"tuned_softmax_{variant}_{rows}x{width}",
        code,
        contract,
        grid=(-(-rows // layout.rows_per_block), 1, 1),
        block=(WARP * layout.warps, layout.rows_per_block),
        shared_bytes=0 if layout.warps == 1 else 2 * 4 * layout.warps,
    )
