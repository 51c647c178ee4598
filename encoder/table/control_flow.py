"""Branches, calls, reconvergence, barriers and the end of a thread."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.bits import Field, bits
from encoder.form import Form, Modifier, Unit, always, choice, flag
from encoder.operands import UR
from encoder.slots import (
    AnySlot,
    DistanceSlot,
    IntegerSlot,
    NamedSlot,
    PredicateSlot,
    RegisterSlot,
    Signs,
    TargetSlot,
)
from encoder.table.layout import P_IN, PT_AS_P, D, Source, arithmetic, predicate_out

_BARRIER = IntegerSlot("barrier", 54, 57)
_CONVERGENCE_BARRIERS = {f"B{number}": number for number in range(16)}
_ALSO = PredicateSlot("p", 87, optional=True)
"""A second condition, beside the guard."""


def _transfer(
    mnemonic: str,
    opcode: int,
    slots: tuple[AnySlot, ...] = (),
    modifiers: tuple[Modifier, ...] = (),
    fixed: int = 0,
) -> Form:
    return Form(mnemonic, opcode, Unit.CONTROL, slots, modifiers, fixed, scoreboards="")


def _branches() -> Iterator[Form]:
    # DIV and CONV branch if the lanes of the warp, or of a mask, have or have not branched apart.
    target, apart = TargetSlot("target"), {"DIV": 2, "CONV": 3}
    lanes = RegisterSlot("lanes", 24, file=UR, width=6, signs=Signs(30, spelled="~"))
    yield _transfer("BRA", 0x947, (_ALSO, target), (choice(32, 33, {"": 0} | apart),))
    yield _transfer("BRA", 0x947, (_ALSO, lanes, target), (choice(32, 33, apart),), bits(91))
    address = RegisterSlot("a", 24, span=2)
    yield _transfer("BRX", 0x949, (address, DistanceSlot("distance")), fixed=PT_AS_P)
    # The caller puts the return address in registers, as an offset from RET's target.
    origin = TargetSlot("target", separator=" ")
    yield _transfer("CALL", 0x944, (_ALSO, target), (always("REL.NOINC"),), bits(86))
    yield _transfer("RET", 0x950, (address, origin), (always("REL.NODEC"),), PT_AS_P | bits(86))
    yield _transfer("EXIT", 0x94D, (_ALSO,))
    code = IntegerSlot("code", 34, 36)
    yield _transfer("BPT", 0x95C, (code,), (always("TRAP"),), fixed=3 << 84)


def _convergence(arch: Arch) -> Iterator[Form]:
    barrier = NamedSlot("barrier", Field("convergence barrier", 16, 19), _CONVERGENCE_BARRIERS)
    yield _transfer("BSSY", 0x945, (barrier, TargetSlot("target", last=63)), fixed=PT_AS_P)
    yield _transfer("BSYNC", 0x941, (barrier,), fixed=PT_AS_P)
    yield _transfer("BREAK", 0x942, (_ALSO, barrier))
    saved = NamedSlot("barrier", Field("convergence barrier", 24, 27), _CONVERGENCE_BARRIERS)
    yield Form(
        "BMOV", 0x355, Unit.WARP, (D, saved), (always("32"), flag("CLEAR", 84)), scoreboards="W"
    )
    yield Form(
        "BMOV", 0x356, Unit.WARP, (saved, RegisterSlot("b", 32)), (always("32"),), scoreboards="R"
    )
    yield _transfer("YIELD", 0x946, fixed=PT_AS_P)
    mask, alone = [Source("b", reuse=False)], [flag("EXCLUSIVE", 86)]
    op = partial(arithmetic, arch, unit=Unit.CONTROL, operands=mask, fixed=PT_AS_P)
    for form in (
        *op("WARPSYNC", 0x148, modifiers=alone, layouts="RR"),
        *op("WARPSYNC", 0x148, layouts="IR CR UR"),
        *op("NANOSLEEP", 0x15D),
    ):
        yield replace(form, scoreboards="")


def _barriers() -> Iterator[Form]:
    deferred, count = flag("DEFER_BLOCKING", 80), choice(74, 75, ["POPC", "AND", "OR"])
    barrier = partial(Form, "BAR", 0xB1D, Unit.CONTROL, scoreboards="R")
    yield barrier((_BARRIER,), (always("SYNC"), deferred))
    yield barrier((_BARRIER, P_IN), (always("RED"), count, deferred), bits(78))
    result = D, predicate_out("u", optional=True)
    yield Form("B2R", 0x31C, Unit.WARP, result, (always("RESULT"),), bits(78))


def forms(arch: Arch) -> Iterator[Form]:
    yield Form("NOP", 0x918, Unit.CONTROL)
    if arch.complete:
        yield from _branches()
        yield from _convergence(arch)
        yield from _barriers()
    else:
        blocking = (always("SYNC.DEFER_BLOCKING"),)
        yield Form("BAR", 0xB1D, Unit.CONTROL, (_BARRIER,), blocking, bits(80), "R")
        yield _transfer("BRA", 0x947, (TargetSlot("target", split=arch.sm >= 90),), fixed=PT_AS_P)
        yield _transfer("EXIT", 0x94D, fixed=PT_AS_P)
