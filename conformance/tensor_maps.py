"""A tensor map: what it says, the rules that the driver holds it to, and its 128 bytes.

The places of the fields were measured on ptxas's lowering of `tensormap.replace`. The rules are
published with `cuTensorMapEncodeTiled`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

MAP_BYTES = 128
MAP_ALIGNMENT = 64
"""What a copy needs. The C type asks for all of MAP_BYTES."""
USED_BYTES = 64
MAX_RANK = 5
PIECE = 16
"""The bytes that a bulk copy moves at a time. Addresses, strides and rows are multiples of it."""
SWIZZLES = (0, 32, 64, 128)
INTERLEAVES = (0, 16, 32)
_MAX_BOX, _MAX_STEP = 256, 8
_MAX_BOX_BYTES = 228 * 1024


class Element(NamedTuple):
    """`code` is its number in a map, and `name` in CUtensorMapDataType."""

    name: str
    size: int
    code: int
    is_tf32: bool = False

    @property
    def is_float(self) -> bool:
        return "FLOAT" in self.name


ELEMENTS = {
    each.name: each
    for each in (
        Element("UINT8", 1, 0),
        Element("UINT16", 2, 1),
        Element("UINT32", 4, 2),
        Element("INT32", 4, 3),
        Element("UINT64", 8, 4),
        Element("INT64", 8, 5),
        Element("FLOAT16", 2, 6),
        Element("FLOAT32", 4, 7),
        Element("FLOAT64", 8, 9),
        Element("BFLOAT16", 2, 10),
        Element("FLOAT32_FTZ", 4, 8),
        Element("TFLOAT32", 4, 7, is_tf32=True),
        Element("TFLOAT32_FTZ", 4, 8, is_tf32=True),
    )
}
"""In the driver's order."""


class _MapField(NamedTuple):
    """`width` bits from bit `at`. There is one for each dimension, `step` bits apart."""

    at: int
    width: int
    step: int = 0

    def of(self, bits: int, dimension: int = 0) -> int:
        return bits >> self.at + self.step * dimension & (1 << self.width) - 1

    def holding(self, *values: int) -> int:
        ones = (1 << self.width) - 1
        return sum((each & ones) << self.at + self.step * at for at, each in enumerate(values))


_ADDRESS, _IS_IM2COL = _MapField(0, 64), _MapField(64, 1)
_RANK, _TYPE = _MapField(68, 3), _MapField(71, 4)
_INTERLEAVE, _SWIZZLE = _MapField(75, 2), _MapField(77, 2)
_NAN, _TF32 = _MapField(79, 1), _MapField(80, 1)
_STRIDES, _HIGH_STRIDES = _MapField(96, 32, 32), _MapField(224, 4, 4)
_SIZES, _STEPS, _BOX = _MapField(256, 32, 32), _MapField(416, 3, 3), _MapField(440, 8, 8)


class UnknownMap(ValueError):
    """Bytes that are no map of tiles of a known type."""


@dataclass(frozen=True, kw_only=True)
class TensorMap:
    """Dimensions go innermost first, as the driver has them, and the innermost has no stride.

    Strides are in bytes. `steps` are the driver's element strides.
    """

    element: Element
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...]
    swizzle: int = 0
    interleave: int = 0
    fills_nan: bool = False
    address: int = 0

    @property
    def row_bytes(self) -> int:
        return self.box[0] * self.element.size

    @property
    def counts(self) -> tuple[int, ...]:
        """How many elements a copy takes along each dimension."""
        return tuple(-(-size // step) for size, step in zip(self.box, self.steps, strict=True))

    def broken_rule(self) -> str | None:
        """Why the driver would refuse it, if it would. Axes are numbered as NumPy does."""
        if not 1 <= (rank := len(self.sizes)) <= MAX_RANK:
            return f"a map has 1 to {MAX_RANK} axes, and this has {rank}"
        if past := self.address % PIECE:
            return f"its address must be a multiple of {PIECE}, and lies {past} bytes past one"
        for what, values, most in (
            ("the size", self.sizes, 2**32),
            ("the box", self.box, _MAX_BOX),
            ("the element stride", self.steps, _MAX_STEP),
        ):
            for axis, value in enumerate(reversed(values)):
                if not 1 <= value <= most:
                    return f"{what} along axis {axis} must be from 1 to {most}, and is {value}"
        for axis, stride in enumerate(reversed(self.strides)):
            if stride % PIECE or not 0 <= stride < 2**40:
                return (
                    f"the stride of axis {axis} must be a multiple of {PIECE} bytes from 0 to "
                    f"below 2^40, and is {stride}"
                )
        return self._broken_rule_of_box()

    def _broken_rule_of_box(self) -> str | None:
        row = f"a row of the box has {self.row_bytes} bytes"
        if self.swizzle not in SWIZZLES:
            return f"the swizzle must be 0, 32, 64 or 128 bytes, and is {self.swizzle}"
        if self.row_bytes % PIECE:
            return f"{row}, and must have a multiple of {PIECE}"
        if self.swizzle and self.row_bytes > self.swizzle:
            return f"{row}, and must be no wider than its swizzle of {self.swizzle}"
        if (size := math.prod(self.counts) * self.element.size) > _MAX_BOX_BYTES:
            return f"the box has {size} bytes, and shared memory has {_MAX_BOX_BYTES}"
        if self.fills_nan and not self.element.is_float:
            return (
                f"only floats of 16 bits or more fill with NaN, and these are {self.element.name}"
            )
        return None

    def packed(self) -> bytes:
        """For a map that breaks no rule."""
        bits = _ADDRESS.holding(self.address) | _RANK.holding(len(self.sizes) - 1)
        bits |= _TYPE.holding(self.element.code) | _TF32.holding(self.element.is_tf32)
        bits |= _INTERLEAVE.holding(INTERLEAVES.index(self.interleave))
        bits |= _SWIZZLE.holding(SWIZZLES.index(self.swizzle)) | _NAN.holding(self.fills_nan)
        bits |= _STRIDES.holding(*(each // PIECE for each in self.strides))
        bits |= _HIGH_STRIDES.holding(*(each // PIECE >> 32 for each in self.strides))
        for field, values in ((_SIZES, self.sizes), (_STEPS, self.steps), (_BOX, self.box)):
            bits |= field.holding(*(each - 1 for each in values))
        return bits.to_bytes(MAP_BYTES, "little")

    @classmethod
    def unpacked(cls, contents: bytes) -> "TensorMap":
        bits = int.from_bytes(contents[:USED_BYTES], "little")
        kind, dimensions = (_TYPE.of(bits), _TF32.of(bits)), range(_RANK.of(bits) + 1)
        element = next((each for each in ELEMENTS.values() if each[2:] == kind), None)
        if _IS_IM2COL.of(bits) or not element or _INTERLEAVE.of(bits) >= len(INTERLEAVES):
            raise UnknownMap("it is no map of tiles whose elements have 1 to 8 bytes")
        sizes, steps, box = (
            tuple(field.of(bits, at) + 1 for at in dimensions) for field in (_SIZES, _STEPS, _BOX)
        )
        strides = (_HIGH_STRIDES.of(bits, at) << 32 | _STRIDES.of(bits, at) for at in dimensions)
        return cls(
            element=element,
            sizes=sizes,
            strides=tuple(PIECE * each for each in strides)[:-1],
            box=box,
            steps=steps,
            swizzle=SWIZZLES[_SWIZZLE.of(bits)],
            interleave=INTERLEAVES[_INTERLEAVE.of(bits)],
            fills_nan=bool(_NAN.of(bits)),
            address=_ADDRESS.of(bits),
        )
