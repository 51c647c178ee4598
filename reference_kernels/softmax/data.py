"""Data for softmax and its gradient, aimed at a row's maximum and its sum."""

import numpy as np

from reference_kernels.model.contract import Array, Buffer
from reference_kernels.model.data import Data, LastBlock, Ranges
from reference_kernels.model.edges import FAR, chosen_columns, edges, keep_one_term
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract

_POWERS = (0, 0.25, 0.5, 1, 2, 4, 16, 64)
_MOST_EQUAL = 2**15
"""One term in this many is still several times the bound of an exact sum."""


class SoftmaxData(Data[SoftmaxContract]):
    takes_row_maximum = True

    def floats(self, buffer: Buffer, kind: str, turn: int, rng: np.random.Generator) -> Array:
        rows, width = self.contract.rows, self.contract.width
        if kind == "exact":
            return _level_scores(rows, width, turn, rng).astype(np.float32)
        # With a row for each column, the usual peaked data already tries them all.
        if kind != "one-hot" and (kind != "peaked" or rows >= width):
            return super().floats(buffer, kind, turn, rng)
        scores = rng.standard_normal((rows, width))
        hot = np.arange(rows), chosen_columns(self.contract.visible().sum(axis=1), width, turn, rng)
        if kind == "peaked":
            scores[hot] += FAR
        else:
            scores -= FAR
            scores[hot] = 0
        return scores.astype(np.float32)

    def last_block(self, output: Array, *inputs: Array) -> LastBlock:
        (scores,), width = inputs, self.contract.width
        scores[-1, 1::2] = -np.inf
        return LastBlock(output[-1], np.resize([2 / width, 0], width))


class SoftmaxBackwardData(Data[SoftmaxBackwardContract]):
    multiplies_inputs = True

    def ranges(self, dtype: str) -> Ranges:
        return super().ranges(dtype)._replace(exponent=36)  # It multiplies three of its inputs.

    def floats(self, buffer: Buffer, kind: str, turn: int, rng: np.random.Generator) -> Array:
        values = super().floats(buffer, kind, turn, rng)
        if kind == "one-hot" and buffer.name == "adjoints":
            keep_one_term(values, turn, rng)
        return values

    def last_block(self, output: Array, *inputs: Array) -> LastBlock:
        probabilities, adjoints = inputs
        probabilities[-1] = adjoints[-1] = 1
        return LastBlock(output[-1], 1 - self.contract.width)


def _level_scores(rows: int, width: int, turn: int, rng: np.random.Generator) -> Array:
    """Rows of zeros; then a few powers of two at the edges; then zeros in every so many columns."""
    scores = np.zeros((rows, width))
    shares = -(-width // _MOST_EQUAL)
    for at, row in enumerate(scores, start=turn * rows):
        step = at % (max(shares, 2) + 2)
        if step == 1:
            few = [*edges(width)[:16]]
            row[:] = -FAR
            row[few] = -np.resize(rng.permutation(_POWERS), len(few))
        elif step:
            row[np.arange(width) % max(shares, 2) != step - 2] = -FAR
    return scores
