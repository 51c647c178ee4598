"""PTX's types, and the way between a register's bits and a Python number."""

import math
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True, repr=False, eq=False)
class Type:
    name: str
    bits: int

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name.upper()

    @property
    def kind(self) -> str:
        """The name shared by the types whose values may stand in for each other."""
        return self.name

    def decode(self, bits: int) -> Any:
        return bits

    def encode(self, value: Any) -> int:
        return int(value) & (1 << self.bits) - 1

    def canonical(self, bits: int) -> int:
        """The same bits, but one pattern for all NaNs, since PTX leaves theirs open."""
        return self.encode(self.decode(bits))


@dataclass(frozen=True, repr=False, eq=False)
class Integer(Type):
    signed: bool = False

    @property
    def kind(self) -> str:
        return f"b{self.bits}"

    def decode(self, bits: int) -> int:
        """The number that the low bits stand for. Any higher bits are dropped."""
        return extended(bits, self.bits, self.signed)

    def clamp(self, value: float) -> int:
        least = -(1 << self.bits - 1) if self.signed else 0
        return int(min(max(value, least), least + (1 << self.bits) - 1))


@dataclass(frozen=True, repr=False, eq=False)
class Float(Type):
    """A floating-point format. A Python float holds each of its values exactly."""

    precision: int
    packing: str

    @cached_property
    def max_exponent(self) -> int:
        return (1 << self.bits - self.precision - 1) - 1

    @cached_property
    def least_normal(self) -> float:
        return math.ldexp(1, 1 - self.max_exponent)

    @property
    def largest(self) -> float:
        return math.ldexp(2 - 2 ** (1 - self.precision), self.max_exponent)

    def decode(self, bits: int) -> float:
        size = struct.calcsize(self.packing)
        padded = (bits << 8 * size - self.bits).to_bytes(size, "little")
        return float(struct.unpack(self.packing, padded)[0])

    def encode(self, value: float) -> int:
        """The bits of a value, which this format must hold exactly."""
        if math.isnan(value):
            return (1 << self.bits - 1) - 1
        padded = struct.pack(self.packing, value)
        return int.from_bytes(padded, "little") >> 8 * len(padded) - self.bits


@dataclass(frozen=True, repr=False, eq=False)
class Pair(Type):
    """Two halves, the low one first."""

    lane: Float

    def decode(self, bits: int) -> tuple[float, float]:
        return self.lane.decode(bits & 0xFFFF), self.lane.decode(bits >> 16)

    def encode(self, value: tuple[float, float]) -> int:
        return self.lane.encode(value[0]) | self.lane.encode(value[1]) << 16


def extended(value: int, bits: int, signed: bool) -> int:
    """The low `bits` of a value, as a number."""
    value &= (1 << bits) - 1
    return value - (1 << bits) if signed and bits and value >> bits - 1 else value


def lane_of(of: Float | Pair) -> Float:
    return of.lane if isinstance(of, Pair) else of


PRED = Type("pred", 1)
U8, U16, U32, U64 = UNSIGNED = tuple(Integer(f"u{bits}", bits) for bits in (8, 16, 32, 64))
S8, S16, S32, S64 = SIGNED = tuple(Integer(f"s{bits}", bits, True) for bits in (8, 16, 32, 64))
B16, B32, B64 = (Integer(f"b{bits}", bits) for bits in (16, 32, 64))
AMOUNT = Integer("amount", 32)
"""A u32 that counts bits, so its inputs are mostly small."""
F16, BF16 = Float("f16", 16, 11, "<e"), Float("bf16", 16, 8, "<f")
F32, F64 = Float("f32", 32, 24, "<f"), Float("f64", 64, 53, "<d")
F16X2, BF16X2 = Pair("f16x2", 32, F16), Pair("bf16x2", 32, BF16)

INTEGERS = (U32, S32, U64, S64, U16, S16)
"""The integer types that have arithmetic. Bytes are only loaded, stored and converted."""
FLOATS: tuple[Float | Pair, ...] = (F32, F64, F16, F16X2, BF16, BF16X2)
TYPES = {each.name: each for each in (*INTEGERS, U8, S8, B16, B32, B64, AMOUNT, PRED, *FLOATS)}
