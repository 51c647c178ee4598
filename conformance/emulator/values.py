"""Values that know whether they are defined."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoder.arch.limits import WARP

Array = NDArray[Any]
Mask = NDArray[np.bool_]
UndefinedMask = NDArray[np.int32] | None
"""Per thread: 0 for a defined value, else the number of its origin. None when all are defined."""

GARBAGE = 0xFFFFFFFF
"""The bits of an undefined word. As any float they are NaN, so they spoil what they reach."""


class Value(NamedTuple):
    """A register or predicate across a batch's threads. Its arrays are never changed in place."""

    bits: Array
    undefined_mask: UndefinedMask = None


def joined(low: Array, high: Array) -> Array:
    return np.asarray(high.astype(np.uint64) << 32 | low)


def ballot(mask: Mask) -> Array:
    """One word for each warp, with a bit for each of its lanes."""
    return np.packbits(mask, bitorder="little").view(np.uint32)


def to_lanes(per_warp: Array) -> Array:
    return np.repeat(per_warp, WARP)


def leaders(mask: Mask) -> Array:
    """For each lane, the first of its warp that is in the mask."""
    return to_lanes(mask.reshape(-1, WARP).argmax(axis=1) + np.arange(0, len(mask), WARP))


def peers(keys: Array, among: Mask) -> Array:
    """For each lane, the bits of those in its warp that are `among` and have the same key."""
    rows = keys.reshape(-1, WARP)
    return ballot((rows[:, :, None] == rows[:, None]).reshape(-1)) & to_lanes(ballot(among))


def either(first: UndefinedMask, second: UndefinedMask) -> UndefinedMask:
    if first is None or second is None:
        return second if first is None else first
    return np.maximum(first, second)


def only_where(mask: Array, undefined: UndefinedMask) -> UndefinedMask:
    return None if undefined is None else settled(np.where(mask, undefined, np.int32(0)))


def settled(undefined: Array) -> UndefinedMask:
    return undefined if undefined.any() else None


def select(mask: Array, chosen: Value, otherwise: Value) -> Value:
    """Only the value that a thread takes decides whether its result is defined."""
    bits = np.where(mask, chosen.bits, otherwise.bits)
    if chosen.undefined_mask is None and otherwise.undefined_mask is None:
        return Value(bits)
    return Value(
        bits,
        either(
            only_where(mask, chosen.undefined_mask), only_where(~mask, otherwise.undefined_mask)
        ),
    )


class Origins:
    """Where undefined values came from, so that a fault can name the cause and not the symptom."""

    _OTHERS = 2**20
    """Unwritten registers are numbered below this."""

    def __init__(self, *, tracked: bool) -> None:
        self._tracked = tracked
        self._numbers: dict[str, int] = {}
        self.unsupported: set[str] = set()
        """The origins that are the emulator's lack, and not the kernel's fault."""

    def number(self, description: str, *, of_register: bool = False) -> int:
        """Zero, which means defined, if such values are not tracked."""
        if not self._tracked and description not in self.unsupported:
            return 0
        fresh = len(self._numbers) + 1 + (0 if of_register else self._OTHERS)
        return self._numbers.setdefault(description, fresh)

    def describe(self, number: int) -> str:
        return list(self._numbers)[number % self._OTHERS - 1]

    @classmethod
    def beyond_registers(cls, undefined: UndefinedMask) -> UndefinedMask:
        """The mask, less the lanes that are undefined only since a register was never written."""
        return None if undefined is None else only_where(undefined > cls._OTHERS, undefined)
