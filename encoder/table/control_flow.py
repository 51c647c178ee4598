"""Branches, calls, reconvergence, barriers and the end of a thread."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, SM8X, Availability
from encoder.bits import Field, bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import UR
from encoder.slots import (
    AnySlot,
    DistanceSlot,
    IntegerSlot,
    NamedSlot,
    PositiveSlot,
    PredicateSlot,
    RegisterSlot,
    RepeatedSlot,
    Signs,
    TargetSlot,
)
from encoder.table.layout import (
    P_IN,
    PT_AS_P,
    D,
    Source,
    arithmetic,
    destination,
    only,
    predicate_out,
)
from encoder.traits import Traits, Transfer

_CONVERGENCE_BARRIERS = {f"B{number}": number for number in range(16)}
_ALSO = PredicateSlot("p", 87, optional=True).only(SM8X)
"""A second condition, beside the guard."""


def _control(
    mnemonic: str,
    opcode: int,
    slots: tuple[AnySlot, ...] = (),
    modifiers: tuple[Modifier, ...] = (),
    fixed: int = 0,
    *,
    transfer: Transfer | None = None,
    available: Availability = SM8X,
) -> Form:
    """A form of the control unit that can set no scoreboard."""
    return Form(
        mnemonic, opcode, Unit.CONTROL, slots, modifiers, fixed, scoreboards="",
        traits=Traits(transfer=transfer), available=available,
    )  # fmt: skip


def _branches(arch: Arch) -> Iterator[Form]:
    target = TargetSlot("target", split=arch.sm >= 90)
    bra = partial(_control, "BRA", 0x947, transfer=Transfer.BRANCH)
    # DIV and CONV branch if the lanes of the warp, or of a mask, have or have not branched apart.
    apart = {"DIV": 2, "CONV": 3}
    of_warp = choice("divergence", 32, 33, {"": 0} | apart).only(SM8X)
    yield bra((_ALSO, target), (of_warp,), available=EVERYWHERE)
    lanes = RegisterSlot("lanes", 24, file=UR, width=6, signs=Signs(30, spelled="~"))
    yield bra((_ALSO, lanes, target), (choice("divergence", 32, 33, apart),), bits(91))

    address = RegisterSlot("a", 24, span=2)
    indirect = address, DistanceSlot("distance")
    yield _control("BRX", 0x949, indirect, fixed=PT_AS_P, transfer=Transfer.INDIRECT_BRANCH)
    # The caller puts the return address in registers, as an offset from RET's target.
    origin = TargetSlot("target", separator=" ")
    relative, absolute = always("REL", "origin"), always("ABS", "origin")
    call = partial(_control, "CALL", fixed=bits(86), transfer=Transfer.CALL)
    yield call(0x944, (_ALSO, target), (relative, always("NOINC")))
    place = DistanceSlot("distance", signed=False, separator=", ")
    yield call(0x943, (_ALSO, place), (absolute, always("NOINC")))
    call = partial(call, transfer=Transfer.INDIRECT_CALL)
    yield call(0x344, (_ALSO, address, origin), (relative, always("NOINC")))
    yield call(0x343, (_ALSO, address), (absolute, always("NOINC")))
    ret = partial(_control, "RET", 0x950, transfer=Transfer.RETURN)
    yield ret((address, origin), (relative, always("NODEC")), PT_AS_P | bits(86))
    yield ret(indirect, (absolute, always("NODEC")), PT_AS_P | bits(85, 86))
    here = Traits(reads_own_address=True)
    yield Form("LEPC", 0x34E, Unit.PAIR, (destination(2),), traits=here, available=SM8X)
    yield _control("EXIT", 0x94D, (_ALSO,), transfer=Transfer.EXIT, available=EVERYWHERE)
    code = IntegerSlot("code", 34, 36)
    yield _control("BPT", 0x95C, (code,), (always("TRAP"),), 3 << 84, transfer=Transfer.TRAP)


def _convergence(arch: Arch) -> Iterator[Form]:
    barrier = NamedSlot("barrier", Field("convergence barrier", 16, 19), _CONVERGENCE_BARRIERS)
    yield _control("BSSY", 0x945, (barrier, TargetSlot("target", last=63)), fixed=PT_AS_P)
    yield _control("BSYNC", 0x941, (barrier,), fixed=PT_AS_P)
    yield _control("BREAK", 0x942, (_ALSO, barrier))
    saved = NamedSlot("barrier", Field("convergence barrier", 24, 27), _CONVERGENCE_BARRIERS)
    yield Form(
        "BMOV", 0x355, Unit.WARP, (D, saved), (always("32"), flag("CLEAR", 84)), scoreboards="W"
    )
    yield Form(
        "BMOV", 0x356, Unit.WARP, (saved, RegisterSlot("b", 32)), (always("32"),), scoreboards="R"
    )
    yield _control("YIELD", 0x946, fixed=PT_AS_P)
    mask, alone = [Source("b", reuse=False)], [flag("EXCLUSIVE", 86)]
    op = partial(arithmetic, arch, unit=Unit.CONTROL, operands=mask, fixed=PT_AS_P)
    for form in (
        *op("WARPSYNC", 0x148, modifiers=alone, layouts="RR"),
        *op("WARPSYNC", 0x148, layouts="IR CR UR"),
        *op("NANOSLEEP", 0x15D),
    ):
        yield replace(form, scoreboards="")


def _barriers() -> Iterator[Form]:
    deferred = flag("DEFER_BLOCKING", 80).only(SM8X, elsewhere="DEFER_BLOCKING")
    reduction = choice("reduction", 74, 75, ["POPC", "AND", "OR"])
    bar = partial(Form, "BAR", scoreboards="R", traits=Traits(barrier=True))
    number, count = IntegerSlot("barrier", 54, 57), PositiveSlot("threads", 42, 53)
    in_register = RegisterSlot("barrier", 32)
    # Without `threads` it waits for the whole block.
    layouts: list[tuple[int, tuple[AnySlot, ...]]] = [
        (0xB1D, (number,)),
        (0x51D, (in_register,)),
        (0xB1D, (number, count)),
        (0x51D, (in_register, count)),
        (0x91D, (number, RegisterSlot("threads", 32))),
        (0x31D, (in_register, RepeatedSlot("threads", in_register))),  # The count is from bit 16.
    ]
    for opcode, slots in layouts:
        # Measured: ptxas guards its registers as those of an access, which are read in a queue.
        unit = Unit.CONTROL if opcode == 0xB1D else Unit.SHARED
        form = partial(bar, opcode, unit, available=SM8X)
        available = EVERYWHERE if slots == (number,) else SM8X
        yield form(slots, (always("SYNC"), deferred), available=available)
        yield form((*slots, P_IN), (always("RED"), reduction, deferred), bits(78))
        if slots[1:]:
            yield form(slots, (always("ARV"),), bits(77))
    result = D, predicate_out("u", optional=True)
    yield Form("B2R", 0x31C, Unit.WARP, result, (always("RESULT"),), bits(78), available=SM8X)


def entries(arch: Arch) -> Iterator[Form]:
    yield Form("NOP", 0x918, Unit.CONTROL, hints_only_with_yield=True)
    counters = (IntegerSlot("code", 32, 47),)  # It counts an event for a profiler.
    yield replace(_control("PMTRIG", 0x801, counters, fixed=PT_AS_P), hints_only_with_yield=True)
    yield from _branches(arch)
    yield from only(SM8X, _convergence(arch))
    yield from _barriers()
