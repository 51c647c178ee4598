"""HMMA's arithmetic, bit for bit.

A tensor core does not add like a chain of IEEE additions. It takes a block of exact products and
the accumulator, cuts each toward zero at a fixed distance below the largest exponent, adds them
exactly, and cuts the sum toward zero. `Arch.tensor_core` has the parameters.
"""

import numpy as np

from conformance.emulator.native import Table, as_lanes, inline, routine, scratch
from conformance.emulator.numerics.rounding import power_of_two
from conformance.emulator.state import MachineState
from conformance.emulator.values import Array, ballot
from encoder.arch.limits import WARP

ROWS, COLUMNS = 16, 8
_NO_EXPONENT = -1000
_BELOW_BINARY32 = 2**29 - 1
"""The fraction bits that a binary64 has and a binary32 lacks."""


def _exponents(values: Array, lowest: int) -> Array:
    """A subnormal counts as having the `lowest` exponent of its type."""
    exponents = np.maximum((values.view(np.int32) >> 23 & 0xFF) - 127, lowest)
    return np.where(values == 0, _NO_EXPONENT, exponents)


@inline
def _measure(values: Table, exponents: Table, count: int, lowest: int) -> int:
    """Fills in the exponents, and says whether any value is infinite or NaN."""
    unusual = 0
    for at in range(0, count, WARP):
        some = values.lanes(at, WARP)
        exponents.put(at, _exponents(some, lowest))
        unusual |= ballot(~np.isfinite(some))
    return unusual


def _products(a: Table, b: Table, at: int, k: int, dtype: type) -> Array:
    return a.lanes(at + k, 1).astype(dtype) * b.lanes(k * COLUMNS, COLUMNS).astype(dtype)


def _cut_total(units: Array, c: Array, scale: Array) -> Array:
    exact = (units + np.trunc(c * scale)) / scale
    total = (exact.view(np.int64) & ~_BELOW_BINARY32).view(np.float64)
    return (np.trunc(total * 2.0**149) * 2.0**-149 + 0.0).astype(np.float32)


@routine
def multiply_accumulate(machine: MachineState, *, kind: str, depth: int) -> None:
    """C += A B in the machine's tiles, which hold binary32s. `kind` is what A and B were."""
    tiles = machine.tiles
    a, b = Table(tiles.a.address, np.float32), Table(tiles.b.address, np.float32)
    totals = Table(tiles.c.address, np.float32)
    # Only BF16 and TF32 products can leave the range of a binary32.
    exact, lowest = (np.float32, -14) if kind == "F16" else (np.float64, -126)
    of_a, of_b = scratch(np.int32, ROWS * depth), scratch(np.int32, depth * COLUMNS)
    unusual = _measure(a, of_a, ROWS * depth, lowest) | _measure(b, of_b, depth * COLUMNS, lowest)
    block = min(machine.tensor_block // (2 if kind == "TF32" else 1), depth)
    for start in range(0, depth, block):
        for row in range(ROWS):
            c, at = totals.lanes(row * COLUMNS, COLUMNS), row * depth
            largest = np.maximum(_exponents(c, -126), machine.lowest_exponent)
            for k in range(start, start + block):
                sums = of_a.lanes(at + k, 1) + of_b.lanes(k * COLUMNS, COLUMNS)
                largest = np.maximum(largest, sums)
            scale = power_of_two(machine.fraction_bits - largest)
            # The cap binds only where every product is zero. Sixteen terms below 2^27 fit an int32.
            capped = np.minimum(scale, float(np.finfo(exact).max)).astype(exact)
            units = as_lanes(0, np.int32, COLUMNS)
            for k in range(start, start + block):
                units += (_products(a, b, at, k, exact) * capped).astype(np.int32)
            total = _cut_total(units, c, scale)
            if unusual or ballot(~np.isfinite(c)):
                # IEEE arithmetic gives the right infinity or NaN wherever there is one.
                plain = c.astype(np.float64)
                for k in range(start, start + block):
                    plain += _products(a, b, at, k, np.float64)
                total = np.where(np.isfinite(plain), total, plain.astype(np.float32))
            totals.put(row * COLUMNS, total)
