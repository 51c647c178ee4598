"""The tuned FP64 update: two elements to an access, every operation still rounded on its own."""

from dataclasses import replace

from encoder import constructors as op
from encoder.instruction import Code
from encoder.operands import P
from reference_kernels.model.assembly import (
    Registers,
    arguments_of,
    compare,
    finish,
    load,
    store,
)
from reference_kernels.model.kernel import Kernel
from reference_kernels.update.contract import UpdateContract

THREADS = 256


def _generate(contract: UpdateContract) -> Code:
    *bases, decay_argument, rate_argument = arguments_of(contract)
    registers = Registers()
    parameters, momentum, gradient = values = registers.several(3, 4)
    pointers, (decay, rate) = registers.several(3, 2), registers.several(2, 2)
    pair, block, pair_bytes = registers.several(3)
    has_both, has_one = P(0), P(1)
    pairs, odd = divmod(contract.elements, 2)
    accesses = [(4, has_both), (2, has_one)] if odd else [(4, has_both)]

    yield op.s2r(pair, "SR_TID.X")
    yield op.s2r(block, "SR_CTAID.X")
    yield op.mov(pair_bytes, 16)
    yield op.imad(pair, block, THREADS, pair)
    yield compare(has_both, pair, "LT.U32", pairs)
    yield compare(has_one, pair, "EQ", pairs)
    yield from (
        op.imad_wide(at, pair, pair_bytes, base) for at, base in zip(pointers, bases, strict=True)
    )
    for span, guard in accesses:
        yield from (
            load(span, value, at).when(guard) for value, at in zip(values, pointers, strict=True)
        )
    for scalar, argument in ((decay, decay_argument), (rate, rate_argument)):
        yield op.mov_constant(scalar, argument)
        yield op.mov_constant(scalar + 1, replace(argument, offset=argument.offset + 4))

    step = gradient  # Free once it is added in.
    halves = (0, 2)
    yield from (op.float64("multiply", momentum + h, decay, momentum + h) for h in halves)
    yield from (op.float64("add", momentum + h, momentum + h, gradient + h) for h in halves)
    yield from (op.float64("multiply", step + h, rate, momentum + h) for h in halves)
    yield from (op.float64("subtract", parameters + h, parameters + h, step + h) for h in halves)
    for span, guard in accesses:
        yield store(span, pointers[1], momentum).when(guard)
        yield store(span, pointers[0], parameters).when(guard)
    yield op.exit_thread()


def build(elements: int) -> Kernel:
    """The tuned kernel for a count that is already admitted."""
    contract = UpdateContract(elements, wide=True)
    grid = (-(-elements // (2 * THREADS)), 1, 1)
    name = f"tuned_update_{elements}"
    return finish(name, _generate(contract), contract, grid=grid, block=(THREADS,))
