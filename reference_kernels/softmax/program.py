"""The specification's five softmaxes, instruction for instruction. One block serves one row."""

from collections.abc import Iterable
from typing import NamedTuple

from encoder import constructors as op
from encoder.instruction import Code, Instruction
from encoder.operands import Constant, P, R
from reference_kernels.softmax.reduction import (
    NEGATIVE_INFINITY,
    block_maximum,
    block_sum,
    is_negative,
    maximum,
    thread,
)
from reference_kernels.softmax.reduction import value as reduced

CONSTANT_BASE, OUTPUT, PRIMARY, SECONDARY, LOG2_E = (
    Constant(0, offset) for offset in (0x28, 0x160, 0x168, 0x170, 0x190)
)
AND = 0xC0

row, pointer, output_pointer, index, first_column = R(1), R(2), R(10), R(16), R(17)
word_bytes = R(5)
# A thread's elements: the first alone in a row of 256, or all four in a row of 1024.
elements = R(4), R(12), R(13), R(14)
adjoints = R(18), R(19), R(20), R(21)
_IDS, _LOADED, _ADJOINT_LOADED, _APPROXIMATED = range(4)  # scoreboards


class Sections(NamedTuple):
    prefix: Iterable[Instruction]
    maximum_reduction: Iterable[Instruction]
    transform: Iterable[Instruction]
    sum_reduction: Iterable[Instruction]
    suffix: Iterable[Instruction]


def _copy(d: R, source: R) -> Instruction:
    return op.iadd(d, source, 0)


def _locate(width: int, four: R = word_bytes) -> Code:
    yield op.mov_constant(row, CONSTANT_BASE)  # The specification never uses this value.
    yield op.s2r(thread, "SR_TID.X").sets(_IDS)
    yield op.s2r(row, "SR_CTAID.X").sets(_IDS)
    yield op.mov(four, 4)
    if width == 256:
        yield op.imad(index, row, width, thread).waits(_IDS)
    else:
        yield op.imad(first_column, thread, 4).waits(_IDS)
        yield op.imad(index, row, width, first_column)


def _load(values: Iterable[R], base: Constant, at: R = pointer, four: R = word_bytes) -> Code:
    yield op.imad_wide(at, index, four, base)
    for step, value in enumerate(values):
        yield op.ldg(value, at, 4 * step).sets(_LOADED)


def _store(values: Iterable[R], four: R = word_bytes) -> Code:
    yield op.imad_wide(output_pointer, index, four, OUTPUT)
    for step, value in enumerate(values):
        yield op.stg(output_pointer, value, 4 * step)
    yield op.exit_thread()


def _mask(score: R, row_minus_column: R) -> Code:
    yield from is_negative(row_minus_column, row_minus_column)
    yield op.mov(score, NEGATIVE_INFINITY).when(P(0))


def _normalise(values: tuple[R, ...]) -> Code:
    yield op.mufu(reduced, reduced, "RCP").sets(_APPROXIMATED)
    first, *rest = (op.fmul(value, value, reduced) for value in values)
    yield first.waits(_APPROXIMATED)
    yield from rest
    yield from _store(values)


def forward_256(causal: bool) -> Sections:
    score, minus_maximum, log2_e = elements[0], R(8), R(9)
    row_in_head, distance = R(10), R(11)

    def prefix() -> Code:
        yield from _locate(256)
        yield from _load([score], PRIMARY)
        if not causal:
            yield _copy(reduced, score).waits(_LOADED)
            return
        yield _copy(score, score).waits(_LOADED)
        yield op.mov(row_in_head, 0xFF)
        yield op.lop3(row_in_head, row, row_in_head, AND)
        yield op.imad(distance, thread, -1, row_in_head)
        yield from _mask(score, distance)
        yield _copy(reduced, score)

    def exponentiate() -> Code:
        yield op.fneg(minus_maximum, reduced)
        yield op.fadd(score, score, minus_maximum)
        yield op.mov_constant(log2_e, LOG2_E)
        yield op.fmul(score, score, log2_e)
        yield op.mufu(score, score, "EX2").sets(_APPROXIMATED)
        yield _copy(reduced, score).waits(_APPROXIMATED)

    return Sections(prefix(), block_maximum(), exponentiate(), block_sum(), _normalise((score,)))


def causal_forward_1024() -> Sections:
    minus_maximum, log2_e, distance, first_distance = R(8), R(9), R(9), R(11)

    def prefix() -> Code:
        yield from _locate(1024)
        yield from _load(elements, PRIMARY)
        yield op.imad(first_distance, first_column, -1, row).waits(_LOADED)
        for step, score in enumerate(elements):
            yield op.iadd(distance, first_distance, -step)
            yield from _mask(score, distance)
        yield maximum(reduced, *elements[:2])
        for score in elements[2:]:
            yield maximum(reduced, reduced, score)

    def exponentiate() -> Code:
        yield op.fneg(minus_maximum, reduced)
        yield op.mov_constant(log2_e, LOG2_E)
        for score in elements:
            yield op.fadd(score, score, minus_maximum)
            yield op.fmul(score, score, log2_e)
            yield op.mufu(score, score, "EX2").sets(_APPROXIMATED)
        yield op.fadd(reduced, *elements[:2]).waits(_APPROXIMATED)
        for score in elements[2:]:
            yield op.fadd(reduced, reduced, score)

    return Sections(prefix(), block_maximum(), exponentiate(), block_sum(), _normalise(elements))


def _gradient(probabilities: Iterable[R], upstream: Iterable[R]) -> Code:
    """dS = P * (dP - sum of P * dP), left in the probabilities' registers."""
    minus_sum = R(7)
    yield op.fneg(minus_sum, reduced)
    for probability, adjoint in zip(probabilities, upstream, strict=True):
        yield op.fadd(adjoint, adjoint, minus_sum)
        yield op.fmul(probability, probability, adjoint)


def backward_256() -> Sections:
    probability, adjoint, four = R(4), R(5), R(8)

    def prefix() -> Code:
        yield from _locate(256, four)
        yield from _load([probability], PRIMARY, four=four)
        yield _copy(probability, probability).waits(_LOADED)
        yield op.imad_wide(pointer, index, four, SECONDARY)
        yield op.ldg(adjoint, pointer).sets(_ADJOINT_LOADED)
        yield _copy(adjoint, adjoint).waits(_ADJOINT_LOADED)
        yield op.fmul(reduced, probability, adjoint)

    def suffix() -> Code:
        yield from _gradient([probability], [adjoint])
        yield op.mov(four, 4)  # The reduction used this register.
        yield from _store([probability], four)

    return Sections(prefix(), [], [], block_sum(), suffix())


def backward_1024() -> Sections:
    product = R(22)

    def prefix() -> Code:
        yield from _locate(1024)
        yield from _load(elements, PRIMARY)
        yield from _load(adjoints, SECONDARY, at=output_pointer)

    def dot() -> Code:
        yield op.fmul(reduced, elements[0], adjoints[0]).waits(_LOADED)
        for probability, adjoint in zip(elements[1:], adjoints[1:], strict=True):
            yield op.fmul(product, probability, adjoint)
            yield op.fadd(reduced, reduced, product)

    suffix = [*_gradient(elements, adjoints), *_store(elements)]
    return Sections(prefix(), [], dot(), block_sum(), suffix)
