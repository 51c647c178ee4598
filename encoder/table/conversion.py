"""Conversions among integers and floats."""

from collections.abc import Iterator, Sequence
from functools import partial

from encoder.arch import Arch
from encoder.bits import bits
from encoder.form import Form, Modifier, Unit, always, choice, flag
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
    if_complete,
    selectors,
)

_SIZES = {8: 0, 16: 1, 32: 2, 64: 3}
_RESULT_AT, _SOURCE_AT = 75, 84
_TO_INTEGER = choice(78, 79, ["", "FLOOR", "CEIL", "TRUNC"])
_PARTS = {8: selectors(60, "", "B1", "B2", "B3"), 16: selectors(60, "", "H1")}


def _fast(arch: Arch) -> Iterator[Form]:
    """These run on the ALU, at a fixed latency."""
    op = partial(arithmetic, arch)
    if arch.sm >= 86:
        truncated = if_complete(arch, choice(78, 79, {"": 0, "RZ": 3}))
        yield from op(
            "I2FP", 0x045, Unit.ALU, [D, Source("b")],
            [always("F32"), choice(74, 74, ["U32", "S32"]), *truncated],
            layouts=ANY_B if arch.complete else "RR CR UR", fixed=bits(76, 85),
        )  # fmt: skip
    # Later architectures print the same bits with the types spelled out.
    packed = choice(76, 76, ["", "BF16"] if arch.sm < 90 else ["F16.F32", "BF16.F32"])
    clamped = if_complete(arch, flag("SATFINITE", 77), flag("RELU", 75))
    truncated = if_complete(arch, choice(79, 80, {"": 0, "RZ": 3}))
    yield from op(
        "F2FP", 0x03E, Unit.ALU, [D, Source("a"), Source("b", immediate="f32")],
        [*clamped, packed, always("PACK_AB"), *truncated], fixed=RZ_AS_C,
    )  # fmt: skip
    if arch.complete:
        yield from op(
            "F2FP", 0x03E, Unit.ALU, [D, Source("b", immediate="f32"), Source("c")],
            [*clamped, packed, always("MERGE_C"), *truncated], fixed=RZ_AS_A | bits(78),
        )  # fmt: skip


def _saturating(arch: Arch) -> Iterator[Form]:
    """I2IP and F2IP put A's result above B's, and shift C up to make room for both."""
    op, a, b = partial(arithmetic, arch), Source("a"), Source("b", immediate="signed")
    narrow, whole = choice(76, 77, ["U8", "S8", "U16", "S16"]), always("S32.SAT")
    yield from op("I2I", 0x038, Unit.ALU, [D, b], [narrow, whole])
    for types, kept, fixed in (
        (narrow, selectors(72, "", "H1"), 0),
        (choice(76, 76, ["U4", "S4"]), Selectors({"24": 0}), bits(73, 77, 78)),
        (choice(76, 76, ["U2", "S2"]), Selectors({"28": 0}), bits(72, 73, 78)),
    ):
        c = Source("c", selectors=kept)
        yield from op("I2IP", 0x039, Unit.ALU, [D, a, b, c], [types, whole], fixed=fixed)
    if arch.sm < 86:
        return
    truncated = choice(78, 79, {"": 0, "TRUNC": 3})
    yield from op(
        "F2IP", 0x043, Unit.ALU, [D, a, Source("b", immediate="f32"), Source("c")],
        [choice(76, 76, ["U8", "S8"]), always("F32"), truncated, always("NTZ")], fixed=bits(74),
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
    """From `source` bits to `result` bits. The second opcode is for those that touch 64 bits."""
    wide, of_float = 64 in (result, source), mnemonic != "I2F"
    operand = Source(
        "b", "-|" * of_float, span=1 + source // 64, immediate=f"f{source}" if of_float else "hex",
        reuse=False, selectors=_PARTS.get(source, NO_SELECTORS),
    )  # fmt: skip
    return arithmetic(
        arch, mnemonic, opcodes[wide], Unit.CONVERT_64 if wide else Unit.MUFU,
        [destination(1 + result // 64), operand], modifiers,
        layouts=ANY_B if of_float or source > 16 else "RR CR UR",
        fixed=(result_code or _SIZES[result]) << _RESULT_AT | _SIZES[source] << _SOURCE_AT,
    )  # fmt: skip


def _float_name(width: int) -> Modifier:
    """nvdisasm leaves out the usual types, F32 and S32."""
    return always("" if width == 32 else f"F{width}")


def _integer_name(width: int, signed_at: int) -> Modifier:
    return choice(signed_at, signed_at, [f"U{width}", "" if width == 32 else f"S{width}"])


def forms(arch: Arch) -> Iterator[Form]:
    yield from _fast(arch)
    if not arch.complete:
        return
    yield from _saturating(arch)
    for real in (16, 32, 64):
        flushed = [FTZ] * (real == 32)
        for whole in _SIZES:
            names = _float_name(real), _integer_name(whole, 74), ROUNDING
            yield from _slow(arch, "I2F", (0x106, 0x112), real, whole, names)
            types = _integer_name(whole, 72), _float_name(real), _TO_INTEGER, flag("NTZ", 77)
            yield from _slow(arch, "F2I", (0x105, 0x111), whole, real, [*flushed, *types])
        rounded = *flushed, _float_name(real), _TO_INTEGER
        yield from _slow(arch, "FRND", (0x107, 0x113), real, real, rounded)
        for result in (other for other in (16, 32, 64) if other != real):
            changed = [FTZ] * (32 in (real, result)) + [always(f"F{result}.F{real}"), ROUNDING]
            yield from _slow(arch, "F2F", (0x104, 0x110), result, real, changed)
    yield from _slow(arch, "F2F", (0x104, 0x110), 16, 32, [FTZ, always("BF16.F32"), ROUNDING], 4)
