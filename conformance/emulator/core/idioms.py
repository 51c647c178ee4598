"""The runs of instructions that ptxas makes of one asynchronous operation. All were measured."""

from collections.abc import Iterator, Sequence

from conformance.emulator import roles
from encoder.image import branch_target
from encoder.instruction import Instruction
from encoder.traits import Space

_NEARBY = 32


def _straight(program: Sequence[Instruction], places: range) -> Iterator[tuple[int, Instruction]]:
    """Up to the first branch, and with it."""
    for at in places[:_NEARBY]:
        yield at, program[at]
        if program[at].traits.transfer:
            return


def retry_of(program: Sequence[Instruction], at: int) -> int | None:
    """The same test of a phase, to which this one goes on if it fails. That may be itself."""
    test = program[at]
    *_, (place, branch) = _straight(program, range(at, len(program)))
    loop = branch_target(branch, place)
    if loop is None or loop < 0 or branch.guard != ~test.operand("u"):
        return None
    for again, each in _straight(program, range(loop, len(program))):
        if each.traits.bulk or each.traits.space not in (None, Space.CONSTANT):
            return again if each.operands == test.operands else None
    return None


def _follows_a_wait(program: Sequence[Instruction], at: int) -> bool:
    for _, each in _straight(program, range(at - 1, -1, -1)):
        traits = each.traits
        if traits.drains_scoreboards:
            return True
        acquires = traits.atomic or traits.tests_phase or traits.waits_for_cluster
        if traits.fences or acquires or each.has("STRONG"):
            break
    return False


def _sets_up_an_mbarrier(program: Sequence[Instruction], at: int) -> bool:
    """With -G, that may be a plain store, after which the cache of mbarriers is emptied."""
    for _, each in _straight(program, range(at + 1, len(program))):
        if each.traits.space:
            break
        if each.has("CCTL") and each.has("IVALL"):
            return True
    return False


def idiom_roles(program: Sequence[Instruction]) -> Iterator[tuple[int, int]]:
    """Each instruction that has one, with what it adds to its role."""
    for at, each in enumerate(program):
        traits = each.traits
        if traits.tests_phase and retry_of(program, at) is None:
            yield at, roles.ACTS_ON_FAILURE
        elif traits.stores and traits.space is Space.SHARED:
            if each.has("64") and _sets_up_an_mbarrier(program, at):
                yield at, roles.STRONG | roles.ATOMIC | roles.MBARRIER
        elif each.has("IVALL") and _follows_a_wait(program, at):
            yield at, roles.ENDS_STORES
