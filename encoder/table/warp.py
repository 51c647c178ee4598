"""Instructions in which the lanes of a warp exchange values."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, FROM_SM100, NATIVE
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.slots import AnySlot, IntegerSlot, PredicateSlot, RegisterSlot
from encoder.table.layout import (
    P_IN,
    PT_AS_U,
    D,
    only,
    predicate_out,
    uniform_destination,
    uniform_width,
)
from encoder.traits import Traits

_U, _A = predicate_out("u"), RegisterSlot("a", 24)


def _shuffles() -> Iterator[Form]:
    lanes: dict[int, AnySlot] = {0: RegisterSlot("lane", 32), 1: IntegerSlot("lane", 53, 57)}
    clamps: dict[int, AnySlot] = {0: RegisterSlot("clamp", 64), 1: IntegerSlot("clamp", 40, 52)}
    mode = choice("mode", 58, 59, ["IDX", "UP", "DOWN", "BFLY"])
    for opcode, lane, clamp in ((0x389, 0, 0), (0x589, 0, 1), (0x989, 1, 0), (0xF89, 1, 1)):
        slots = _U, D, _A, lanes[lane], clamps[clamp]
        yield Form("SHFL", opcode, Unit.SHARED, slots, (mode,), traits=Traits(shuffles=True))


def _collectives(arch: Arch) -> Iterator[Form]:
    uniform, verdict = uniform_destination(arch), (choice("verdict", 72, 73, ["ALL", "ANY", "EQ"]),)
    ballot = RegisterSlot("d", 16, written=True, optional=True)
    yield Form("VOTE", 0x806, Unit.EARLY_ALU, (ballot, _U, P_IN), verdict)
    ballot_for_all = ballot.in_uniform_file(uniform_width(arch)), _U.in_uniform_file(), P_IN
    yield Form("VOTEU", 0x886, Unit.UNIFORM, ballot_for_all, verdict)

    key, wide = RegisterSlot("a", 24, span={"U64": 2}), flag("U64", 73)
    yield Form("MATCH", 0x3A1, Unit.WARP, (_U, D, key), (always("ALL"), wide))
    yield Form("MATCH", 0x3A1, Unit.WARP, (D, key), (always("ANY"), wide), bits(79) | PT_AS_U)
    operation = choice("operation", 78, 80, ["", "OR", "XOR", "SUM", "MIN", "MAX"], implied="AND")
    yield Form("REDUX", 0x3C4, Unit.REDUX, (uniform, _A), (operation, flag("S32", 73)))

    r2ur = partial(
        Form, "R2UR", *((0x3C2, Unit.WARP) if arch.sm < 90 else (0x2CA, Unit.TO_UNIFORM))
    )
    source = RegisterSlot("a", 24, reuse=int(arch.sm >= 90))
    yield r2ur((predicate_out("u", optional=True), uniform, source))
    yield r2ur((uniform, source), (always("BROADCAST"),), bits(87) | PT_AS_U, available=FROM_SM100)
    kept = PredicateSlot("u", 81, written=True, also_read=True)
    yield r2ur((kept, uniform, source), (always("OR"),), bits(84), available=FROM_SM90)
    yield Form("ELECT", 0x82F, Unit.UNIFORM, (_U, uniform, P_IN), available=FROM_SM90)


def entries(arch: Arch) -> Iterator[Form]:
    yield from _shuffles()
    yield from only(NATIVE, _collectives(arch))
