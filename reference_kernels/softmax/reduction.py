"""A reduction over the block's 256 threads that leaves the result in every one of them.

The specification calls this without including it, so it is a reconstruction and not the original.
It meets all that the callers imply: 34 instructions, only the two scratch registers and P0
changed, no scoreboard left pending, and safe to run twice in a row.
"""

from collections.abc import Callable, Iterator

from encoder import constructors as op
from encoder.instruction import Instruction
from encoder.operands import P, R

WARPS = 8
NEGATIVE_INFINITY = 0xFF800000

thread, value, scratch, slot = R(0), R(6), R(7), R(8)
_RESULT, _STORED = 4, 5  # scoreboards

Combine = Callable[[R, R, R], Instruction]


def maximum(d: R, a: R, b: R) -> Instruction:
    return op.fmnmx(d, a, b, "max")


def block_maximum() -> list[Instruction]:
    return list(_reduce(maximum, NEGATIVE_INFINITY))


def block_sum() -> list[Instruction]:
    return list(_reduce(op.fadd, 0))


def is_negative(flag: R, number: R) -> Iterator[Instruction]:
    """Sets P0. The specification's only comparison is `>`, so the sign bit stands in for `<`."""
    yield op.shr(flag, number, 31)
    yield op.greater_than(P(0), flag, 0)


def _across_warp(combine: Combine) -> Iterator[Instruction]:
    for distance in (16, 8, 4, 2, 1):
        yield op.shfl(scratch, value, distance).sets(_RESULT)
        yield combine(value, value, scratch).waits(_RESULT)


def _reduce(combine: Combine, identity: int) -> Iterator[Instruction]:
    yield from _across_warp(combine)

    # Lane 0 publishes its warp's result.
    yield op.shr(slot, thread, 5)
    yield op.imad(scratch, slot, -32, thread)
    yield op.iadd(scratch, scratch, -1)
    yield from is_negative(scratch, scratch)
    yield op.sts(slot, value).when(P(0)).sets(read=_STORED)
    yield op.barrier()

    # In every warp, the first eight lanes take one warp's result each.
    yield op.imad(slot, slot, -32, thread).waits(_STORED)
    yield op.iadd(scratch, slot, -WARPS)
    yield from is_negative(scratch, scratch)
    yield op.mov(value, identity)
    yield op.lds(value, slot).when(P(0)).sets(_RESULT)
    first, *rest = _across_warp(combine)
    yield first.waits(_RESULT)
    yield from rest

    # Without this, a fast warp's next reduction overwrites a slot that a slow one has yet to read.
    yield op.barrier()
