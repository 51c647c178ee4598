"""How the matrices of a tensor-core product lie in a warp's registers.

Lane 4g + t holds, in each register, neighbours from row g of an 8-row matrix: the t-th quarter of
that row. A's matrices go down and then across, B's go along k, and C's go down.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance.emulator.native import Table
from conformance.emulator.numerics.tensor_core import COLUMNS
from conformance.emulator.step import Step
from conformance.emulator.values import (
    ALL,
    LANES,
    Array,
    UndefinedMask,
    Value,
    either,
    select,
    spoiling,
    spread,
    within,
)
from encoder.arch.limits import WARP

_PACKED_SIDES = {0: 0xFFFF, 1: 0xFFFF0000}
Elements = Callable[[Sequence[Array]], list[Array]]
"""From the registers that hold one 8-row matrix to each lane's neighbours in it."""


def row_major(neighbours: Sequence[Array]) -> Array:
    """Those of one 8-row matrix, as its elements in order."""
    order = np.arange(WARP * len(neighbours)).reshape(-1, WARP).T.ravel()
    return np.concatenate(neighbours)[order]


def split(words: Sequence[Any], parts: int) -> list[Sequence[Any]]:
    size = len(words) // parts
    return [words[at : at + size] for at in range(0, len(words), size)]


def put(tile: Table, part: int, values: Array) -> None:
    """Fills one of a tile's equal parts, whatever the type of the values."""
    Table(tile.address, values.dtype).put(part * len(values), values)


def put_like_a(tile: Table, matrices: Sequence[Sequence[Array]], downs: int) -> None:
    """Each lane's neighbours in each of A's matrices, as 8 rows for each of `downs`."""
    for down in range(downs):
        across = [*map(row_major, matrices[down::downs])]
        order = np.arange(len(across) * len(across[0])).reshape(len(across), 8, -1)
        put(tile, down, np.concatenate(across)[order.swapaxes(0, 1).ravel()])


class Fragments:
    """Moves the operands into the machine's tiles, and the result out of them.

    An element of the result is undefined if anything in its row of A or its column of B is. More
    that it depends on can be added to `of_rows` and `of_columns`, in the lanes that have its line.
    """

    def __init__(self, step: Step, a: Elements, b: Elements, c: Elements, wide: int = 1) -> None:
        """`wide` is how many registers one element takes."""
        step.require_whole_warp()
        self._step, tiles = step, step.machine.tiles
        self.downs = 2 if step.modifier("shape").startswith("16") else 1
        of_a, of_b = (self._matrices(name, wide) for name in "ab")
        self.acrosses = len(of_a) // self.downs
        self.of_rows = [
            either(*(word.undefined_mask for each in of_a[down :: self.downs] for word in each))
            for down in range(self.downs)
        ]
        self.of_columns = either(*(word.undefined_mask for each in of_b for word in each))
        self._c = self._accumulator()

        neighbours = [a([word.bits for word in each]) for each in of_a]
        self.neighbours = len(neighbours[0])
        self.depth = 4 * self.neighbours * self.acrosses
        put_like_a(tiles.a, neighbours, self.downs)
        for along, words in enumerate(of_b):
            matrix = row_major(b([word.bits for word in words]))
            put(tiles.b, along, matrix[np.arange(len(matrix)).reshape(COLUMNS, -1).T.ravel()])
        for down, words in enumerate(split(self._c, self.downs)):
            put(tiles.c, down, row_major(c([word.bits for word in words])))

    def _words(self, name: str) -> list[Value]:
        return [self._step.peek(name, word) for word in self._step.words_in(name)]

    def _matrices(self, name: str, wide: int) -> list[Sequence[Value]]:
        words = self._words(name)
        return split(words, len(words) // wide)

    def _accumulator(self) -> list[Value]:
        """Assumed, from how cuBLAS uses it: where `adds_c` is false, C counts as zero."""
        if "adds_c" not in self._step.operands:
            return self._words("c")
        adds, unknown = self._step.peek("adds_c")
        self.of_columns = either(self.of_columns, spoiling(unknown))
        return [select(adds, word, Value(spread(0))) for word in self._words("c")]

    def write(self, dtype: type, words: Callable[[Array, Array], Sequence[Array]]) -> None:
        """`words` makes a lane's registers from its two neighbours in the result."""
        totals = Table(self._step.machine.tiles.c.address, dtype)
        for down in range(self.downs):
            matrix = totals.lanes(2 * WARP * down, 2 * WARP)
            registers = words(matrix[0::2], matrix[1::2])
            per_element = max(len(registers) // 2, 1)
            for at, bits in enumerate(registers):
                parts = {at // per_element: ALL} if registers[1:] else _PACKED_SIDES
                word = down * len(registers) + at
                own = self._c[word - word % per_element :][:per_element]
                c = either(*(each.undefined_mask for each in own))
                undefined = (self._undefined(c, down, *part) for part in parts.items())
                self._step.write_value("d", Value(bits, either(*undefined)), word)

    def _undefined(self, c: UndefinedMask, down: int, side: int, bits: int) -> UndefinedMask:
        sources = (self.of_rows[down], LANES >> 2), (self.of_columns, 2 * (LANES & 3) + side)
        quarters = (
            undefined[4 * line + quarter]
            for undefined, line in sources
            if undefined is not None
            for quarter in range(4)
        )
        return spoiling(either(within(c, bits), *quarters), bits)
