"""Matrix products on the tensor core.

Lane 4g + t holds, in each register, neighbours from row g of an 8-row matrix: the t-th quarter of
that row. A's matrices go down and then across, B's go along k, and C's go down.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance.emulator.native import Table, routine
from conformance.emulator.numerics.arithmetic import result_bits, with_nan_of
from conformance.emulator.numerics.rounding import BF16, F16, fused, half_bits, half_values, rounded
from conformance.emulator.numerics.tensor_core import COLUMNS, multiply_accumulate
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import MachineState
from conformance.emulator.step import Step
from conformance.emulator.values import (
    ALL,
    LANES,
    Array,
    UndefinedMask,
    Value,
    either,
    joined,
    spoiling,
    within,
)
from encoder.arch.limits import WARP

_PACKED_SIDES = {0: 0xFFFF, 1: 0xFFFF0000}
Elements = Callable[[Sequence[Array]], list[Array]]
"""From the registers that hold one 8-row matrix to each lane's neighbours in it."""


def _row_major(neighbours: Sequence[Array]) -> Array:
    """Those of one 8-row matrix, as its elements in order."""
    order = np.arange(WARP * len(neighbours)).reshape(-1, WARP).T.ravel()
    return np.concatenate(neighbours)[order]


def _split(words: Sequence[Any], parts: int) -> list[Sequence[Any]]:
    size = len(words) // parts
    return [words[at : at + size] for at in range(0, len(words), size)]


class _Fragments:
    """Moves the operands into the machine's tiles, and the result out of them."""

    def __init__(self, step: Step, a: Elements, b: Elements, c: Elements, wide: int = 1) -> None:
        """`wide` is how many registers one element takes."""
        step.require_whole_warp()
        self._step = step
        spans = {slot.name: slot.span(()) for slot in step.instruction.form.slots}
        self._words = {
            name: [step.peek(name, word) for word in range(spans[name])] for name in "abc"
        }
        self.downs = 2 if step.modifier("shape").startswith("16") else 1

        def matrices(name: str, elements: Elements, count: int) -> list[Array]:
            words = [value.bits for value in self._words[name]]
            return [_row_major(elements(each)) for each in _split(words, count)]

        of_b = matrices("b", b, spans["b"] // wide)
        self.depth = len(of_b) * len(of_b[0]) // COLUMNS
        tiles, of_a = step.machine.tiles, matrices("a", a, spans["a"] // wide)
        for down in range(self.downs):
            across = of_a[down :: self.downs]
            order = np.arange(8 * self.depth).reshape(len(across), 8, -1).swapaxes(0, 1).ravel()
            self._put(tiles.a, down, np.concatenate(across)[order])
        for along, matrix in enumerate(of_b):
            self._put(tiles.b, along, matrix[np.arange(len(matrix)).reshape(8, -1).T.ravel()])
        for down, matrix in enumerate(matrices("c", c, self.downs)):
            self._put(tiles.c, down, matrix)

    @staticmethod
    def _put(tile: Table, part: int, values: Array) -> None:
        Table(tile.address, values.dtype).put(part * len(values), values)

    def write(self, dtype: type, words: Callable[[Array, Array], Sequence[Array]]) -> None:
        """`words` makes a lane's registers from its two neighbours in the result."""
        totals = Table(self._step.machine.tiles.c.address, dtype)
        for down in range(self.downs):
            matrix = totals.lanes(2 * WARP * down, 2 * WARP)
            registers = words(matrix[0::2], matrix[1::2])
            for at, bits in enumerate(registers):
                parts = {2 * at // len(registers): ALL} if registers[1:] else _PACKED_SIDES
                word = down * len(registers) + at
                undefined = (self._undefined(word, down, *part) for part in parts.items())
                self._step.write_value("d", Value(bits, either(*undefined)), word)

    def _undefined(self, word: int, down: int, side: int, bits: int) -> UndefinedMask:
        """An element depends on its own row of A and its own column of B, and on nothing else."""
        a, b, c = ([each.undefined_mask for each in self._words[name]] for name in "abc")
        sources = (either(*a[down :: self.downs]), LANES >> 2), (either(*b), 2 * (LANES & 3) + side)
        quarters = (
            undefined[4 * line + quarter]
            for undefined, line in sources
            if undefined is not None
            for quarter in range(4)
        )
        return spoiling(either(within(c[word], bits), *quarters), bits)


def _halves(kind: str) -> Elements:
    of = BF16 if kind == "BF16" else F16
    return lambda words: [half_values(words[0] >> shift, of) for shift in (0, 16)]


def _singles(words: Sequence[Array]) -> list[Array]:
    return [each.view(np.float32) for each in words]


def _tensor_floats(words: Sequence[Array]) -> list[Array]:
    return _singles([words[0] >> 13 << 13])


def _packed_halves(low: Array, high: Array) -> list[Array]:
    return [half_bits(rounded(high, F16), F16) << 16 | half_bits(rounded(low, F16), F16)]


@executes("HMMA")
def hmma(step: Step) -> None:
    """An FP16 result is assumed to be the FP32 one, rounded to nearest."""
    kind, narrow = step.modifier("type"), step.modifier("accumulator") == "F16"
    factors = _tensor_floats if kind == "TF32" else _halves(kind)
    fragments = _Fragments(step, factors, factors, _halves("F16") if narrow else _singles)
    multiply_accumulate(step.machine, kind=kind, depth=fragments.depth)
    fragments.write(
        np.float32, _packed_halves if narrow else lambda *pair: [*map(result_bits, pair)]
    )


def _bytes(kind: str) -> Elements:
    dtype = np.int32 if kind == "S8" else np.uint32
    return lambda words: [
        (words[0].view(dtype) << shift >> 24).view(np.int32) for shift in (24, 16, 8, 0)
    ]


@routine
def _multiply_integers(machine: MachineState, rows: int, depth: int, saturates: int) -> None:
    tiles = machine.tiles
    for row in range(rows):
        products = np.zeros_like(tiles.c.lanes(0, COLUMNS))
        for k in range(depth):
            products += tiles.a.lanes(row * depth + k, 1) * tiles.b.lanes(k * COLUMNS, COLUMNS)
        c = tiles.c.lanes(row * COLUMNS, COLUMNS)
        total = c.view(np.int32).astype(np.int64) + products.view(np.int32)
        tiles.c.put(row * COLUMNS, np.clip(total, -(2**31), 2**31 - 1) if saturates else total)


@executes("IMMA")
def imma(step: Step) -> None:
    fragments = _Fragments(
        step, _bytes(step.modifier("a_type")), _bytes(step.modifier("b_type")), list
    )
    _multiply_integers(step.machine, 8 * fragments.downs, fragments.depth, step.has("SAT"))
    fragments.write(np.uint32, lambda *pair: pair)


def _doubles(words: Sequence[Array]) -> list[Array]:
    return [joined(*pair).view(np.float64) for pair in _split(words, len(words) // 2)]


@routine
def _multiply_doubles(machine: MachineState, depth: int) -> None:
    tiles = machine.tiles
    a, b = Table(tiles.a.address, np.float64), Table(tiles.b.address, np.float64)
    totals = Table(tiles.c.address, np.float64)
    for row in range(8):
        for k in range(depth):
            x, y = (
                a.lanes(row * depth + k, 1)[np.zeros(COLUMNS, int)],
                b.lanes(k * COLUMNS, COLUMNS),
            )
            c = totals.lanes(row * COLUMNS, COLUMNS)
            totals.put(row * COLUMNS, with_nan_of(fused(x, y, c), x, y, x * y, c))


@executes("DMMA")
def dmma(step: Step) -> None:
    """Published: a chain of fused operations along k."""
    fragments = _Fragments(step, _doubles, _doubles, _doubles, wide=2)
    _multiply_doubles(step.machine, fragments.depth)
    fragments.write(np.uint64, lambda *pair: [each >> shift for each in pair for shift in (0, 32)])
