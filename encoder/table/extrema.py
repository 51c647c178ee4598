"""The least or the greatest of integers, and the additions that SM90 brought with those.

P picks the least. A type such as S16x2 has several values in a word.
"""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, FROM_SM100, NATIVE, SM9X
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import PT
from encoder.slots import AnySlot, LiteralSlot, PredicateSlot
from encoder.table.layout import (
    ANY_B_OR_C,
    P_IN,
    PT_AS_U,
    UNSIGNED,
    D,
    Source,
    arithmetic,
    destination,
)

_NO_PREDICATES = PT_AS_U | 7 << 84
_RELU = flag("RELU", 76)


def _plain(arch: Arch) -> Iterator[Form]:
    for words, unit, kind, available in (
        (1, Unit.ALU, UNSIGNED, NATIVE),
        (2, Unit.ALU_64, choice("type", 73, 73, ["U64", "S64"]), FROM_SM100),
    ):
        sources = Source("a", span=words), Source("b", span=words, immediate="signed")
        operands: list[AnySlot | Source] = [destination(words), *sources, P_IN]
        fixed = (words - 1) << 74
        if arch.sm >= 100:  # It has three more predicates, which ptxas does not use.
            results = LiteralSlot("u", PT), LiteralSlot("v", PT)
            operands = [*results, *operands, LiteralSlot("q", ~PT)]
            fixed |= _NO_PREDICATES | 0xF << 77
        yield from arithmetic(
            arch, "IMNMX", 0x017, unit, operands, [kind], fixed=fixed, available=available
        )


def _types(arch: Arch) -> Modifier:
    if arch.sm < 100:
        return choice("type", 72, 73, ["U32", "", "U16x2", "S16x2"], implied="S32")
    return choice("type", 72, 74, ["U32", "S32", "U16x2", "S16x2", "U8x4", "S8x4"])


def _packed(arch: Arch) -> Iterator[Form]:
    op, typed = partial(arithmetic, arch), (_types(arch), _RELU)
    a, b, c = Source("a"), Source("b", immediate="signed"), Source("c")
    extremum = partial(op, "VIMNMX", 0x048, Unit.ALU if arch.sm < 100 else Unit.PACKED)
    yield from extremum([D, a, b, P_IN], typed, fixed=_NO_PREDICATES, available=FROM_SM90)
    # U and V say whether the low and the high half are A's.
    u, v = (
        PredicateSlot(name, at, written=True, takes_true=False)
        for name, at in (("u", 81), ("v", 84))
    )
    halves = [choice("type", 72, 72, ["U16x2", "S16x2"])]
    yield from extremum([D, u, v, a, b, P_IN], halves, fixed=bits(73), available=SM9X)
    yield from op("VIMNMX3", 0x00F, Unit.ALU, [D, a, Source("b"), c, P_IN], typed, available=SM9X)

    term = Source("b", "-")
    yield from op(
        "VIADDMNMX", 0x046, Unit.ALU, [D, a, term, c, P_IN], typed, layouts=ANY_B_OR_C,
        available=SM9X,
    )  # fmt: skip
    kinds = {"": 0, "16x2": 1} if arch.sm < 100 else {"32": 0, "16x2": 1, "S32": 2, "U8x4": 4}
    yield from op(
        "VIADD", 0x036, Unit.FMA, [D, Source("a", "-" if arch.sm >= 100 else ""), term],
        [choice("type", 73, 75, kinds, implied="32")], available=FROM_SM90, one_negation=True,
    )  # fmt: skip
    saturated = always("S32", "type"), always("ISAT")
    yield from op(
        "VIADD", 0x036, Unit.FMA, [D, Source("a", "-"), term], saturated, fixed=bits(74, 80),
        available=FROM_SM100, one_negation=True,
    )  # fmt: skip


def entries(arch: Arch) -> Iterator[Form]:
    yield from _plain(arch)
    yield from _packed(arch)
