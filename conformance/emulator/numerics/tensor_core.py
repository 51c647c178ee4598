"""The tensor core's arithmetic, bit for bit: C += A B, in the machine's tiles.

It does not add floats like a chain of IEEE additions. It takes a block of exact products and the
accumulator, cuts each toward zero at a fixed distance below the largest exponent, and adds them
exactly. The sum is then cut toward zero to FP32, or rounded to the nearest FP16.
`Arch.tensor_core` has the parameters.

`depth` counts the elements that a row of A holds. In a sparse product, a block is assumed to have
as many of those as it has in a dense one.
"""

from typing import Any, NamedTuple

import numpy as np

from conformance.emulator.native import Table, as_lanes, inline, routine, scratch
from conformance.emulator.numerics.arithmetic import with_nan_of
from conformance.emulator.numerics.narrow import TYPES
from conformance.emulator.numerics.rounding import F16, F32, fused, in_mode, power_of_two, rounded
from conformance.emulator.state import AdderState, MachineState, Tiles
from conformance.emulator.values import Array, ballot
from encoder.arch.limits import WARP
from encoder.arch.tensor_cores import PACKED_FP4, Adder, TensorCore

ROWS, COLUMNS = 16, 8
_NO_EXPONENT = -1000
_FP4_GROUP = 16


class FloatProduct(NamedTuple):
    """The types of A, B and C, and how the tiles are filled."""

    a: str
    b: str
    c: str
    depth: int
    is_sparse: bool
    scale_type: str = ""
    scales: int = 0
    """How many a row of A has, and a column of B."""
    columns: int = COLUMNS

    @property
    def exact(self) -> type:
        """What holds a product exactly. Only a few can leave the range of a binary32."""
        return np.float64 if self.scales or self.a in ("BF16", "TF32") else np.float32


def install(machine: MachineState, core: TensorCore) -> None:
    for state, adder in ((machine.halves_adder, core.halves), (machine.fp8_adder, core.fp8)):
        for name, figure in vars(adder).items():
            setattr(state, name, figure)


def _floats(tile: Table) -> Table:
    return Table(tile.address, np.float32)


def _row_of_b(tiles: Tiles, at: int, k: int, is_sparse: bool, columns: int) -> int:
    """Where the row starts that meets element `k` of the row of A which starts `at`."""
    return columns * (tiles.positions[at + k] if is_sparse else k)


def _exponents(values: Array, kind: str) -> Array:
    """A subnormal counts as having the lowest exponent of its type."""
    lowest = (F32 if kind == "F32" else TYPES[kind].format).lowest_exponent
    exponents = np.maximum((values.view(np.int32) >> 23 & 0xFF) - 127, lowest)
    return np.where(values == 0, _NO_EXPONENT, exponents)


@inline
def _measure(values: Table, exponents: Table, kind: str) -> int:
    """Fills in the exponents, and says whether any value is infinite or NaN."""
    unusual = 0
    for at in range(0, exponents.count, WARP):
        some = values.lanes(at, WARP)
        exponents.put(at, _exponents(some, kind))
        unusual |= ballot(~np.isfinite(some))
    return unusual


def _products(tiles: Tiles, at: int, k: int, product: FloatProduct, dtype: type) -> Array:
    b = _floats(tiles.b).lanes(
        _row_of_b(tiles, at, k, product.is_sparse, product.columns), product.columns
    )
    return _floats(tiles.a).lanes(at + k, 1).astype(dtype) * b.astype(dtype)


def _scales(tiles: Tiles, row: int, run: int, kind: str) -> tuple[Array, Array]:
    """For one run of k, the product of a row's scale with each column's, and its exponent."""
    a = _floats(tiles.a_scales).lanes(run * ROWS + row, 1)
    b = _floats(tiles.b_scales).lanes(run * COLUMNS, COLUMNS)
    return a.astype(np.float64) * b, _exponents(a, kind) + _exponents(b, kind)


def _total(units: Array, c: Array, per_one: Array, kind: str, adder: Adder | AdderState) -> Array:
    """The next accumulator, given the cut terms in units of which `per_one` make 1."""
    exact = (units + np.trunc(c * per_one)) / per_one
    if kind == "F16":
        return rounded(exact, F16) + 0.0
    total = (exact.view(np.int64) & -1 << 52 - adder.sum_bits).view(np.float64)
    return (np.trunc(total * 2.0**149) * 2.0**-149 + 0.0).astype(np.float32)


def _unless_unusual(total: Array, plain: Array) -> Array:
    """IEEE arithmetic, which gave `plain`, has the right infinity or NaN wherever there is one."""
    return np.where(np.isfinite(plain), total, plain.astype(np.float32))


@routine
def multiply_floats(machine: MachineState, *, product: FloatProduct) -> None:
    """The tiles hold binary32s. If there are scales, a row or a column has one."""
    tiles, depth, is_sparse = machine.tiles, product.depth, product.is_sparse
    adder = machine.fp8_adder if TYPES[product.a].width <= 8 else machine.halves_adder
    totals, exact, columns = _floats(tiles.c), product.exact, product.columns
    of_a, of_b = scratch(np.int32, ROWS * depth), scratch(np.int32, (depth << is_sparse) * columns)
    unusual = _measure(_floats(tiles.a), of_a, product.a)
    unusual |= _measure(_floats(tiles.b), of_b, product.b)
    block = min(adder.block // (2 if product.a == "TF32" else 1), depth)
    for start in range(0, depth, block):
        for row in range(ROWS):
            c, at = totals.lanes(row * columns, columns), row * depth
            factor, shift = _scales(tiles, row, 0, "E8") if product.scales else (1.0, 0)
            largest = np.maximum(_exponents(c, product.c), adder.lowest_exponent)
            for k in range(start, start + block):
                of_row = of_b.lanes(_row_of_b(tiles, at, k, is_sparse, columns), columns)
                largest = np.maximum(largest, of_a.lanes(at + k, 1) + of_row + shift)
            per_one = power_of_two(adder.fraction_bits - largest)
            # The cap binds only where every product is zero. Sixteen terms below 2^27 fit an int32.
            capped = np.minimum(per_one * factor, float(np.finfo(exact).max)).astype(exact)
            units = as_lanes(0, np.int32 if depth <= 16 else np.int64, columns)
            for k in range(start, start + block):
                units += (_products(tiles, at, k, product, exact) * capped).astype(np.int32)
            total = _total(units, c, per_one, product.c, adder)
            if unusual or ballot(~np.isfinite(c * factor)):
                plain = c.astype(np.float64)
                for k in range(start, start + block):
                    plain += _products(tiles, at, k, product, np.float64) * factor
                total = _unless_unusual(total, plain)
            totals.put(row * columns, total)


@routine
def multiply_packed_fp4(machine: MachineState, *, product: FloatProduct) -> None:
    """A term has the exponent of its scales, however large the sum that they multiply."""
    tiles, totals = machine.tiles, _floats(machine.tiles.c)
    terms = scratch(np.float64, PACKED_FP4.block * COLUMNS)
    for row in range(ROWS):
        c = totals.lanes(row * COLUMNS, COLUMNS)
        largest = np.maximum(_exponents(c, "F32"), PACKED_FP4.lowest_exponent)
        plain = c.astype(np.float64)
        for group in range(PACKED_FP4.block):
            sums = np.zeros_like(c)
            for k in range(group * _FP4_GROUP, (group + 1) * _FP4_GROUP):
                sums += _products(tiles, row * product.depth, k, product, np.float32)
            run = group * product.scales // PACKED_FP4.block
            factor, exponent = _scales(tiles, row, run, product.scale_type)
            largest = np.where(sums == 0, largest, np.maximum(largest, exponent))
            terms.put(group * COLUMNS, sums * factor)
            plain += sums * factor
        per_one = power_of_two(PACKED_FP4.fraction_bits - largest)
        units = np.zeros_like(per_one)
        for group in range(PACKED_FP4.block):
            units += np.trunc(terms.lanes(group * COLUMNS, COLUMNS) * per_one)
        total = _total(units, c, per_one, "F32", PACKED_FP4)
        totals.put(row * COLUMNS, _unless_unusual(total, plain))


_TERMS: dict[str, Any] = {
    "": np.multiply,
    "AND": lambda a, b: np.bitwise_count(a & b),
    "XOR": lambda a, b: np.bitwise_count(a ^ b),
}


@routine
def multiply_integers(
    machine: MachineState,
    rows: int,
    depth: int,
    saturates: int,
    *,
    is_sparse: bool,
    logic: str,
    columns: int,
) -> None:
    """With `logic`, an element is a word of 32 bits, and what is added is a count of ones."""
    tiles = machine.tiles
    for row in range(rows):
        products = np.zeros_like(tiles.c.lanes(0, columns))
        for k in range(depth):
            b = tiles.b.lanes(_row_of_b(tiles, row * depth, k, is_sparse, columns), columns)
            products += _TERMS[logic](tiles.a.lanes(row * depth + k, 1), b)
        c = tiles.c.lanes(row * columns, columns)
        total = c.view(np.int32).astype(np.int64) + products.view(np.int32)
        tiles.c.put(row * columns, np.clip(total, -(2**31), 2**31 - 1) if saturates else total)


@routine
def multiply_doubles(machine: MachineState, rows: int, depth: int, *, mode: str) -> None:
    """Published: a chain of fused operations along k."""
    tiles = machine.tiles
    a, b = Table(tiles.a.address, np.float64), Table(tiles.b.address, np.float64)
    totals = Table(tiles.c.address, np.float64)
    for row in range(rows):
        for k in range(depth):
            x = a.lanes(row * depth + k, 1)[np.zeros(COLUMNS, int)]
            y, c = b.lanes(k * COLUMNS, COLUMNS), totals.lanes(row * COLUMNS, COLUMNS)
            total = in_mode(mode, fused, x, y, c)
            totals.put(row * COLUMNS, with_nan_of(total, x, y, x * y, c))
