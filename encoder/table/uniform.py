"""The uniform datapath, which computes once for a whole warp.

Most of its instructions are twins of ordinary ones, with the same fields in the uniform files.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import SM8X
from encoder.bits import bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.operands import UP, UR
from encoder.slots import (
    AnySlot,
    IntegerSlot,
    NamedSlot,
    PredicateMaskSlot,
    PredicateSlot,
    RegisterSlot,
)
from encoder.table import bitwise, integer
from encoder.table.layout import RZ_AS_C, only, uniform_destination
from encoder.traits import ONLY_COMPUTES

_TWINS = {
    0x210: 0x290, 0x810: 0x890,                                            # IADD3
    0x224: 0x2A4, 0x424: 0x4A4, 0x824: 0x8A4, 0x225: 0x2A5, 0x825: 0x8A5,  # IMAD
    0x211: 0x291, 0x411: 0x491, 0x811: 0x891,                              # LEA
    0x219: 0x299, 0x419: 0x499, 0x819: 0x899,                              # SHF
    0x212: 0x292, 0x812: 0x892, 0x216: 0x296, 0x816: 0x896,                # LOP3, PRMT
    0x207: 0x287, 0x807: 0x887, 0x20C: 0x28C, 0x80C: 0x88C,                # SEL, ISETP
    0x21B: 0x29B, 0x81B: 0x89B, 0x21A: 0x29A, 0x81A: 0x89A,                # BMSK, SGXT
    0x300: 0x2BD, 0x900: 0x8BD, 0x301: 0x2BE, 0x901: 0x8BE,                # FLO, BREV
    0x309: 0x2BF, 0x909: 0x8BF,                                            # POPC
    0x81C: 0x89C, 0x803: 0x883, 0x804: 0x884,                              # PLOP3, P2R, R2P
    0x21D: 0x29D, 0x21E: 0x29E, 0x21F: 0x29F,                              # PLOP3 on signs
}  # fmt: skip
_ON_PREDICATES = 0x81C
_NAMES = {"P2R": "UP2UR", "R2P": "UR2UP"}


def _in_uniform_file(slot: AnySlot) -> AnySlot:
    match slot:
        case RegisterSlot() | PredicateSlot():
            return slot.in_uniform_file()
        case PredicateMaskSlot():
            return PredicateMaskSlot(slot.name, written=slot.written, file=UP)
        case NamedSlot():
            return NamedSlot(slot.name, None, {"UPR": 0})
    return slot


def _twin(form: Form) -> Form:
    fixed = form.fixed & ~bits(70, 71) if form.fixed & RZ_AS_C == RZ_AS_C else form.fixed
    return replace(
        form,
        mnemonic=_NAMES.get(form.mnemonic, f"U{form.mnemonic}"),
        opcode=_TWINS[form.opcode],
        unit=Unit.UNIFORM_ALU,
        slots=tuple(map(_in_uniform_file, form.slots)),
        modifiers=() if form.mnemonic == "PRMT" else form.modifiers,
        fixed=fixed if form.opcode == _ON_PREDICATES else fixed | bits(91),
        guard=UNIFORM_GUARD,
        alias=None,
        traits=ONLY_COMPUTES,
    )


def _datapath(arch: Arch) -> Iterator[Form]:
    for form in (*integer.entries(arch), *bitwise.entries(arch)):
        # Of PLOP3's two forms on predicates, the twin takes after the one with no further bit.
        if form.opcode in _TWINS and (form.opcode != _ON_PREDICATES or not form.fixed):
            yield _twin(form)

    d, source = uniform_destination(arch), RegisterSlot("b", 32, file=UR, width=6)
    umov = partial(Form, "UMOV", traits=integer.MOVES, guard=UNIFORM_GUARD)
    yield umov(0x882, Unit.UNIFORM, (d, IntegerSlot("b", 32, 63)))
    yield umov(0xC82, Unit.UNIFORM, (d, source), fixed=bits(91))
    special = d, integer.special_register(arch)
    yield Form("S2UR", 0x9C3, Unit.SPECIAL, special, guard=UNIFORM_GUARD)


def entries(arch: Arch) -> Iterator[Form]:
    return only(SM8X, _datapath(arch))
