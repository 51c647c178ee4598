"""Conversions among integers and floats."""

from collections.abc import Iterator, Sequence
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM86, FROM_SM90, NATIVE, Availability
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.slots import Selectors
from encoder.slots.base import NO_SELECTORS
from encoder.table.layout import (
    ANY_B,
    ANY_B_OR_C,
    FTZ,
    ROUNDING,
    D,
    Source,
    arithmetic,
    destination,
    only,
    selectors,
)
from encoder.traits import GIVES_FP32

_INTEGERS = {"8": (8, 0), "16": (16, 1), "32": (32, 2), "64": (64, 3)}
_FLOATS = {"F16": (16, 1), "F32": (32, 2), "F64": (64, 3), "BF16": (16, 4)}
_TYPES = _INTEGERS | _FLOATS
"""Each type's width, and its code in the word."""
_OPCODES = {
    "F2F": (0x104, 0x110), "F2I": (0x105, 0x111), "I2F": (0x106, 0x112), "FRND": (0x107, 0x113),
}  # fmt: skip
"""The second is for those that touch 64 bits."""
_RESULT_AT, _SOURCE_AT = 75, 84
_TO_INTEGER = choice("to_integer", 78, 79, ["", "FLOOR", "CEIL", "TRUNC"])
_PARTS = {8: selectors(60, "", "B1", "B2", "B3"), 16: selectors(60, "", "H1")}


def _fast(arch: Arch) -> Iterator[Form]:
    """From a 32-bit integer to FP32 on the ALU, at a fixed latency."""
    truncated = choice("rounding", 78, 79, {"": 0, "RZ": 3}).only(NATIVE)
    return arithmetic(
        arch, "I2FP", 0x045, Unit.ALU, [D, Source("b")],
        [always("F32", "result"), choice("source", 74, 74, ["U32", "S32"]), truncated],
        fixed=bits(76, 85), traits=GIVES_FP32,
        available=Availability(first=86, portable=True), by_layout={"IR": NATIVE},
    )  # fmt: skip


def _saturating(arch: Arch) -> Iterator[Form]:
    """I2IP and F2IP put A's result above B's, and shift C up to make room for both."""
    op, a, b = partial(arithmetic, arch), Source("a"), Source("b", immediate="signed")
    narrow = choice("result", 76, 77, ["U8", "S8", "U16", "S16"])
    whole = always("S32", "source"), always("SAT")
    yield from op("I2I", 0x038, Unit.ALU, [D, b], [narrow, *whole])
    either_half = selectors(72, "", "H1")
    saturates = bits(74) if arch.sm >= 90 else 0  # Earlier ones have no I2IP that does not.
    for types, kept, fixed in (
        (narrow, either_half, 0),
        (choice("result", 76, 76, ["U4", "S4"]), Selectors({"24": 0}), bits(73, 77, 78)),
        (choice("result", 76, 76, ["U2", "S2"]), Selectors({"28": 0}), bits(72, 73, 78)),
    ):
        c = Source("c", selectors=kept)
        yield from op(
            "I2IP", 0x039, Unit.ALU, [D, a, b, c], [types, *whole], fixed=fixed | saturates
        )
    byte = choice("result", 76, 76, ["U8", "S8"])
    truncated = choice("to_integer", 78, 79, {"": 0, "TRUNC": 3})
    b, c = Source("b", immediate="f32"), Source("c", immediate="f32", selectors=either_half)
    yield from op(
        "F2IP", 0x043, Unit.ALU, [D, a, b, c],
        [byte, always("F32", "source"), truncated, always("NTZ"), flag("RELU", 75)],
        layouts=ANY_B_OR_C, fixed=bits(74), available=FROM_SM86,
    )  # fmt: skip


def _slow(
    arch: Arch, mnemonic: str, result: str, source: str, modifiers: Sequence[Modifier]
) -> Iterator[Form]:
    """A conversion between two of `_TYPES`, which has a variable latency."""
    (to, result_code), (width, source_code) = _TYPES[result], _TYPES[source]
    wide, of_float = 64 in (to, width), source in _FLOATS
    operand = Source(
        "b", "-|" if of_float else "", span=1 + width // 64, reuse=False,
        immediate=f"f{width}" if of_float else "hex", selectors=_PARTS.get(width, NO_SELECTORS),
    )  # fmt: skip
    from_sm90 = "BF16" in (result, source) and source != "F32"
    return arithmetic(
        arch, mnemonic, _OPCODES[mnemonic][wide], Unit.CONVERT_64 if wide else Unit.MUFU,
        [destination(1 + to // 64), operand], modifiers,
        layouts=ANY_B if width > 16 or source == "F16" else "RR CR UR",
        fixed=result_code << _RESULT_AT | source_code << _SOURCE_AT,
        available=FROM_SM90 if from_sm90 else NATIVE,
    )  # fmt: skip


def _float_type(name: str, kind: str) -> Modifier:
    """nvdisasm leaves out the usual types, F32 and S32."""
    return always("" if kind == "F32" else kind, name, implied="F32")


def _integer_type(name: str, width: str, signed_at: int) -> Modifier:
    spellings = [f"U{width}", "" if width == "32" else f"S{width}"]
    return choice(name, signed_at, signed_at, spellings, implied="S32")


def _general(arch: Arch) -> Iterator[Form]:
    """The conversions between each float type and each other type."""
    for real in _FLOATS:
        flushed, source = [FTZ] if real == "F32" else [], _float_type("source", real)
        for whole in _INTEGERS:
            names = _float_type("result", real), _integer_type("source", whole, 74), ROUNDING
            yield from _slow(arch, "I2F", real, whole, names)
            types = _integer_type("result", whole, 72), source, _TO_INTEGER, flag("NTZ", 77)
            yield from _slow(arch, "F2I", whole, real, [*flushed, *types])
        yield from _slow(arch, "FRND", real, real, [*flushed, source, _TO_INTEGER])
        for result in (other for other in _FLOATS if other != real):
            changed = [always(result, "result"), always(real, "source"), ROUNDING]
            changed = [FTZ, *changed] if "F32" in (real, result) else changed
            yield from _slow(arch, "F2F", result, real, changed)


def entries(arch: Arch) -> Iterator[Form]:
    yield from _fast(arch)
    yield from only(NATIVE, _saturating(arch))
    yield from _general(arch)
