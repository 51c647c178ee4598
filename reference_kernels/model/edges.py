"""The columns at which kernels most often go wrong, so that test data can aim at them."""

from functools import lru_cache
from itertools import zip_longest

import numpy as np

from encoder.arch.limits import WARP
from reference_kernels.model.contract import Array

FAR = 200.0
"""A score this far below another adds nothing, and a maximum that misses the other overflows."""


@lru_cache(maxsize=512)
def edges(width: int) -> tuple[int, ...]:
    """The columns at which a loop or a reduction most often goes wrong, likeliest first."""

    def tail(step: int) -> list[int]:
        """The end of the last whole step, and the start of the last step, whole or partial."""
        return [width // step * step - 1, (width - 1) // step * step]

    def around(*boundaries: int) -> list[int]:
        return [column for each in boundaries for column in (each - 1, each)]

    powers = [2**power for power in range(1, width.bit_length())]
    columns = [width - 1, 0, *tail(WARP), *tail(4), *around(WARP, 1024, 256), width - 2, 1]
    columns += around(4, 128)
    columns += _other_lanes_and_warps([each for each in columns if 0 <= each < width], width)
    columns += [*around(*powers[-1:]), *tail(1024), *tail(256), *tail(128), *tail(8)]
    columns += [*around(*powers), *tail(512), *tail(64), *tail(4096), width // 2]
    columns += around(*range(WARP, min(width, 2**14) + 1, WARP))
    return tuple(dict.fromkeys(column for column in columns if 0 <= column < width))


def _other_lanes_and_warps(columns: list[int], width: int) -> list[int]:
    """Columns for the lanes and warps that have none yet, so each is among the first 45."""
    warps = range(min(max(width // WARP, 1), WARP))
    new_lanes = sorted({*range(WARP)} - {each % WARP for each in columns})
    new_warps = sorted({*warps} - {each // WARP % WARP for each in columns})
    return [WARP * warp + lane for warp, lane in zip_longest(new_warps, new_lanes, fillvalue=0)]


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


def keep_one_term(lines: Array, turn: int, rng: np.random.Generator) -> None:
    """Zeroes all but one element of each line, so that its sum is that one at full precision."""
    count, length = lines.shape
    kept = chosen_columns(np.full(count, length), length, turn, rng)
    lines[np.arange(length) != kept[:, None]] = 0
