"""Branches, calls, reconvergence, barriers and the end of a thread."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, FROM_SM100, NATIVE, SM8X, Availability
from encoder.bits import Field, SplitField, bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import UP, UR
from encoder.slots import (
    AnySlot,
    IntegerSlot,
    NamedSlot,
    NumberSlot,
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
    uniform_source,
    uniform_width,
)
from encoder.traits import Traits, Transfer

_CONVERGENCE_BARRIERS = {f"B{number}": number for number in range(16)}
_ADDRESS = RegisterSlot("a", 24, span=2)
_ALSO = PredicateSlot("p", 87, optional=True).only(NATIVE)
"""A second condition, beside the guard."""


def _control(
    mnemonic: str,
    opcode: int,
    slots: tuple[AnySlot, ...] = (),
    modifiers: tuple[Modifier, ...] = (),
    fixed: int = 0,
    *,
    transfer: Transfer | None = None,
    available: Availability = NATIVE,
) -> Form:
    """A form of the control unit that can set no scoreboard."""
    return Form(
        mnemonic, opcode, Unit.CONTROL, slots, modifiers, fixed, scoreboards="",
        traits=Traits(transfer=transfer), available=available,
    )  # fmt: skip


def _distance(arch: Arch, *, signed: bool = True) -> Field:
    """In units of 4 bytes. From SM90 on, its low 8 bits lie apart from the rest."""
    name, rest = "branch distance", (34, 81 if signed else 80)
    if arch.sm < 90:
        return Field(name, *rest, signed=signed, scale=4)
    return SplitField(name, (16, 23), rest, signed=signed, scale=4)


def call_address(arch: Arch) -> Field:
    """Where CALL.ABS has the address that a loader fills in."""
    return _distance(arch, signed=False)


def _branches(arch: Arch) -> Iterator[Form]:
    target = TargetSlot(_distance(arch))
    bra = partial(_control, "BRA", transfer=Transfer.BRANCH)
    # DIV and CONV branch if the lanes of the warp, or of a mask, have or have not branched apart.
    apart = {"DIV": 2, "CONV": 3}
    of_warp = choice("divergence", 32, 33, {"": 0} | apart).only(NATIVE)
    yield bra(0x947, (_ALSO, target), (of_warp,), available=EVERYWHERE)
    lanes = RegisterSlot("lanes", 24, file=UR, width=uniform_width(arch), signs=_inverted(arch))
    yield bra(0x947, (_ALSO, lanes, target), (choice("divergence", 32, 33, apart),), bits(91))
    # With U the active lanes stay together. They go if all of them would, or if ANY would.
    together = always("U", "divergence"), flag("ANY", 84).only(FROM_SM90)
    yield bra(0x947, (_ALSO, target), together, bits(32))
    condition = PredicateSlot("q", 24, file=UP)
    yield bra(0x547, (_ALSO, condition, target), (always("U"),), bits(32, 91))

    distance = NumberSlot("distance", _distance(arch), separator=" ")
    for name, opcode, address, fixed in (
        ("BRX", 0x949, _ADDRESS, PT_AS_P),
        ("BRXU", 0x958, uniform_source(arch, "a", 24, 2), PT_AS_P | bits(91)),
    ):
        yield _control(
            name, opcode, (address, distance), (), fixed, transfer=Transfer.INDIRECT_BRANCH
        )
    yield _control("EXIT", 0x94D, (_ALSO,), transfer=Transfer.EXIT, available=EVERYWHERE)
    code = IntegerSlot("code", 34, 36)
    yield _control("BPT", 0x95C, (code,), (always("TRAP"),), 3 << 84, transfer=Transfer.TRAP)


def _inverted(arch: Arch) -> Signs:
    return Signs(30 if arch.sm < 100 else 82, spelled="~")


def _calls(arch: Arch) -> Iterator[Form]:
    """The caller puts the return address in registers, as an offset from RET's last operand.

    Without NOINC and NODEC the depth of calls is counted, which changes no result.
    """
    target, origin = TargetSlot(_distance(arch)), TargetSlot(_distance(arch), separator=" ")
    relative, absolute = always("REL", "origin"), always("ABS", "origin")
    call, uncounted = partial(_control, "CALL", transfer=Transfer.CALL), flag("NOINC", 86)
    yield call(0x944, (_ALSO, target), (relative, uncounted))
    yield call(0x943, (_ALSO, NumberSlot("distance", call_address(arch))), (absolute, uncounted))
    call = partial(call, transfer=Transfer.INDIRECT_CALL)
    yield call(0x344, (_ALSO, _ADDRESS, origin), (relative, uncounted))
    yield call(0x343, (_ALSO, _ADDRESS), (absolute, uncounted))
    ret, uncounted = partial(_control, "RET", 0x950, transfer=Transfer.RETURN), flag("NODEC", 86)
    yield ret((_ADDRESS, origin), (relative, uncounted), PT_AS_P)
    distance = NumberSlot("distance", _distance(arch), separator=" ")
    yield ret((_ADDRESS, distance), (absolute, uncounted), PT_AS_P | bits(85))

    # LEPC gives its own address, or from SM90 on that of its target.
    lepc = partial(Form, "LEPC", unit=Unit.PAIR, traits=Traits(reads_own_address=True))
    yield lepc(0x34E, slots=(destination(2),), available=SM8X)
    place = TargetSlot(Field("distance", 24, 81, signed=True))
    yield lepc(0x94E, slots=(destination(2), place), available=FROM_SM90)
    # ptxas keeps values in the register for a return address when it has no other to spare.
    halves = {"Rpc.LO": 0, "Rpc.HI": 1}
    word, moved = NamedSlot("word", Field("half", 31, 31), halves), (always("32"),)
    rpcmov = partial(Form, "RPCMOV", unit=Unit.ALU, modifiers=moved, available=FROM_SM90)
    yield rpcmov(0x352, slots=(word, RegisterSlot("b", 32)))
    yield rpcmov(0x353, slots=(D, word))


def _convergence(arch: Arch) -> Iterator[Form]:
    barrier = NamedSlot("barrier", Field("convergence barrier", 16, 19), _CONVERGENCE_BARRIERS)
    kind = choice("kind", 72, 73, ["", "RELIABLE", "RECONVERGENT"]).only(FROM_SM100)
    end = TargetSlot(Field("branch distance", 34, 63, signed=True, scale=4))
    yield _control("BSSY", 0x945, (barrier, end), (kind,), PT_AS_P)
    yield _control("BSYNC", 0x941, (barrier,), (kind,), PT_AS_P)
    yield _control("BREAK", 0x942, (_ALSO, barrier), (flag("RELIABLE", 72).only(FROM_SM100),))
    saved = NamedSlot("barrier", Field("convergence barrier", 24, 27), _CONVERGENCE_BARRIERS)
    yield Form(
        "BMOV", 0x355, Unit.WARP, (D, saved), (always("32"), flag("CLEAR", 84)), scoreboards="W"
    )
    yield Form(
        "BMOV", 0x356, Unit.WARP, (saved, RegisterSlot("b", 32)), (always("32"),), scoreboards="R"
    )
    yield _control("YIELD", 0x946, fixed=PT_AS_P)
    length, woken = [Source("b", reuse=False)], [flag("SYNCS", 84).only(FROM_SM90)]
    for form in arithmetic(arch, "NANOSLEEP", 0x15D, Unit.CONTROL, length, woken, fixed=PT_AS_P):
        yield replace(form, scoreboards="", traits=Traits(sleeps=True))


def _warp_synchronisation(arch: Arch) -> Iterator[Form]:
    """From SM90 on the mask is in a register, or else it is ALL."""
    warpsync = partial(_control, "WARPSYNC", fixed=PT_AS_P)
    mask = RegisterSlot("b", 32 if arch.sm < 90 else 24)
    yield warpsync(0x348, (mask,), (flag("EXCLUSIVE", 86 if arch.sm < 90 else 85),))
    for form in arithmetic(
        arch, "WARPSYNC", 0x148, Unit.CONTROL, [Source("b")], layouts="IR CR UR", fixed=PT_AS_P,
        available=SM8X,
    ):  # fmt: skip
        yield replace(form, scoreboards="")
    yield warpsync(0x948, (), (always("ALL"),), available=FROM_SM90)

    end = TargetSlot(_distance(arch))
    for opcode, slots, name in (
        (0x348, (mask, end), "COLLECTIVE"),
        (0x948, (end,), "COLLECTIVE.ALL"),
    ):
        form = warpsync(
            opcode, slots, (always(name),), fixed=PT_AS_P | bits(86), available=FROM_SM90
        )
        yield replace(form, traits=Traits(collective=True))
    last = _control(
        "ENDCOLLECTIVE", 0x91B, fixed=PT_AS_P, transfer=Transfer.RESUME, available=FROM_SM90
    )
    yield replace(last, hints_only_with_yield=True)


def _barriers(arch: Arch) -> Iterator[Form]:
    deferred = flag("DEFER_BLOCKING", 80).only(NATIVE, elsewhere="DEFER_BLOCKING")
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
        form = partial(bar, opcode, unit, available=NATIVE)
        available = EVERYWHERE if slots == (number,) else NATIVE
        yield form(slots, (always("SYNC"), deferred), available=available)
        yield form((*slots, P_IN), (always("RED"), reduction, deferred), bits(78))
        if slots[1:]:
            yield form(slots, (always("ARV"),), bits(77))
    result = D, predicate_out("u", optional=True)
    unit = Unit.WARP if arch.sm < 90 else Unit.BARRIER_RESULT
    yield Form("B2R", 0x31C, unit, result, (always("RESULT"),), bits(78), available=NATIVE)


def entries(arch: Arch) -> Iterator[Form]:
    yield Form("NOP", 0x918, Unit.CONTROL, hints_only_with_yield=True)
    counters = (IntegerSlot("code", 32, 47),)  # It counts an event for a profiler.
    yield replace(_control("PMTRIG", 0x801, counters, fixed=PT_AS_P), hints_only_with_yield=True)
    # A launch of its own has no other to wait for, or to let start.
    yield Form("ACQBULK", 0x82E, Unit.CONTROL, available=FROM_SM90, hints_only_with_yield=True)
    yield Form("PREEXIT", 0x82D, Unit.CONTROL, available=FROM_SM90, hints_only_with_yield=True)
    yield from _branches(arch)
    yield from _calls(arch)
    yield from _warp_synchronisation(arch)
    yield from only(NATIVE, _convergence(arch))
    yield from _barriers(arch)
