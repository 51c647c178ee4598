"""Branches, barriers and the end of a thread."""

from encoder.errors import EncodingError
from encoder.ptx.emitter import Emitter
from encoder.ptx.registry import translates
from encoder.ptx.scope import label


@translates("NOP")
def nop(ptx: Emitter) -> None:
    pass


@translates("BRA")
def bra(ptx: Emitter) -> None:
    target = ptx.scope.branches[ptx.index]
    if not 0 <= target < len(ptx.scope.program):
        raise EncodingError("its target is outside the program")
    ptx.act("bra", label(target))


@translates("EXIT")
def exit_thread(ptx: Emitter) -> None:
    ptx.act("ret")


@translates("BAR")
def bar(ptx: Emitter) -> None:
    ptx.act("bar.sync", ptx.operands["barrier"])
