"""Branches, barriers and the end of a thread."""

from encoder.errors import EncodingError
from encoder.ptx.line import Line
from encoder.ptx.registry import translates
from encoder.ptx.scope import label


@translates("NOP")
def nop(line: Line) -> None:
    pass


@translates("BRA")
def bra(line: Line) -> None:
    target = line.scope.branches[line.index]
    if not 0 <= target < len(line.scope.program):
        raise EncodingError("its target is outside the program")
    line.act("bra", label(target))


@translates("EXIT")
def exit_thread(line: Line) -> None:
    line.act("ret")


@translates("BAR")
def bar(line: Line) -> None:
    line.act("bar.sync", line.operands["barrier"])
