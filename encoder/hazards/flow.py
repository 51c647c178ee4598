"""The control-flow graph of a program."""

from collections.abc import Sequence

from encoder.binary import JumpTable
from encoder.bits import WORD_BYTES
from encoder.image import branch_target
from encoder.instruction import Instruction
from encoder.operands import PT, P

Successors = list[tuple[int, ...]]
_TRANSFERS = frozenset({"BRA", "BRX", "CALL", "RET", "EXIT", "BPT"})


def is_transfer(each: Instruction) -> bool:
    """Whether execution may go on somewhere other than at the next instruction."""
    return each.form.mnemonic in _TRANSFERS


def successors_of(
    program: Sequence[Instruction | None], jump_tables: Sequence[JumpTable] = ()
) -> Successors:
    """Where each instruction may go next, as indices that may lie outside the program.

    A RET goes back to every call of its function. None stands for an unknown word, of which
    nobody can say where it leads.
    """
    tables = dict(jump_tables)
    successors: Successors = []
    calls: dict[int, int] = {}
    for index, each in enumerate(program):
        if each is None or not is_transfer(each):
            successors.append(() if each is None else (index + 1,))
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
    program: Sequence[Instruction | None], successors: Successors, calls: dict[int, int]
) -> None:
    """ptxas also uses CALL as a long branch. A real one has its return address made somewhere."""
    instructions = {at: each for at, each in enumerate(program) if each is not None}
    constants = {
        operand
        for each in instructions.values()
        if each.mnemonic in ("MOV", "IMAD", "UMOV")
        for operand in each.operands
        if isinstance(operand, int)
    }
    returns = {at for at, each in instructions.items() if each.mnemonic == "RET"}
    sure = {at for at in calls if WORD_BYTES * (at + 1) in constants}
    onward = [*successors]
    for at in calls:
        onward[at] = (at + 1,) if at in sure else (at + 1, *successors[at])
    # Code that makes its return addresses some other way gets the returns that are left over.
    for sites in (sure, calls.keys() - sure):
        unlinked = {*returns}
        for entry in {calls[at] for at in sites}:
            for at in unlinked.intersection(reachable(onward, entry)):
                successors[at] += tuple(site + 1 for site in sorted(sites) if calls[site] == entry)
                returns.discard(at)


def reachable(successors: Sequence[Sequence[int]], *starts: int) -> list[int]:
    seen: set[int] = set()
    frontier = [*starts]
    while frontier:
        at = frontier.pop()
        if at not in seen and 0 <= at < len(successors):
            seen.add(at)
            frontier += successors[at]
    return sorted(seen)
