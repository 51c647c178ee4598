"""FP32 and FP64 arithmetic."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import SM8X, SM86_AND_SM89
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.slots import RegisterSlot, Signs
from encoder.table.layout import (
    ANY_B_OR_C,
    ANY_C,
    COMBINE,
    FLOAT_COMPARISONS,
    FTZ,
    P_IN,
    ROUNDING,
    SATURATE,
    D,
    Source,
    arithmetic,
    destination,
    predicate_out,
    selectors,
)
from encoder.traits import GIVES_FP32, GIVES_FP64

_FUNCTIONS = {"COS": 0, "SIN": 1, "EX2": 2, "LG2": 3, "RCP": 4, "RSQ": 5, "SQRT": 8, "TANH": 9}
_SCALES = {"D8": 1, "D4": 2, "D2": 3, "": 4, "M2": 5, "M4": 6, "M8": 7}
_U, _V = predicate_out("u"), predicate_out("v")


def _single(arch: Arch) -> Iterator[Form]:
    op, compare = partial(arithmetic, arch, traits=GIVES_FP32), partial(arithmetic, arch)
    a, b, c = (Source(name, "-|", immediate="f32") for name in "abc")
    rounded = ROUNDING.only(SM8X), SATURATE.only(SM8X)

    # FADD's second source counts as C, but as a register it lies where B would.
    addend = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4)
    yield from op("FADD", 0x021, Unit.FMA, [D, a, addend], [FTZ, *rounded], layouts="RR")
    yield from op("FADD", 0x021, Unit.FMA, [D, a, c], [FTZ, *rounded], layouts="RI RC RU")
    scale = choice("scale", 84, 86, _SCALES).only(SM8X)
    yield from op("FMUL", 0x020, Unit.FMA, [D, a, b], [FTZ, scale, *rounded])
    yield from op("FFMA", 0x023, Unit.FMA, [D, a, b, c], [FTZ, *rounded], layouts=ANY_B_OR_C)
    signs = flag("XORSIGN", 82).only(SM86_AND_SM89)
    yield from op("FMNMX", 0x009, Unit.ALU, [D, a, b, P_IN], [FTZ, flag("NAN", 81), signs])
    yield from op("FSEL", 0x008, Unit.ALU, [D, a, b, P_IN])
    compared = choice("comparison", 76, 79, FLOAT_COMPARISONS), FTZ, COMBINE
    yield from compare("FSETP", 0x00B, Unit.ALU, [_U, _V, a, b, P_IN], compared)
    yield from compare(
        "FSET", 0x00A, Unit.ALU, [D, a, b, P_IN], [always("BF"), *compared], available=SM8X
    )


def _approximations(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch, "MUFU", 0x108, Unit.MUFU, traits=GIVES_FP32)
    function = choice("function", 74, 77, _FUNCTIONS)
    a, b = (Source(name, "-|", immediate="f32", reuse=False) for name in "ab")
    yield from op([D, b], [function])
    half = Source("b", "-|", immediate="f16", reuse=False, selectors=selectors(60, "", "H1"))
    yield from op([D, half], [function, always("F16")], fixed=bits(73), available=SM8X)
    # From the high word of a double to the high word of its result.
    high = Source("b", "-|", immediate="f64", reuse=False)
    of_doubles = choice("function", 74, 77, {"RCP64H": 6, "RSQ64H": 7})
    yield from op([D, high], [of_doubles], available=SM8X)
    yield from arithmetic(arch, "FCHK", 0x102, Unit.MUFU, [_U, a, b], available=SM8X)


def _double(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch, traits=GIVES_FP64)
    d, rounded = destination(2), [ROUNDING.only(SM8X)]
    a, b, c = (Source(name, "-|", 2, "f64", reuse=arch.sm < 100) for name in "abc")
    yield from op("DADD", 0x029, Unit.FP64, [d, a, c], rounded, layouts=ANY_C)
    yield from op("DMUL", 0x028, Unit.FP64, [d, a, b], rounded)
    yield from op(
        "DFMA", 0x02B, Unit.FP64, [d, a, b, c], rounded, layouts=ANY_B_OR_C, available=SM8X
    )

    compared = choice("comparison", 76, 79, ["MIN", *FLOAT_COMPARISONS[1:-1], "MAX"]), COMBINE
    dsetp = partial(arithmetic, arch, "DSETP", 0x02A, Unit.FP64, modifiers=compared, available=SM8X)
    second = RegisterSlot("c", 32, span=2, signs=Signs(63, 62), reuse=4)
    yield from dsetp([_U, _V, a, second, P_IN], layouts="RR")
    yield from dsetp([_U, _V, a, c, P_IN], layouts="RI RC RU")


def entries(arch: Arch) -> Iterator[Form]:
    yield from _single(arch)
    yield from _approximations(arch)
    yield from _double(arch)
