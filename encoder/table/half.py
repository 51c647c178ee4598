"""Arithmetic on pairs of FP16 or BF16 values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from encoder.arch import Arch
from encoder.arch.availability import BEFORE_SM100, FROM_SM86, FROM_SM90, NATIVE, SM9X, Availability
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
    selector_at: int | None = None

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
            low = self.selector_at or _SELECTOR_AT[at]
            choices |= {"H0_H0": 2 << low, "H1_H1": 3 << low}
        if self.negates_high:
            choices["H0_NH1"] = bits(86)
        return [replace(self, selectors=Selectors(choices)).slot(kind, at, arch)]


def _widening(arch: Arch) -> Iterator[Form]:
    """HADD2.F32 adds one half of each source. With -RZ as the first, that converts the second."""
    op = partial(arithmetic, arch, "HADD2", 0x030, Unit.HALF)
    widens = always("F32"), FTZ, SATURATE
    for second, layouts in (
        (_HalfPair("c").slots("R", 32, arch), "RR"),
        ([_HalfPair("c")], "RC RU"),
    ):
        sources: list[AnySlot | Source] = [_HalfPair("a", "-", reuse=False), *second]
        yield from op([D, *sources], widens, layouts=layouts, fixed=bits(78), available=NATIVE)

    # The conversion alone is portable.
    one_half = Selectors({"H0_H0": 2 << 60, "H1_H1": 3 << 60})
    widened = RegisterSlot("c", 32, signs=Signs(63, 62), reuse=4, selectors=one_half)
    yield from op(
        [D, LiteralSlot("a", -RZ), widened], [always("F32")], layouts="RR",
        fixed=RZ_AS_A | bits(72, 78), available=Availability(last=0, portable=True),
    )  # fmt: skip


def _fused(arch: Arch) -> Iterator[Form]:
    for name, opcode, unit, immediate, available in (
        ("", 0x031, Unit.HALF_FMA, "f16", NATIVE),
        ("BF16_V2", 0x031, Unit.HALF_FMA, "bf16", NATIVE),
        ("MMA", 0x035, Unit.HALF_MMA, "f16", BEFORE_SM100),
        ("MMA.BF16_V2", 0x035, Unit.HALF_MMA, "bf16", SM9X),
    ):
        swizzles = unit is Unit.HALF_FMA
        pair = partial(_HalfPair, immediate=immediate, swizzles=swizzles)
        sources = pair("a"), pair("b", negates_high=swizzles and arch.sm >= 86), pair("c")
        op = partial(
            arithmetic, arch, "HFMA2", opcode, unit, [D, *sources], layouts=ANY_B_OR_C,
            available=available,
        )  # fmt: skip
        variant, fixed = always(name, "variant"), 0 if immediate == "f16" else bits(85)
        flushed, clamped = ([FTZ], [SATURATE]) if immediate == "f16" else ([], [])
        yield from op([variant, *flushed, *clamped], fixed=fixed)
        yield from op([variant, *flushed, always("RELU")], fixed=fixed | bits(79) | PT_AS_P)


def _of_two(arch: Arch, immediate: str) -> Iterator[Form]:
    """The forms with two sources. Before SM90 only HMNMX2 takes BF16."""
    is_bf16, pair = immediate == "bf16", partial(_HalfPair, immediate=immediate)
    variant = always("BF16_V2" if is_bf16 else "", "variant")
    flushed, clamped = ([], []) if is_bf16 else ([FTZ], [SATURATE])
    op = partial(arithmetic, arch, fixed=bits(85) if is_bf16 else 0)
    extremum = variant, *flushed, flag("NAN", 81), flag("XORSIGN", 82).only(FROM_SM86)
    yield from op("HMNMX2", 0x040, Unit.HALF_ALU, [D, pair("a"), pair("b"), P_IN], extremum)
    three = pair("a"), pair("b"), pair("c", selector_at=76)
    yield from op("VHMNMX", 0x047, Unit.ALU, [D, *three, P_IN], extremum, available=SM9X)

    op, plain = (
        partial(op, available=FROM_SM90 if is_bf16 else NATIVE),
        (variant, *flushed, *clamped),
    )
    yield from op("HMUL2", 0x032, Unit.HALF_FMA, [D, pair("a"), pair("b")], plain)

    def with_second_as_c(
        make: Callable[..., Iterator[Form]], before: Sequence[AnySlot], after: Sequence[AnySlot]
    ) -> Iterator[Form]:
        """As with FADD, that source counts as C, but as a register it lies where B would."""
        yield from make([*before, pair("a"), *pair("c").slots("R", 32, arch), *after], layouts="RR")
        yield from make([*before, pair("a"), pair("c"), *after], layouts="RI RC RU")

    yield from with_second_as_c(
        partial(op, "HADD2", 0x030, Unit.HALF_FMA, modifiers=plain), [D], []
    )

    compare = partial(op, fixed=bits(65) if is_bf16 else 0)
    comparison = choice("comparison", 76, 79, FLOAT_COMPARISONS)
    last = *flushed, choice("combine", 69, 70, ["AND", "OR", "XOR"])
    to_register = variant, flag("BF", 71), comparison, *last
    make = partial(compare, "HSET2", 0x033, Unit.HALF_ALU, modifiers=to_register)
    yield from with_second_as_c(make, [D], [P_IN])
    to_predicates = variant, comparison, flag("H_AND", 71), *last
    make = partial(compare, "HSETP2", 0x034, Unit.HALF_ALU, modifiers=to_predicates)
    yield from with_second_as_c(make, [predicate_out("u"), predicate_out("v")], [P_IN])


def entries(arch: Arch) -> Iterator[Form]:
    yield from _widening(arch)
    yield from _fused(arch)
    for immediate in ("f16", "bf16"):
        yield from only(NATIVE, _of_two(arch, immediate))
