"""Data that makes an error at one place large, and leaves the order of a sum no room."""

from functools import lru_cache
from itertools import zip_longest

import numpy as np

from reference_kernels.model.contract import Array

FAR = 200.0
"""A score this far below another adds nothing, and a maximum that misses the other overflows."""
_WARP = 32
_POWERS = (0, 0.25, 0.5, 1, 2, 4, 16, 64)
_MOST_EQUAL = 2**15
"""One term in this many is still several times the bound of an exact sum."""


@lru_cache(maxsize=512)
def edges(width: int) -> tuple[int, ...]:
    """The columns at which a loop or a reduction most often goes wrong, likeliest first."""

    def tail(step: int) -> list[int]:
        """The end of the last whole step, and the start of the last step, whole or partial."""
        return [width // step * step - 1, (width - 1) // step * step]

    def around(*boundaries: int) -> list[int]:
        return [column for each in boundaries for column in (each - 1, each)]

    powers = [2**power for power in range(1, width.bit_length())]
    columns = [width - 1, 0, *tail(_WARP), *tail(4), *around(_WARP, 1024, 256), width - 2, 1]
    columns += around(4, 128)
    columns += _other_lanes_and_warps([each for each in columns if 0 <= each < width], width)
    columns += [*around(*powers[-1:]), *tail(1024), *tail(256), *tail(128), *tail(8)]
    columns += [*around(*powers), *tail(512), *tail(64), *tail(4096), width // 2]
    columns += around(*range(_WARP, min(width, 2**14) + 1, _WARP))
    return tuple(dict.fromkeys(column for column in columns if 0 <= column < width))


def _other_lanes_and_warps(columns: list[int], width: int) -> list[int]:
    """So that every lane of a warp, and every warp of a block, has a column among the first 45."""
    warps = range(min(max(width // _WARP, 1), _WARP))
    new_lanes = sorted({*range(_WARP)} - {each % _WARP for each in columns})
    new_warps = sorted({*warps} - {each // _WARP % _WARP for each in columns})
    return [_WARP * warp + lane for warp, lane in zip_longest(new_warps, new_lanes, fillvalue=0)]


def chosen_columns(lengths: Array, width: int, turn: int, rng: np.random.Generator) -> Array:
    """One column for each row, of the first `lengths` that count there.

    Each turn takes the next edges, and once those are used up, any column. Where a mask ends the
    row, two turns in three go to the columns on either side of that end.
    """
    columns = []
    for row, length in enumerate(lengths.tolist()):
        own, at = edges(length), turn * len(lengths) + row
        if length < width:
            columns.append((length - 1, length, own[at // 3 % len(own)])[(row + turn) % 3])
        else:
            columns.append(own[at] if at < len(own) else int(rng.integers(length)))
    return np.array(columns)


def level_scores(rows: int, width: int, turn: int, rng: np.random.Generator) -> Array:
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
