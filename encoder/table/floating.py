"""Floating-point arithmetic, conversions and the tensor core. All round to nearest-even."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.bits import bits
from encoder.form import Form, Unit, always, choice, flag
from encoder.operands import RZ
from encoder.slots import LiteralSlot, RegisterSlot, Signs
from encoder.table.integer import COMBINE
from encoder.table.layout import (
    ANY_B_OR_C,
    ANY_C,
    P_IN,
    RZ_AS_A,
    RZ_AS_C,
    D,
    Source,
    arithmetic,
    destination,
    predicate_out,
)

_FTZ = flag("FTZ", 80)
_FUNCTIONS = {"COS": 0, "SIN": 1, "EX2": 2, "LG2": 3, "RCP": 4, "RSQ": 5, "SQRT": 8, "TANH": 9}
_COMPARISONS = "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T"


def forms(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch)
    a, b, c = (Source(name, "-|", immediate="f32") for name in "abc")

    # FADD's second source counts as C, but as a register it lies where B would.
    addend = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4)
    yield from op("FADD", 0x021, Unit.FMA, [D, a, addend], [_FTZ], layouts="RR")
    yield from op("FADD", 0x021, Unit.FMA, [D, a, c], [_FTZ], layouts="RI RC RU")
    yield from op("FMUL", 0x020, Unit.FMA, [D, a, b], [_FTZ], fixed=bits(86))
    yield from op("FFMA", 0x023, Unit.FMA, [D, a, b, c], [_FTZ], layouts=ANY_B_OR_C)
    yield from op("FMNMX", 0x009, Unit.ALU, [D, a, b, P_IN], [_FTZ, flag("NAN", 81)])
    yield from op("FSEL", 0x008, Unit.ALU, [D, a, b, P_IN])
    yield from op(
        "FSETP", 0x00B, Unit.ALU, [predicate_out("u"), predicate_out("v"), a, b, P_IN],
        [choice(76, 79, _COMPARISONS.split()), _FTZ, COMBINE],
    )  # fmt: skip
    argument = Source("b", "-|", immediate="f32", reuse=False)
    yield from op("MUFU", 0x108, Unit.MUFU, [D, argument], [choice(74, 77, _FUNCTIONS)])

    yield from op(
        "I2FP", 0x045, Unit.ALU, [D, Source("b")], [always("F32"), choice(74, 74, ["U32", "S32"])],
        layouts="RR CR UR", fixed=bits(76, 85),
    )  # fmt: skip
    # Later architectures print the same bits with the types spelled out.
    packed = choice(76, 76, ["", "BF16"] if arch.sm < 90 else ["F16.F32", "BF16.F32"])
    yield from op(
        "F2FP", 0x03E, Unit.ALU, [D, Source("a"), Source("b", immediate="f32")],
        [packed, always("PACK_AB")], fixed=RZ_AS_C,
    )  # fmt: skip
    # Only ever a conversion: A is -RZ, and one half of the second source is widened.
    widened = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4, half_at=60)
    yield from op(
        "HADD2", 0x030, Unit.HALF, [D, LiteralSlot("a", -RZ), widened],
        [always("F32")], layouts="RR", fixed=RZ_AS_A | bits(72, 78),
    )  # fmt: skip

    reuse = arch.sm < 100  # Measured: nvdisasm rejects it on Blackwell's HMMA.
    yield from op(
        "HMMA", 0x03C, Unit.TENSOR,
        [
            destination(4),
            Source("a", span=4, reuse=reuse),
            Source("b", span=2, reuse=reuse),
            Source("c", span=4, reuse=False),
        ],
        [always("16816.F32"), flag("BF16", 82)], layouts="RR", fixed=bits(75, 76),
    )  # fmt: skip

    a, b, c = (Source(name, "-|", 2, "f64", reuse=arch.sm < 100) for name in "abc")
    yield from op("DADD", 0x029, Unit.FP64, [destination(2), a, c], layouts=ANY_C)
    yield from op("DMUL", 0x028, Unit.FP64, [destination(2), a, b])
