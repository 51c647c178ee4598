"""Data for the update."""

import numpy as np

from reference_kernels.model.contract import Array, Buffer
from reference_kernels.model.data import Data, LastBlock
from reference_kernels.model.edges import keep_one_term
from reference_kernels.update.contract import UpdateContract


class UpdateData(Data[UpdateContract]):
    def floats(self, buffer: Buffer, kind: str, turn: int, rng: np.random.Generator) -> Array:
        values = super().floats(buffer, kind, turn, rng)
        if kind == "one-hot" and buffer.name == "gradient":
            keep_one_term(values, turn, rng)
        return values

    def last_block(self, output: Array, *inputs: Array) -> LastBlock:
        (momentum, gradient), decay, rate = inputs, 0.5, 2
        output[0, -1], momentum[0, -1], gradient[0, -1] = 10, 4, 1
        return LastBlock(output[0, -1:], 10 - rate * (decay * 4 + 1), (decay, rate))
