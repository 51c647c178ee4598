"""The control-flow graph of a program."""

from collections.abc import Sequence

from encoder.binary import CODE_BASE, JumpTable
from encoder.bits import WORD_BYTES
from encoder.image import branch_target
from encoder.instruction import Instruction
from encoder.operands import PT, P
from encoder.traits import Transfer

Successors = list[tuple[int, ...]]


def successors_of(
    program: Sequence[Instruction | None], jump_tables: Sequence[JumpTable] = ()
) -> Successors:
    """Where each instruction may go next, as indices that may lie outside the program.

    A RET goes back to every call of its function. None stands for an unknown word, of which
    nobody can say where it leads.
    """
    tables = dict(jump_tables)
    successors: Successors = []
    calls: dict[int, tuple[int, ...]] = {}
    resumption = None
    for index, each in enumerate(program):
        if each is not None and each.traits.collective:
            resumption = branch_target(each, index)
        if each is None or not (transfer := each.traits.transfer):
            successors.append(() if each is None else (index + 1,))
            continue
        conditions = [each.guard, *(operand for operand in each.operands if isinstance(operand, P))]
        # BRA.DIV and BRA.CONV also depend on which lanes arrive together.
        asks_the_warp = each.modifier("divergence", "") in ("DIV", "CONV")
        constant = [condition for condition in conditions if condition.index == PT.index]
        never = any(condition.negated for condition in constant)
        certain = constant == conditions and not never and not asks_the_warp
        targets = tables.get(index, ())
        if never and not asks_the_warp:
            targets = ()
        elif transfer is Transfer.RESUME:
            targets = (index + 1 if resumption is None else resumption,)
        elif transfer in (Transfer.CALL, Transfer.INDIRECT_CALL):
            calls[index] = targets = _callees(each, index, len(program), targets)
            certain = certain and not _calls_elsewhere(each, targets)
        elif transfer is not Transfer.RETURN and (target := branch_target(each, index)) is not None:
            targets = (target,)
        successors.append(targets if certain else (index + 1, *targets))
    if calls:
        _link_returns(program, successors, calls)
    return successors


def _callees(call: Instruction, index: int, length: int, table: tuple[int, ...]) -> tuple[int, ...]:
    """The functions of the program that it may enter."""
    if call.traits.transfer is Transfer.INDIRECT_CALL:
        return table
    if (target := branch_target(call, index)) is not None:
        return (target,)
    target = (call.operand("distance") - CODE_BASE) // WORD_BYTES
    return (target,) if 0 <= target < length else ()


def _calls_elsewhere(call: Instruction, callees: Sequence[int]) -> bool:
    """Whether it calls a function outside the program, such as printf, which then returns."""
    return not callees and call.modifier("origin") == "ABS"


def _link_returns(
    program: Sequence[Instruction | None], successors: Successors, calls: dict[int, tuple[int, ...]]
) -> None:
    """Adds to each return the instructions that follow the calls of its function.

    ptxas also uses CALL as a long branch. A real call has its return address made somewhere.
    """
    instructions = {at: each for at, each in enumerate(program) if each is not None}
    constants = {
        operand
        for each in instructions.values()
        if each.traits.loads_immediates
        for operand in each.operands
        if isinstance(operand, int)
    }
    # LEPC names the return address, or else stands right before its call.
    constants |= {
        WORD_BYTES * (branch_target(each, at) or at + 2)
        for at, each in instructions.items()
        if each.traits.reads_own_address
    }
    returns = {at for at, each in instructions.items() if each.traits.transfer is Transfer.RETURN}
    sure = {at for at in calls if WORD_BYTES * (at + 1) in constants}
    onward = [*successors]
    for at in calls:
        onward[at] = (at + 1,) if at in sure else (at + 1, *successors[at])
    # Code that makes its return addresses some other way gets the returns that are left over.
    for sites in (sure, calls.keys() - sure):
        unlinked = {*returns}
        for entry in {entry for at in sites for entry in calls[at]}:
            for at in unlinked.intersection(reachable(onward, entry)):
                successors[at] += tuple(site + 1 for site in sorted(sites) if entry in calls[site])
                returns.discard(at)


def predecessors_of(successors: Successors) -> list[list[int]]:
    predecessors: list[list[int]] = [[] for _ in successors]
    for at, following in enumerate(successors):
        for each in following:
            if 0 <= each < len(successors):
                predecessors[each].append(at)
    return predecessors


def reachable(successors: Sequence[Sequence[int]], *starts: int) -> list[int]:
    """The instructions that some path from one of `starts` reaches, in order."""
    seen: set[int] = set()
    frontier = [*starts]
    while frontier:
        at = frontier.pop()
        if at not in seen and 0 <= at < len(successors):
            seen.add(at)
            frontier += successors[at]
    return sorted(seen)
