"""A warp's values, which know whether they are defined.

An array here has an element for each lane. It is NumPy's when a meaning runs in Python, and stands
for a vector register while one is compiled. A set of lanes is an integer with a bit for each.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from conformance.emulator.native import as_lanes, is_compiling, packed
from encoder.arch.limits import WARP

Array = Any
Mask = Any
UndefinedMask = Any
"""For each lane, 0 or 64 bits: an origin, the flag USED, and which of the value's bits are
undefined. None if all lanes are known to be defined."""

LANES: NDArray[np.uint32] = np.arange(WARP, dtype=np.uint32)
ALL: int = 2**WARP - 1
GARBAGE = 0xFFFFFFFF
"""The bits of an undefined word. As any float they are NaN, so they spoil what they reach."""
USED, ORIGIN_AT = 1 << 32, 33
"""The flag says that the undefined bits have been computed on, and not only copied."""


class Value(NamedTuple):
    """A register or predicate across a warp."""

    bits: Array
    undefined_mask: UndefinedMask = None


def spread(value: Any, dtype: DTypeLike = np.uint32) -> Array:
    """One number in every lane."""
    if is_compiling():
        return as_lanes(value, dtype, WARP)
    return np.broadcast_to(value, WARP).astype(dtype)


def to_mask(lanes: int) -> Mask:
    return spread(lanes) & 1 << LANES != 0


def ballot(mask: Mask) -> int:
    """The lanes in which it holds."""
    if isinstance(mask, np.ndarray):
        return int.from_bytes(np.packbits(mask, bitorder="little"), "little")
    return packed(mask)  # type: ignore[no-any-return]


def coordinates(serial: Any, sizes: Any) -> tuple[Any, Any, Any]:
    """Of a block in its grid, or of threads in their block."""
    rest = serial // sizes[0]
    return serial % sizes[0], rest % sizes[1], rest // sizes[1]


def joined(low: Array, high: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


def either(*masks: UndefinedMask) -> UndefinedMask:
    result = None
    for each in masks:
        if each is not None:
            result = each if result is None else _both(result, each)
    return result


def _both(one: UndefinedMask, other: UndefinedMask) -> UndefinedMask:
    return np.maximum(one, other) | (one | other) & (USED | ALL)


def from_origin(origin: Any, bits: Any = ALL) -> Any:
    """One lane's part of a mask."""
    return origin << ORIGIN_AT | bits


def undefined_bits(undefined: UndefinedMask) -> Array:
    return spread(0) if undefined is None else undefined.astype(np.uint32)


def in_bits(undefined: UndefinedMask, bits: Array) -> UndefinedMask:
    """The same origins, for other bits."""
    return np.where(bits != 0, undefined >> 32 << 32 | bits.astype(np.uint32), 0)


def within(undefined: UndefinedMask, bits: Any) -> UndefinedMask:
    """For a use of only some bits of a value."""
    return None if undefined is None else in_bits(undefined, undefined_bits(undefined) & bits)


def spoiling(undefined: UndefinedMask, bits: int = ALL) -> UndefinedMask:
    """For some bits of a result, each of which depends on all of a source."""
    return (
        None
        if undefined is None
        else np.where(undefined, undefined & 2**64 - 1 - ALL | USED | bits, 0)
    )


def only_where(mask: Mask, undefined: UndefinedMask) -> UndefinedMask:
    return None if undefined is None else np.where(mask, undefined, 0)


def select(mask: Mask, chosen: Value, otherwise: Value) -> Value:
    """Only the value that a lane takes decides whether its result is defined."""
    return Value(
        np.where(mask, chosen.bits, otherwise.bits),
        either(
            only_where(mask, chosen.undefined_mask), only_where(~mask, otherwise.undefined_mask)
        ),
    )


def from_lanes(value: Value, sources: Any) -> Value:
    """Each lane takes what the lane that it names holds."""
    bits, undefined = value
    return Value(bits[sources], None if undefined is None else undefined[sources])
