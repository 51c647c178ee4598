"""Arithmetic on pairs of FP16 or BF16 values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from encoder.arch import Arch
from encoder.arch.availability import SM8X, SM86_AND_SM89, Availability
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.operands import RZ
from encoder.slots import AnySlot, FloatSlot, LiteralSlot, RegisterSlot, Selectors, Signs
from encoder.table.layout import (
    ANY_B_OR_C,
    FLOAT_COMPARISONS,
    FTZ,
    P_IN,
    PT_AS_P,
    RZ_AS_A,
    SATURATE,
    D,
    Source,
    arithmetic,
    only,
    predicate_out,
)

_SELECTOR_AT = {24: 74, 32: 60, 64: 81}


@dataclass(frozen=True)
class _HalfPair(Source):
    """A source that holds two halves.

    An immediate is written as two numbers, the high one first, and `immediate` is their format.
    """

    signs: str = "-|"
    immediate: str = "f16"
    swizzles: bool = True
    negates_high: bool = False

    SIGN_BITS: ClassVar = Source.SIGN_BITS | {64: (84, 83)}

    def slots(self, kind: str, at: int, arch: Arch) -> list[AnySlot]:
        if kind == "I":
            width = 16 if self.immediate == "f16" else 32
            return [
                FloatSlot(f"{self.name}_high", width, 48, 63),
                FloatSlot(self.name, width, 32, 47),
            ]
        choices = {"": 0}
        if self.swizzles:
            choices |= {"H0_H0": 2 << _SELECTOR_AT[at], "H1_H1": 3 << _SELECTOR_AT[at]}
        if self.negates_high:
            choices["H0_NH1"] = bits(86)
        return [replace(self, selectors=Selectors(choices)).slot(kind, at, arch)]


def _with_second_as_c(
    arch: Arch,
    make: Callable[..., Iterator[Form]],
    before: Sequence[AnySlot],
    after: Sequence[AnySlot],
) -> Iterator[Form]:
    """As with FADD, the second source counts as C, but as a register it lies where B would."""
    yield from make(
        [*before, _HalfPair("a"), *_HalfPair("c").slots("R", 32, arch), *after], layouts="RR"
    )
    yield from make([*before, _HalfPair("a"), _HalfPair("c"), *after], layouts="RI RC RU")


def _widening(arch: Arch) -> Iterator[Form]:
    """HADD2.F32 adds one half of each source. With -RZ as the first, that converts the second."""
    op = partial(arithmetic, arch, "HADD2", 0x030, Unit.HALF)
    widens = always("F32"), FTZ, SATURATE
    for second, layouts in (
        (_HalfPair("c").slots("R", 32, arch), "RR"),
        ([_HalfPair("c")], "RC RU"),
    ):
        sources: list[AnySlot | Source] = [_HalfPair("a", "-", reuse=False), *second]
        yield from op([D, *sources], widens, layouts=layouts, fixed=bits(78), available=SM8X)

    # The conversion alone, for where the forms above are not known.
    one_half = Selectors({"H0_H0": 2 << 60, "H1_H1": 3 << 60})
    widened = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4, selectors=one_half)
    yield from op(
        [D, LiteralSlot("a", -RZ), widened], [always("F32")], layouts="RR",
        fixed=RZ_AS_A | bits(72, 78), available=Availability(first=90, portable=True),
    )  # fmt: skip


def _fused(arch: Arch) -> Iterator[Form]:
    for name, opcode, unit, immediate, fixed in (
        ("", 0x031, Unit.HALF_FMA, "f16", 0),
        ("BF16_V2", 0x031, Unit.HALF_FMA, "bf16", bits(85)),
        ("MMA", 0x035, Unit.HALF_MMA, "f16", 0),
    ):
        pair = partial(_HalfPair, immediate=immediate, swizzles=name != "MMA")
        operands: list[AnySlot | Source] = [
            D,
            pair("a"),
            pair("b", negates_high=name != "MMA" and arch.sm >= 86),
            pair("c"),
        ]
        op = partial(arithmetic, arch, "HFMA2", opcode, unit, operands, layouts=ANY_B_OR_C)
        variant = always(name, "variant")
        flushed, clamped = ([FTZ], [SATURATE]) if immediate == "f16" else ([], [])
        yield from op([variant, *flushed, *clamped], fixed=fixed)
        yield from op([variant, *flushed, always("RELU")], fixed=fixed | bits(79) | PT_AS_P)


def _packed(arch: Arch) -> Iterator[Form]:
    op, plain = partial(arithmetic, arch), (FTZ, SATURATE)
    yield from _with_second_as_c(
        arch, partial(op, "HADD2", 0x030, Unit.HALF_FMA, modifiers=plain), [D], []
    )
    yield from op("HMUL2", 0x032, Unit.HALF_FMA, [D, _HalfPair("a"), _HalfPair("b")], plain)
    yield from _fused(arch)

    for name, immediate, fixed in (("", "f16", 0), ("BF16_V2", "bf16", bits(85))):
        operands: list[AnySlot | Source] = [
            D,
            _HalfPair("a"),
            _HalfPair("b", immediate=immediate),
            P_IN,
        ]
        flushed, signs = [] if name else [FTZ], flag("XORSIGN", 82).only(SM86_AND_SM89)
        modifiers = always(name, "variant"), *flushed, flag("NAN", 81), signs
        yield from op("HMNMX2", 0x040, Unit.HALF_ALU, operands, modifiers, fixed=fixed)

    comparison = choice("comparison", 76, 79, FLOAT_COMPARISONS)
    combine = choice("combine", 69, 70, ["AND", "OR", "XOR"])
    to_register = partial(
        op, "HSET2", 0x033, Unit.HALF_ALU, modifiers=(flag("BF", 71), comparison, FTZ, combine)
    )
    yield from _with_second_as_c(arch, to_register, [D], [P_IN])
    to_predicates = partial(
        op, "HSETP2", 0x034, Unit.HALF_ALU, modifiers=(comparison, flag("H_AND", 71), FTZ, combine)
    )
    yield from _with_second_as_c(
        arch, to_predicates, [predicate_out("u"), predicate_out("v")], [P_IN]
    )


def entries(arch: Arch) -> Iterator[Form]:
    yield from _widening(arch)
    yield from only(SM8X, _packed(arch))
