"""F2FP, which converts on the ALU to and from the floats that are narrower than FP32.

Its `packing` says where the values come from. PACK takes FP32s from the operands that it names,
UNPACK takes two neighbours from B, and MERGE_C puts C above the results.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, FROM_SM100, NATIVE, Availability
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import FloatBits
from encoder.slots import AnySlot, FloatSlot, Selectors
from encoder.slots.base import NO_SELECTORS
from encoder.table.layout import (
    ANY_B,
    ANY_B_OR_C,
    RZ_AS_A,
    RZ_AS_C,
    D,
    Source,
    arithmetic,
    selectors,
)

_FROM_SM89 = Availability(89)
_PACKINGS = {
    "PACK_AB": ("ab", RZ_AS_C),
    "MERGE_C": ("bc", RZ_AS_A | bits(78)),
    "UNPACK_B": ("b", RZ_AS_A | RZ_AS_C | bits(89)),
    "PACK_B": ("b", RZ_AS_A | RZ_AS_C | bits(78, 89)),
    "UNPACK_B_MERGE_C": ("bc", RZ_AS_A | bits(90)),
    "PACK_AB_MERGE_C": ("abc", bits(78, 90)),
}
"""The sources that each has, and its bits."""
_HALVES = selectors(88, "", "H1")
_BYTES = Selectors({"": 0, "B1": bits(72), "B2": bits(88), "B3": bits(72, 88)})

_SATFINITE, _RELU = flag("SATFINITE", 77), flag("RELU", 75)
_TRUNCATED = choice("rounding", 79, 80, {"": 0, "RZ": 3})
_OF_F32 = always("F32", "source")


class _LowHalfSlot(FloatSlot):
    """An immediate of which only the low half counts, though nvdisasm prints it as an FP32."""

    def show(self, operand: FloatBits | Decimal | float) -> str:
        return f"{super().show(operand)}.H0"


class _Scales(Source):
    def slot(self, kind: str, at: int, arch: Arch) -> AnySlot:
        return _LowHalfSlot(self.name, 32) if kind == "I" else super().slot(kind, at, arch)


def _f2fp(
    arch: Arch,
    packing: str,
    types: Sequence[Modifier],
    *rounding: Modifier,
    fixed: int = 0,
    available: Availability,
    pairs: Selectors = NO_SELECTORS,
) -> Iterator[Form]:
    """`pairs` are the selectors that pick two neighbours from B."""
    names, packing_bits = _PACKINGS[packing]
    sources = [
        Source(name, immediate="f32", selectors=pairs if name == "b" else NO_SELECTORS)
        for name in names
    ]
    return arithmetic(
        arch, "F2FP", 0x03E, Unit.ALU, [D, *sources],
        [*types, always(packing, "packing"), *rounding],
        layouts=ANY_B_OR_C if "c" in names else ANY_B, fixed=fixed | packing_bits,
        available=available,
    )  # fmt: skip


def _halves_and_tf32(arch: Arch) -> Iterator[Form]:
    # Later architectures print the same bits with the types spelled out.
    half, single = ("", "") if arch.sm < 89 else ("F16", "F32")
    types = [_SATFINITE.only(NATIVE), _RELU.only(NATIVE)]
    types += choice("result", 76, 76, [half, "BF16"], "F16"), always(single, "source", "F32")
    yield from _f2fp(arch, "PACK_AB", types, _TRUNCATED.only(NATIVE), available=EVERYWHERE)
    yield from _f2fp(arch, "MERGE_C", types, _TRUNCATED, available=NATIVE)
    types = [_SATFINITE.only(FROM_SM100), _RELU, always("TF32", "result"), _OF_F32]
    yield from _f2fp(arch, "PACK_B", types, _TRUNCATED, fixed=bits(76, 86), available=FROM_SM90)


def _scaled_to_bfloats(
    arch: Arch, source: Modifier, fixed: int, pairs: Selectors
) -> Iterator[Form]:
    """A half of C has an E8 for each of the two. It numbers its layouts in a way of its own."""
    b = Source("b", immediate="f32", selectors=pairs)
    c = _Scales("c", selectors=selectors(24, "H0", "H1"))
    modifiers = _SATFINITE, _RELU, always("BF16", "result"), source, always("UNPACK_B", "packing")
    for layout, opcode in {"RR": 0x63E, "IR": 0xA3E, "RI": 0xE3E, "UR": 0x23E, "RU": 0x43E}.items():
        (form,) = arithmetic(
            arch, "F2FP", 0, Unit.ALU, [D, b, c], modifiers, layouts=layout,
            fixed=fixed | bits(76, 89), available=FROM_SM100,
        )  # fmt: skip
        yield replace(form, opcode=opcode)


def _small_floats(arch: Arch) -> Iterator[Form]:
    """FP8, FP6 and FP4. A conversion to one of them always saturates."""
    for names, result_bits, source_bits, pairs, available in (
        ({"E5M2": 0, "E4M3": 1}, bits(87), bits(74), _HALVES, _FROM_SM89),
        ({"E2M3": 0, "E3M2": 1}, bits(85, 86), bits(74, 82), _HALVES, FROM_SM100),
        ({"E2M1": 1}, bits(85), bits(82), _BYTES, FROM_SM100),
    ):
        op = partial(_f2fp, arch, available=available)
        to = [always("SATFINITE"), _RELU, choice("result", 76, 76, names)]
        fixed = result_bits | bits(77)
        yield from op("PACK_AB_MERGE_C", [*to, _OF_F32], fixed=fixed)
        halves = choice("source", 83, 83, ["F16", "BF16"]).only(FROM_SM100, elsewhere="F16")
        yield from op("UNPACK_B_MERGE_C", [*to, halves], fixed=fixed | bits(73))
        source = choice("source", 73, 73, names)
        types = _RELU, always("F16", "result"), source
        yield from op("UNPACK_B", types, fixed=source_bits, pairs=pairs)
        yield from _scaled_to_bfloats(arch, source, source_bits, pairs)


def _scales(arch: Arch) -> Iterator[Form]:
    """E8 is PTX's UE8M0: an exponent alone."""
    op = partial(_f2fp, arch, available=FROM_SM100)
    to = [_SATFINITE, always("E8", "result")]
    rounding = choice("rounding", 79, 80, {"RP": 2, "RZ": 3})
    yield from op("PACK_AB_MERGE_C", [*to, _OF_F32], rounding, fixed=bits(86, 87))
    types = [*to, always("BF16", "source")]
    yield from op("UNPACK_B_MERGE_C", types, rounding, fixed=bits(73, 83, 86, 87))
    types = [always("BF16", "result"), always("E8", "source")]
    yield from op("UNPACK_B", types, fixed=bits(73, 74, 76, 83), pairs=_HALVES)


def entries(arch: Arch) -> Iterator[Form]:
    yield from _halves_and_tf32(arch)
    yield from _small_floats(arch)
    yield from _scales(arch)
