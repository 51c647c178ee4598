"""FP32 and FP64 arithmetic."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM86, FROM_SM100, NATIVE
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
_ADDEND = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4)
"""FADD's second source counts as C, but as a register it lies where B would."""
_HALF_AT = {"a": 83, "b": 84}


def _single(arch: Arch) -> Iterator[Form]:
    op, compare = partial(arithmetic, arch, traits=GIVES_FP32), partial(arithmetic, arch)
    a, b, c = (Source(name, "-|", immediate="f32") for name in "abc")
    rounded = ROUNDING.only(NATIVE), SATURATE.only(NATIVE)

    yield from op("FADD", 0x021, Unit.FMA, [D, a, _ADDEND], [FTZ, *rounded], layouts="RR")
    yield from op("FADD", 0x021, Unit.FMA, [D, a, c], [FTZ, *rounded], layouts="RI RC RU")
    scale = choice("scale", 84, 86, _SCALES).only(NATIVE)
    yield from op("FMUL", 0x020, Unit.FMA, [D, a, b], [FTZ, scale, *rounded])
    yield from op("FFMA", 0x023, Unit.FMA, [D, a, b, c], [FTZ, *rounded], layouts=ANY_B_OR_C)
    signs = flag("XORSIGN", 82).only(FROM_SM86)
    yield from op("FMNMX", 0x009, Unit.ALU, [D, a, b, P_IN], [FTZ, flag("NAN", 81), signs])
    yield from op("FSEL", 0x008, Unit.ALU, [D, a, b, P_IN])
    compared = choice("comparison", 76, 79, FLOAT_COMPARISONS), FTZ, COMBINE
    yield from compare("FSETP", 0x00B, Unit.ALU, [_U, _V, a, b, P_IN], compared)
    yield from compare(
        "FSET", 0x00A, Unit.ALU, [D, a, b, P_IN], [always("BF"), *compared], available=NATIVE
    )


def _mixed(arch: Arch) -> Iterator[Form]:
    """FADD and FFMA on an FP32 C, with one half of each other source."""
    op = partial(arithmetic, arch, unit=Unit.FMA, traits=GIVES_FP32, available=FROM_SM100)
    a, b = (Source(name, "-|", selectors=selectors(at, "", "H1")) for name, at in _HALF_AT.items())
    c = Source("c", "-|")
    modifiers = choice("type", 82, 82, ["", "BF16"], implied="F16"), ROUNDING, SATURATE
    op = partial(op, modifiers=modifiers, fixed=bits(81))
    yield from op("FHADD", 0x021, operands=[D, a, _ADDEND], layouts="RR")
    yield from op("FHADD", 0x021, operands=[D, a, c], layouts="RU")
    yield from op("FHFMA", 0x023, operands=[D, a, b, c], layouts="RR UR RU")


def _approximations(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch, "MUFU", 0x108, Unit.MUFU, traits=GIVES_FP32)
    function = choice("function", 74, 77, _FUNCTIONS)
    a, b = (Source(name, "-|", immediate="f32", reuse=False) for name in "ab")
    yield from op([D, b], [function])
    half = Source("b", "-|", immediate="f16", reuse=False, selectors=selectors(60, "", "H1"))
    # From SM90 on, SM86's word for FP16 means BF16.
    halves = {"F16": 2} if arch.sm < 90 else {"F16": 1, "BF16": 2}
    yield from op(
        [D, half], [function, choice("type", 72, 73, halves)], layouts="RR CR UR", available=NATIVE
    )
    literal = choice("type", 72, 73, {"F16": halves["F16"]})
    yield from op([D, half], [function, literal], layouts="IR", available=NATIVE)
    # From the high word of a double to the high word of its result.
    high = Source("b", "-|", immediate="f64", reuse=False)
    of_doubles = choice("function", 74, 77, {"RCP64H": 6, "RSQ64H": 7})
    yield from op([D, high], [of_doubles], available=NATIVE)
    yield from arithmetic(arch, "FCHK", 0x102, Unit.MUFU, [_U, a, b], available=NATIVE)


def _double(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch, traits=GIVES_FP64)
    d, rounded = destination(2), [ROUNDING.only(NATIVE)]
    a, b, c = (Source(name, "-|", 2, "f64", reuse=arch.sm < 100) for name in "abc")
    yield from op("DADD", 0x029, Unit.FP64, [d, a, c], rounded, layouts=ANY_C)
    yield from op("DMUL", 0x028, Unit.FP64, [d, a, b], rounded)
    yield from op(
        "DFMA", 0x02B, Unit.FP64, [d, a, b, c], rounded, layouts=ANY_B_OR_C, available=NATIVE
    )

    compared = choice("comparison", 76, 79, ["MIN", *FLOAT_COMPARISONS[1:-1], "MAX"]), COMBINE
    dsetp = partial(
        arithmetic, arch, "DSETP", 0x02A, Unit.FP64, modifiers=compared, available=NATIVE
    )
    second = RegisterSlot("c", 32, span=2, signs=Signs(63, 62), reuse=4 if arch.sm < 100 else 0)
    yield from dsetp([_U, _V, a, second, P_IN], layouts="RR")
    yield from dsetp([_U, _V, a, c, P_IN], layouts="RI RC RU")


def entries(arch: Arch) -> Iterator[Form]:
    yield from _single(arch)
    yield from _mixed(arch)
    yield from _approximations(arch)
    yield from _double(arch)
