"""The specification's matrix product, instruction for instruction.

A block of four warps computes a 32x32 tile of C, 16x16 to a warp. Each stage copies 32 of k into
one of two shared buffers and multiplies from there. One barrier a stage is enough, because a
buffer is rewritten only after the next stage's barrier. Global indices count 32-bit words.

Nothing here checks the shape: `generate` is the specification's unchecked generator.
"""

from collections.abc import Iterable
from functools import cache

from encoder import constructors as op
from encoder.instruction import Code, Instruction
from encoder.operands import Constant, R
from reference_kernels.matmul.shape import TILE, Shape

ABI = {"output": 0x60, "left": 0x68, "right": 0x70}
OUTPUT, LEFT, RIGHT = (Constant(0, offset) for offset in ABI.values())
STACK = Constant(0, 0x28)

ROW_WORDS = TILE // 2
ROW_BYTES = 4 * ROW_WORDS
RIGHT_TILE = TILE * ROW_BYTES
BUFFER_BYTES = 2 * RIGHT_TILE

# Set by the prefix, for the stages.
word_bytes = R(3)
left_pointer, right_pointer = R(4), R(6)
left_slot, right_slot = R(24), R(27)  # the shared word at which this thread stores
left_rows, right_rows = R(28), R(29)  # the shared byte that this thread gives LDSM
left_origin, right_origin = R(30), R(31)  # the global word at which this thread starts
# The stages' own.
stage_index = R(2)
left_data, right_data = R(8), R(12)
accumulators = R(16), R(20)  # the warp's left and right 16x8
# The prefix's own.
thread, stack, group, tile_row, tile_column = R(0), R(1), R(2), R(25), R(26)
row, chunk, index, chunk_words = R(20), R(21), R(22), R(23)


def generate(shape: Shape, only_stages: Iterable[int] | None = None) -> list[Instruction]:
    """The specification's program for a shape.

    `only_stages` lets a test reach the far end of a long k without running all of it.
    """
    program = list(_prefix(shape))
    for stage in range(shape.stage_count) if only_stages is None else only_stages:
        program += _stage(shape, stage)
    program += _suffix(shape)
    return program


def _wrapped(value: int) -> int:
    """An immediate modulo 2^32, as the specification has it. No admitted shape needs that."""
    return value % 2**32


def _divmod(quotient: R, remainder: R, value: R, divisor: int) -> Code:
    yield op.shr(quotient, value, divisor.bit_length() - 1)
    yield op.imad(remainder, quotient, -divisor, value)


def _identify(shape: Shape, thread: R, tile_row: R, tile_column: R, group: R, four: R) -> Code:
    yield op.s2r(thread, "SR_TID.X").sets(0)
    yield op.s2r(tile_row, "SR_CTAID.X").sets(1)
    yield op.s2r(tile_column, "SR_CTAID.Y").sets(2)
    if shape.groups is not None:
        yield op.s2r(group, "SR_CTAID.Z").sets(3)
    yield op.mov(four, 4).waits(*range(3 if shape.groups is None else 4)).stalls(7)


def _point(shape: Shape, pointer: R, base: Constant, plane: int) -> Code:
    if shape.groups is not None:
        yield op.imad(index, group, _wrapped(plane), index)
    yield op.imad_wide(pointer, index, word_bytes, base)


def _prefix(shape: Shape) -> Code:
    strides, planes = shape.row_strides, shape.plane_words
    yield op.mov_constant(stack, STACK)
    yield from _identify(shape, thread, tile_row, tile_column, group, word_bytes)

    if shape.orientation == "AtB":
        # A thread takes two neighbouring m from each of four k, and stores them transposed.
        yield from _divmod(row, chunk, thread, ROW_WORDS)
        yield op.imad(index, tile_row, ROW_WORDS, chunk)
        yield op.imad(index, row, _wrapped(2 * strides.left), index)
        yield from _point(shape, left_pointer, LEFT, planes.left)
        yield op.iadd(left_origin, index, 0)
        yield op.imad(chunk_words, row, 2)
        yield op.imad(left_slot, chunk, 2 * ROW_WORDS, chunk_words)
    else:
        yield from _index_along_k(tile_row, strides.left)
        yield from _point(shape, left_pointer, LEFT, planes.left)
        yield from _slot(left_slot)

    if shape.orientation == "ABt":
        yield from _index_along_k(tile_column, strides.right)
        yield from _point(shape, right_pointer, RIGHT, planes.right)
    else:
        yield from _index_across_k(tile_column, strides.right)
        yield from _point(shape, right_pointer, RIGHT, planes.right)
        yield op.iadd(right_origin, index, 0)
    yield from _slot(right_slot)

    yield from _fragment_addresses(shape)
    for step in range(8):
        yield op.mov(accumulators[0] + step, 0)


def _index_along_k(tile: R, stride: int) -> Code:
    """The first word that a thread loads, in a matrix whose stored rows run along k.

    Four threads share a row, 16 bytes each.
    """
    yield from _divmod(row, chunk, thread, 4)
    yield op.imad(index, tile, TILE, row)
    yield op.imad(chunk_words, chunk, 4)
    yield op.imad(index, index, _wrapped(stride // 2), chunk_words)


def _index_across_k(tile: R, stride: int) -> Code:
    """The first word that a thread loads, in a matrix with one stored row for each k."""
    yield from _divmod(row, chunk, thread, 4)
    yield op.imad(chunk_words, chunk, 4)
    yield op.imad(index, tile, ROW_WORDS, chunk_words)
    yield op.imad(index, row, _wrapped(stride // 2), index)


def _slot(slot: R) -> Code:
    yield op.imad(chunk_words, chunk, 4)
    yield op.imad(slot, row, ROW_WORDS, chunk_words)


def _fragment_addresses(shape: Shape) -> Code:
    """The shared addresses for LDSM, to which lane l gives row l % 8 of the 8x8 matrix l / 8."""
    warp, warp_row, warp_column, lane = R(20), R(21), R(22), R(23)
    matrix, matrix_row, matrix_high, matrix_low, column_words = R(20), R(0), R(14), R(15), R(20)
    yield op.shr(warp, thread, 5)
    yield from _divmod(warp_row, warp_column, warp, 2)
    yield op.imad(lane, warp, -32, thread)
    yield from _divmod(matrix, matrix_row, lane, 8)
    yield from _divmod(matrix_high, matrix_low, matrix, 2)

    yield op.imad(left_rows, warp_row, 16, matrix_row)
    yield op.imad(left_rows, matrix_low, 8, left_rows)
    yield op.imad(column_words, matrix_high, 4)
    yield op.imad(left_rows, left_rows, ROW_WORDS, column_words)
    yield op.imad(left_rows, left_rows, 4)

    yield from right_fragment_address(shape, warp_column, matrix_row, matrix_low, column_words)
    yield op.imad(right_rows, right_rows, ROW_WORDS, column_words)
    yield op.iadd(right_rows, right_rows, RIGHT_TILE // 4)
    yield op.imad(right_rows, right_rows, 4)


def right_fragment_address(
    shape: Shape, warp_column: R, matrix_row: R, half_of_k: R, column_words: R
) -> Code:
    """The shared address from which LDSM reads the right matrix.

    A transposing LDSM swaps indices within an 8x8 matrix, so the matrices must swap here.
    """
    if shape.orientation == "ABt":
        yield op.imad(column_words, half_of_k, 4)
        yield op.imad(right_rows, warp_column, 16, matrix_row)
    else:
        yield op.imad(column_words, warp_column, 8)
        yield op.imad(right_rows, half_of_k, 8, matrix_row)


def _stage(shape: Shape, stage: int) -> Code:
    strides, buffer = shape.row_strides, stage % 2 * BUFFER_BYTES
    along_k = stage * ROW_BYTES
    if shape.orientation == "AtB":
        yield from _advance(left_pointer, LEFT, left_origin, stage * ROW_WORDS * strides.left)
    if shape.orientation != "ABt":
        yield from _advance(right_pointer, RIGHT, right_origin, stage * ROW_WORDS * strides.right)

    if shape.orientation == "AtB":
        yield from _copy_left_transposed(2 * strides.left, buffer)
    else:
        yield op.ldg128(left_data, left_pointer, along_k).sets(0)
        yield from store_chunk(left_slot, left_data, buffer, 0)
    yield op.ldg128(right_data, right_pointer, along_k if shape.orientation == "ABt" else 0).sets(1)
    yield from store_chunk(right_slot, right_data, buffer + RIGHT_TILE, 1)
    yield from _multiply(buffer, transposed=shape.orientation != "ABt")


def _advance(pointer: R, base: Constant, origin: R, words: int) -> Code:
    yield op.iadd(stage_index, origin, _wrapped(words))
    yield op.imad_wide(pointer, stage_index, word_bytes, base)


@cache
def store_chunk(slot: R, data: R, offset: int, loaded: int) -> tuple[Instruction, ...]:
    first, *rest = (op.sts(slot, data + word, offset + 4 * word) for word in range(4))
    return first.waits(loaded), *rest


def transpose_halves(first: R, second: R) -> Code:
    """Transposes 2x2 halves. The trip through FP32 is exact for every half that is not a NaN."""
    first_low, second_low, first_high, second_high = R(12), R(13), R(14), R(15)
    yield op.widen_half(first_low, first, "low").waits(0)
    yield op.widen_half(second_low, second, "low").waits(1)
    yield op.widen_half(first_high, first, "high")
    yield op.widen_half(second_high, second, "high")
    yield op.pack_halves(first, high=second_low, low=first_low)
    yield op.pack_halves(second, high=second_high, low=first_high)


def _copy_left_transposed(row_bytes: int, buffer: int) -> Code:
    for pair in range(2):
        first, second = left_data + 2 * pair, left_data + (2 * pair + 1)
        yield op.ldg(first, left_pointer, _wrapped(2 * pair * row_bytes)).sets(0)
        yield op.ldg(second, left_pointer, _wrapped((2 * pair + 1) * row_bytes)).sets(1)
        yield from transpose_halves(first, second)
        yield op.sts(left_slot, first, buffer + 4 * pair)
        yield op.sts(left_slot, second, buffer + 4 * pair + ROW_BYTES)


@cache
def _multiply(buffer: int, transposed: bool) -> tuple[Instruction, ...]:
    near, far = right_data, right_data + 2
    # Bytes from one 8 of n to the next, and from one 16 of k to the next, in B's tile.
    next_columns, next_k = (16, 16 * ROW_BYTES) if transposed else (8 * ROW_BYTES, 32)
    code = [op.barrier()]
    for half in range(2):
        right = buffer + half * next_k
        code += [
            op.ldsm(left_data, left_rows, buffer + 32 * half, 4).sets(0),
            op.ldsm(near, right_rows, right, 2, transposed).sets(1),
            op.ldsm(far, right_rows, right + next_columns, 2, transposed).sets(2),
            op.hmma(accumulators[0], left_data, near, accumulators[0]).waits(0, 1).stalls(7),
            op.hmma(accumulators[1], left_data, far, accumulators[1]).waits(0, 2).stalls(7),
        ]
    return tuple(code)


def _suffix(shape: Shape) -> Code:
    """Stores the accumulators.

    Lane l holds columns 2(l % 4) and the next, of rows l / 4 and l / 4 + 8, of each 16x8.
    """
    tile_row, tile_column, group, four = R(2), R(3), R(13), R(15)
    warp, warp_row, warp_column, lane, lane_row, lane_column = (R(n) for n in range(4, 10))
    row, column, index, pointer = R(10), R(11), R(12), R(4)
    stride = shape.row_strides.output

    yield from _identify(shape, thread, tile_row, tile_column, group, four)
    yield op.shr(warp, thread, 5)
    yield from _divmod(warp_row, warp_column, warp, 2)
    yield op.imad(lane, warp, -32, thread)
    yield from _divmod(lane_row, lane_column, lane, 4)
    yield op.imad(row, tile_row, TILE, lane_row)
    yield op.imad(row, warp_row, 16, row)
    yield op.imad(column, tile_column, TILE)
    yield op.imad(column, warp_column, 16, column)
    yield op.imad(column, lane_column, 2, column)
    yield op.imad(index, row, _wrapped(stride), column)
    if shape.groups is not None:
        yield op.imad(index, group, _wrapped(shape.plane_words.output), index)
    yield op.imad_wide(pointer, index, four, OUTPUT)
    for side, accumulator in enumerate(accumulators):
        yield op.stg64(pointer, accumulator, 4 * 8 * side)
        yield op.stg64(pointer, accumulator + 2, _wrapped(4 * (8 * stride + 8 * side)))
    yield op.exit_thread()
