"""Data for the scatter, in which every source row may land on one destination row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reference_kernels.model.contract import Array, Buffer
from reference_kernels.model.data import (
    Data,
    LastBlock,
    Ranges,
    bytes_moved_in_a_row,
    largest_exponent,
)
from reference_kernels.model.edges import keep_one_term
from reference_kernels.scatter.contract import ScatterContract


class ScatterData(Data[ScatterContract]):
    added_input = 1

    def ranges(self, dtype: str) -> Ranges:
        return Ranges(2**24 // (self.contract.geometry.rows + 1), largest_exponent(dtype) - 32)

    def floats(self, buffer: Buffer, kind: str, turn: int, rng: np.random.Generator) -> Array:
        values = super().floats(buffer, kind, turn, rng)
        if kind == "one-hot" and buffer.name == "source":
            keep_one_term(values.T, turn, rng)
        return values

    def rows_indexed_by(self, buffer: Buffer) -> int | None:
        return self.contract.geometry.destination_rows if buffer.name == "ids" else None

    def bytes_moved(self, arguments: Sequence[Any]) -> int:
        destination = self.contract.arguments[0]
        missed = destination.rows - len(np.unique(arguments[-1]))
        return super().bytes_moved(arguments) - missed * bytes_moved_in_a_row(destination)

    def last_block(self, output: Array, *inputs: Array) -> LastBlock:
        (source, ids), geometry = inputs, self.contract.geometry
        source[-1] = wanted = np.arange(geometry.width) + 1
        ids[0, -1] = geometry.destination_rows - 1
        return LastBlock(output[-1], wanted)
