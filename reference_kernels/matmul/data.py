"""Data for the matrix product."""

import math

import numpy as np

from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import TILE
from reference_kernels.model.contract import Array, Buffer
from reference_kernels.model.data import Data, LastBlock, Ranges, fill, largest_exponent
from reference_kernels.model.edges import keep_one_term

_K_ALONG_ROWS = {"ABt": ("left", "right"), "AB": ("left",), "AtB": ()}
"""For each orientation, the inputs whose stored rows run along k."""


class MatmulData(Data[MatmulContract]):
    """Inputs whose sums over k are exact where they can be. Bfloat16 is cut from float32."""

    multiplies_inputs = True
    # Integers pin every index exactly, and the bound on other data is wide at a large k.
    full_size_kinds = ("normal", "large integers")

    @property
    def _is_bfloat16(self) -> bool:
        return self.contract.dtype == "bfloat16"

    def ranges(self, dtype: str) -> Ranges:
        sums_exactly = math.isqrt((2**24 - 1) // self.contract.shape.k)
        held_exactly = 256 if self._is_bfloat16 else 2048
        return Ranges(min(held_exactly, sums_exactly), min(largest_exponent(dtype), 50))

    def floats(self, buffer: Buffer, kind: str, turn: int, rng: np.random.Generator) -> Array:
        shape, dtype = self.contract.shape, "float32" if self._is_bfloat16 else self.contract.dtype
        values = fill(kind, (buffer.rows, buffer.width), dtype, self.ranges(dtype), turn, rng)
        if kind == "one-hot" and buffer.name == ("right" if turn % 2 else "left"):
            along_rows = buffer.name in _K_ALONG_ROWS[shape.orientation]
            for plane in np.split(values, shape.group_count):
                keep_one_term(plane if along_rows else plane.T, turn // 2, rng)
        return values

    def stored(self, floats: Array) -> Array:
        return (floats.view(np.uint32) >> 16).astype(np.uint16) if self._is_bfloat16 else floats

    def last_block(self, output: Array, *inputs: Array) -> LastBlock:
        (left, right), orientation = inputs, self.contract.shape.orientation
        a, b = np.random.default_rng(0).integers(-3, 4, (2, TILE, TILE))
        left[-TILE:, -TILE:] = a.T if orientation == "AtB" else a
        right[-TILE:, -TILE:] = b.T if orientation == "ABt" else b
        return LastBlock(output[-TILE:, -TILE:], a @ b)
