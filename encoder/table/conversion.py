"""Conversions among integers and floats."""

from collections.abc import Iterator, Sequence
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import SM8X, SM86_AND_SM89, Availability
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.slots import Selectors
from encoder.slots.base import NO_SELECTORS
from encoder.table.layout import (
    ANY_B,
    FTZ,
    ROUNDING,
    RZ_AS_A,
    RZ_AS_C,
    D,
    Source,
    arithmetic,
    destination,
    only,
    selectors,
)
from encoder.traits import GIVES_FP32

_SIZES = {8: 0, 16: 1, 32: 2, 64: 3}
_RESULT_AT, _SOURCE_AT = 75, 84
_TO_INTEGER = choice("to_integer", 78, 79, ["", "FLOOR", "CEIL", "TRUNC"])
_PARTS = {8: selectors(60, "", "B1", "B2", "B3"), 16: selectors(60, "", "H1")}


def _fast(arch: Arch) -> Iterator[Form]:
    """The conversions that run on the ALU, at a fixed latency."""
    op = partial(arithmetic, arch)
    truncated = choice("rounding", 78, 79, {"": 0, "RZ": 3}).only(SM8X)
    yield from op(
        "I2FP", 0x045, Unit.ALU, [D, Source("b")],
        [always("F32", "result"), choice("source", 74, 74, ["U32", "S32"]), truncated],
        fixed=bits(76, 85), traits=GIVES_FP32,
        available=Availability(first=86, portable=True), by_layout={"IR": SM8X},
    )  # fmt: skip

    # Later architectures print the same bits with the types spelled out.
    half, single = ("", "") if arch.sm < 90 else ("F16", "F32")
    types = choice("result", 76, 76, [half, "BF16"], "F16"), always(single, "source", "F32")
    clamped = flag("SATFINITE", 77).only(SM8X), flag("RELU", 75).only(SM8X)
    truncated = choice("rounding", 79, 80, {"": 0, "RZ": 3}).only(SM8X)
    yield from op(
        "F2FP", 0x03E, Unit.ALU, [D, Source("a"), Source("b", immediate="f32")],
        [*clamped, *types, always("PACK_AB"), truncated], fixed=RZ_AS_C,
    )  # fmt: skip
    yield from op(
        "F2FP", 0x03E, Unit.ALU, [D, Source("b", immediate="f32"), Source("c")],
        [*clamped, *types, always("MERGE_C"), truncated], fixed=RZ_AS_A | bits(78), available=SM8X,
    )  # fmt: skip


def _saturating(arch: Arch) -> Iterator[Form]:
    """I2IP and F2IP put A's result above B's, and shift C up to make room for both."""
    op, a, b = partial(arithmetic, arch), Source("a"), Source("b", immediate="signed")
    narrow = choice("result", 76, 77, ["U8", "S8", "U16", "S16"])
    whole = always("S32", "source"), always("SAT")
    yield from op("I2I", 0x038, Unit.ALU, [D, b], [narrow, *whole])
    for types, kept, fixed in (
        (narrow, selectors(72, "", "H1"), 0),
        (choice("result", 76, 76, ["U4", "S4"]), Selectors({"24": 0}), bits(73, 77, 78)),
        (choice("result", 76, 76, ["U2", "S2"]), Selectors({"28": 0}), bits(72, 73, 78)),
    ):
        c = Source("c", selectors=kept)
        yield from op("I2IP", 0x039, Unit.ALU, [D, a, b, c], [types, *whole], fixed=fixed)
    byte = choice("result", 76, 76, ["U8", "S8"])
    truncated = choice("to_integer", 78, 79, {"": 0, "TRUNC": 3})
    yield from op(
        "F2IP", 0x043, Unit.ALU, [D, a, Source("b", immediate="f32"), Source("c")],
        [byte, always("F32", "source"), truncated, always("NTZ")], fixed=bits(74),
        available=SM86_AND_SM89,
    )  # fmt: skip


def _slow(
    arch: Arch,
    mnemonic: str,
    opcodes: tuple[int, int],
    result: int,
    source: int,
    modifiers: Sequence[Modifier],
    result_code: int | None = None,
) -> Iterator[Form]:
    """A conversion from `source` bits to `result` bits, which has a variable latency.

    The second opcode is for those that touch 64 bits.
    """
    wide, of_float = 64 in (result, source), mnemonic != "I2F"
    operand = Source(
        "b", "-|" if of_float else "", span=1 + source // 64, reuse=False,
        immediate=f"f{source}" if of_float else "hex", selectors=_PARTS.get(source, NO_SELECTORS),
    )  # fmt: skip
    return arithmetic(
        arch, mnemonic, opcodes[wide], Unit.CONVERT_64 if wide else Unit.MUFU,
        [destination(1 + result // 64), operand], modifiers,
        layouts=ANY_B if of_float or source > 16 else "RR CR UR",
        fixed=(result_code or _SIZES[result]) << _RESULT_AT | _SIZES[source] << _SOURCE_AT,
    )  # fmt: skip


def _float_type(name: str, width: int) -> Modifier:
    """nvdisasm leaves out the usual types, F32 and S32."""
    return always("" if width == 32 else f"F{width}", name, implied="F32")


def _integer_type(name: str, width: int, signed_at: int) -> Modifier:
    spellings = [f"U{width}", "" if width == 32 else f"S{width}"]
    return choice(name, signed_at, signed_at, spellings, implied="S32")


def _general(arch: Arch) -> Iterator[Form]:
    """The conversions between each float type and each other type."""
    for real in (16, 32, 64):
        flushed, source = [FTZ] if real == 32 else [], _float_type("source", real)
        for whole in _SIZES:
            names = _float_type("result", real), _integer_type("source", whole, 74), ROUNDING
            yield from _slow(arch, "I2F", (0x106, 0x112), real, whole, names)
            types = _integer_type("result", whole, 72), source, _TO_INTEGER, flag("NTZ", 77)
            yield from _slow(arch, "F2I", (0x105, 0x111), whole, real, [*flushed, *types])
        yield from _slow(arch, "FRND", (0x107, 0x113), real, real, [*flushed, source, _TO_INTEGER])
        for result in (other for other in (16, 32, 64) if other != real):
            changed = [always(f"F{result}", "result"), always(f"F{real}", "source"), ROUNDING]
            changed = [FTZ, *changed] if 32 in (real, result) else changed
            yield from _slow(arch, "F2F", (0x104, 0x110), result, real, changed)
    changed = [FTZ, always("BF16", "result"), always("F32", "source"), ROUNDING]
    yield from _slow(arch, "F2F", (0x104, 0x110), 16, 32, changed, result_code=4)


def entries(arch: Arch) -> Iterator[Form]:
    yield from _fast(arch)
    yield from only(SM8X, _saturating(arch))
    yield from only(SM8X, _general(arch))
