"""The control-flow graph of a program."""

from collections.abc import Sequence

from encoder.binary import JumpTable
from encoder.bits import WORD_BYTES
from encoder.control import Control
from encoder.image import branch_target
from encoder.instruction import Instruction
from encoder.operands import PT, P

Successors = list[tuple[int, ...]]
_TRANSFERS = frozenset({"BRA", "BRX", "CALL", "RET", "EXIT", "BPT"})


def successors_of(
    program: Sequence[Instruction | Control], jump_tables: Sequence[JumpTable] = ()
) -> Successors:
    """Where each instruction may go next, as indices that may lie outside the program.

    A RET goes back to every call of its function. A bare Control stands for an unknown word.
    """
    tables = dict(jump_tables)
    successors: Successors = []
    calls: dict[int, int] = {}
    for index, each in enumerate(program):
        if isinstance(each, Control) or each.form.mnemonic not in _TRANSFERS:
            successors.append((index + 1,))
            continue
        conditions = [each.guard, *(operand for operand in each.operands if isinstance(operand, P))]
        # BRA.DIV and BRA.CONV also depend on which lanes arrive together.
        asks_the_warp = each.mnemonic == "BRA" and bool(each.modifiers)
        certain = all(condition == PT for condition in conditions) and not asks_the_warp
        targets = tables.get(index, ())
        if ~PT in conditions and not asks_the_warp:
            targets = ()
        elif each.mnemonic != "RET" and (target := branch_target(each, index)) is not None:
            targets = (target,)
            if each.mnemonic == "CALL":
                calls[index] = target
        successors.append((*[index + 1] * (not certain), *targets))
    if calls:
        _link_returns(program, successors, calls)
    return successors


def _link_returns(
    program: Sequence[Instruction | Control], successors: Successors, calls: dict[int, int]
) -> None:
    """ptxas also uses CALL as a long branch. A real one has its return address made somewhere."""
    instructions = {at: each for at, each in enumerate(program) if isinstance(each, Instruction)}
    constants = {
        operand
        for each in instructions.values()
        if each.mnemonic in ("MOV", "IMAD", "UMOV")
        for operand in each.operands
        if isinstance(operand, int)
    }
    returning = {at: entry for at, entry in calls.items() if WORD_BYTES * (at + 1) in constants}
    stepping_over = [(at + 1,) if at in returning else each for at, each in enumerate(successors)]
    for entry in {*returning.values()}:
        sites = tuple(at + 1 for at in returning if returning[at] == entry)
        for at in reachable(stepping_over, entry):
            if at in instructions and instructions[at].mnemonic == "RET":
                successors[at] += sites


def reachable(successors: Sequence[Sequence[int]], *starts: int) -> list[int]:
    seen: set[int] = set()
    frontier = [*starts]
    while frontier:
        at = frontier.pop()
        if at not in seen and 0 <= at < len(successors):
            seen.add(at)
            frontier += successors[at]
    return sorted(seen)
