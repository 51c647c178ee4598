"""The uniform datapath, which computes once for a whole warp.

Most of its instructions are twins of ordinary ones, with the same fields in the uniform files.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, FROM_SM100, NATIVE
from encoder.bits import bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.operands import UP, P
from encoder.slots import (
    AnySlot,
    IntegerSlot,
    LiteralSlot,
    NamedSlot,
    PredicateMaskSlot,
    PredicateSlot,
    RegisterSlot,
)
from encoder.table import bitwise, conversion, extrema, floating, integer
from encoder.table.layout import (
    RZ_AS_A,
    RZ_AS_C,
    D,
    Source,
    arithmetic,
    only,
    uniform_destination,
    uniform_field,
    uniform_source,
    uniform_width,
)
from encoder.traits import Traits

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
_TWINS_OF_SM100 = {
    0x227: 0x2A6, 0x827: 0x8A6, 0x607: 0xC87, 0x407: 0x487,                # IMAD.HI, SEL.64
    0x217: 0x285, 0x817: 0x885, 0x248: 0x24A, 0x848: 0x84A,                # IMNMX, VIMNMX
    0x213: 0x24D, 0x813: 0x84D, 0x805: 0x8CB,                              # IABS, CS2R
    0x221: 0x254, 0x421: 0x454, 0x220: 0x256, 0x820: 0x856,                # FADD, FMUL
    0x223: 0x255, 0x423: 0x455, 0x823: 0x855,                              # FFMA
    0x209: 0x250, 0x809: 0x850, 0x208: 0x251, 0x808: 0x851,                # FMNMX, FSEL
    0x20A: 0x252, 0x80A: 0x852, 0x20B: 0x253, 0x80B: 0x853,                # FSET, FSETP
    0x238: 0x24E, 0x838: 0x84E, 0x239: 0x24F, 0x839: 0x84F, 0x439: 0x44F,  # I2I, I2IP
    0x243: 0x259, 0x843: 0x859, 0x443: 0x459, 0x245: 0x25E, 0x845: 0x85E,  # F2IP, I2FP
    0x306: 0x25A, 0x906: 0x85A, 0x304: 0x25B, 0x904: 0x85B,                # I2F, F2F
    0x305: 0x25C, 0x905: 0x85C, 0x307: 0x25D, 0x907: 0x85D,                # F2I, FRND
}  # fmt: skip
_ON_PREDICATES, _COUNTER = 0x81C, 0x805
_NAMES = {"P2R": "UP2UR", "R2P": "UR2UP", "CS2R": "CS2UR"}


def twin_name(mnemonic: str) -> str:
    return _NAMES.get(mnemonic, f"U{mnemonic}")


def _in_uniform_file(slot: AnySlot, arch: Arch) -> AnySlot:
    match slot:
        case RegisterSlot(name="c") if slot.field.low == 32:  # No addend takes the place of B.
            return Source("c", "-|").slot("U", 64, arch)
        case RegisterSlot():
            return slot.in_uniform_file(uniform_width(arch))
        case PredicateSlot():
            return slot.in_uniform_file()
        case LiteralSlot(value=P(index, negated)):
            return LiteralSlot(slot.name, UP(index, negated))
        case PredicateMaskSlot():
            return PredicateMaskSlot(slot.name, written=slot.written, file=UP)
        case NamedSlot(name="file"):
            return NamedSlot(slot.name, None, {"UPR": 0})
    return slot


def _twin(form: Form, opcode: int, arch: Arch) -> Form:
    fixed = form.fixed
    if fixed & RZ_AS_C == RZ_AS_C:
        fixed = fixed & ~RZ_AS_C | uniform_field(arch, 64).mask
    return replace(
        form,
        mnemonic=twin_name(form.mnemonic),
        opcode=opcode,
        unit=Unit.UNIFORM_ALU,
        slots=tuple(_in_uniform_file(slot, arch) for slot in form.slots),
        modifiers=() if form.mnemonic == "PRMT" else form.modifiers,
        fixed=fixed if form.opcode in (_ON_PREDICATES, _COUNTER) else fixed | bits(91),
        guard=UNIFORM_GUARD,
        alias=None,
        traits=Traits(float_result=form.traits.float_result),
    )


def _twins(arch: Arch) -> Iterator[Form]:
    parts = integer, extrema, bitwise, floating, conversion
    for form in (form for part in parts for form in part.entries(arch)):
        # Of PLOP3's two forms on predicates, the twin takes after the one with no further bit.
        if form.opcode in _TWINS and (form.opcode != _ON_PREDICATES or not form.fixed):
            yield (twin := _twin(form, _TWINS[form.opcode], arch))
            if form.mnemonic == "IADD3":
                yield _on_pairs(form, twin.opcode + 7, arch)
        elif form.opcode in _TWINS_OF_SM100:
            yield from only(FROM_SM100, [_twin(form, _TWINS_OF_SM100[form.opcode], arch)])


def _on_pairs(addition: Form, opcode: int, arch: Arch) -> Form:
    """UIADD3.64, which has no twin among the ordinary instructions."""

    def widened(slot: AnySlot) -> AnySlot:
        if isinstance(slot, IntegerSlot):
            return Source(slot.name, span=2, immediate="signed").slot("I", 32, arch)
        if isinstance(slot, RegisterSlot):
            at = slot.field.low
            return RegisterSlot(slot.name, at, span=2, written=slot.written, signs=slot.signs)
        return slot

    slots, modifiers = tuple(map(widened, addition.slots)), (always("64"), *addition.modifiers)
    wide = replace(addition, slots=slots, modifiers=modifiers, available=FROM_SM90)
    return _twin(wide, opcode, arch)


def _packings(arch: Arch) -> Iterator[Form]:
    """UF2FP has its modifiers in other places than F2FP. These are the two that ptxas emits."""
    a, b, c = map(Source, "abc")
    relu, of_f32 = flag("RELU", 74), always("F32", "source")
    to_tf32 = (
        flag("SATFINITE", 82), relu, always("TF32", "result"), of_f32, always("PACK_B", "packing"),
        choice("rounding", 79, 80, {"": 0, "RZ": 3}),
    )  # fmt: skip
    to_fp8 = (
        always("SATFINITE"), relu, choice("result", 75, 75, ["E5M2", "E4M3"]), of_f32,
        always("PACK_AB_MERGE_C", "packing"),
    )  # fmt: skip
    for sources, modifiers, fixed in (
        ([b], to_tf32, RZ_AS_A | RZ_AS_C | bits(75, 76, 78, 85, 89)),
        ([a, b, c], to_fp8, bits(77, 78, 82, 85, 90)),
    ):
        (form,) = arithmetic(
            arch, "F2FP", 0x03E, Unit.ALU, [D, *sources], modifiers, layouts="RR", fixed=fixed
        )
        yield _twin(form, 0x2BA, arch)


def _moves(arch: Arch) -> Iterator[Form]:
    d, pair = uniform_destination(arch), uniform_destination(arch, 2)
    umov = partial(Form, "UMOV", traits=integer.MOVES, guard=UNIFORM_GUARD)
    yield umov(0x882, Unit.UNIFORM, (d, IntegerSlot("b", 32, 63)))
    yield umov(0xC82, Unit.UNIFORM, (d, uniform_source(arch, "b", 32)), fixed=bits(91))
    wide = partial(umov, modifiers=(always("64"),), available=FROM_SM100)
    yield wide(0x482, Unit.UNIFORM, (pair, integer.LONG_IMMEDIATE), fixed=bits(91))
    yield wide(0xC82, Unit.UNIFORM, (pair, uniform_source(arch, "b", 32, 2)), fixed=bits(80, 91))
    special = d, integer.special_register(arch)
    unit = Unit.SPECIAL if arch.sm < 90 else Unit.SPECIAL_UNIFORM
    yield Form("S2UR", 0x9C3, unit, special, guard=UNIFORM_GUARD)


def entries(arch: Arch) -> Iterator[Form]:
    yield from only(NATIVE, _twins(arch))
    yield from only(FROM_SM100, _packings(arch))
    yield from only(NATIVE, _moves(arch))
