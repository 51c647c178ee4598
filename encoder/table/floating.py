"""FP32 and FP64 arithmetic."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.bits import bits
from encoder.form import Form, Unit, always, choice, flag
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
    if_complete,
    predicate_out,
    selectors,
)

_FUNCTIONS = {"COS": 0, "SIN": 1, "EX2": 2, "LG2": 3, "RCP": 4, "RSQ": 5, "SQRT": 8, "TANH": 9}
_SCALES = {"D8": 1, "D4": 2, "D2": 3, "": 4, "M2": 5, "M4": 6, "M8": 7}
_U, _V = predicate_out("u"), predicate_out("v")


def _single(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch)
    a, b, c = (Source(name, "-|", immediate="f32") for name in "abc")
    rounded = if_complete(arch, ROUNDING, SATURATE)

    # FADD's second source counts as C, but as a register it lies where B would.
    addend = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4)
    yield from op("FADD", 0x021, Unit.FMA, [D, a, addend], [FTZ, *rounded], layouts="RR")
    yield from op("FADD", 0x021, Unit.FMA, [D, a, c], [FTZ, *rounded], layouts="RI RC RU")
    scale = if_complete(arch, choice(84, 86, _SCALES))
    yield from op(
        "FMUL", 0x020, Unit.FMA, [D, a, b], [FTZ, *scale, *rounded], fixed=0 if scale else bits(86)
    )
    yield from op("FFMA", 0x023, Unit.FMA, [D, a, b, c], [FTZ, *rounded], layouts=ANY_B_OR_C)
    signs = if_complete(arch, flag("XORSIGN", 82)) if arch.sm >= 86 else ()
    yield from op("FMNMX", 0x009, Unit.ALU, [D, a, b, P_IN], [FTZ, flag("NAN", 81), *signs])
    yield from op("FSEL", 0x008, Unit.ALU, [D, a, b, P_IN])
    compared = choice(76, 79, FLOAT_COMPARISONS), FTZ, COMBINE
    yield from op("FSETP", 0x00B, Unit.ALU, [_U, _V, a, b, P_IN], compared)
    if arch.complete:
        yield from op("FSET", 0x00A, Unit.ALU, [D, a, b, P_IN], [always("BF"), *compared])


def _approximations(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch, "MUFU", 0x108, Unit.MUFU)
    function = choice(74, 77, _FUNCTIONS)
    a, b = (Source(name, "-|", immediate="f32", reuse=False) for name in "ab")
    yield from op([D, b], [function])
    if arch.complete:
        half = Source("b", "-|", immediate="f16", reuse=False, selectors=selectors(60, "", "H1"))
        yield from op([D, half], [function, always("F16")], fixed=bits(73))
        # From the high word of a double to the high word of its result.
        high = Source("b", "-|", immediate="f64", reuse=False)
        yield from op([D, high], [choice(74, 77, {"RCP64H": 6, "RSQ64H": 7})])
        yield from arithmetic(arch, "FCHK", 0x102, Unit.MUFU, [_U, a, b])


def _double(arch: Arch) -> Iterator[Form]:
    op, d, rounded = partial(arithmetic, arch), destination(2), if_complete(arch, ROUNDING)
    a, b, c = (Source(name, "-|", 2, "f64", reuse=arch.sm < 100) for name in "abc")
    yield from op("DADD", 0x029, Unit.FP64, [d, a, c], rounded, layouts=ANY_C)
    yield from op("DMUL", 0x028, Unit.FP64, [d, a, b], rounded)
    if arch.complete:
        yield from op("DFMA", 0x02B, Unit.FP64, [d, a, b, c], rounded, layouts=ANY_B_OR_C)
        compared = choice(76, 79, ["MIN", *FLOAT_COMPARISONS[1:-1], "MAX"]), COMBINE
        second = RegisterSlot("c", 32, span=2, signs=Signs(63, 62), reuse=4)
        yield from op("DSETP", 0x02A, Unit.FP64, [_U, _V, a, second, P_IN], compared, layouts="RR")
        yield from op("DSETP", 0x02A, Unit.FP64, [_U, _V, a, c, P_IN], compared, layouts="RI RC RU")


def forms(arch: Arch) -> Iterator[Form]:
    yield from _single(arch)
    yield from _approximations(arch)
    yield from _double(arch)
