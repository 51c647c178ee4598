"""Branches, barriers and the end of a thread."""

from collections.abc import Iterator

from encoder.arch import Arch
from encoder.bits import bits
from encoder.form import Form, Unit, always
from encoder.slots import IntegerSlot, TargetSlot
from encoder.table.layout import PT_AS_P


def forms(arch: Arch) -> Iterator[Form]:
    target = TargetSlot("target", split=arch.sm >= 90)
    yield Form("BRA", 0x947, Unit.CONTROL, (target,), fixed=PT_AS_P, scoreboards="")
    yield Form("EXIT", 0x94D, Unit.CONTROL, fixed=PT_AS_P, scoreboards="")
    yield Form("NOP", 0x918, Unit.CONTROL)
    barrier, blocking = IntegerSlot("barrier", 54, 57), always("SYNC.DEFER_BLOCKING")
    yield Form("BAR", 0xB1D, Unit.CONTROL, (barrier,), (blocking,), bits(80), scoreboards="R")
