"""How the tuned product divides its work."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from reference_kernels.matmul.shape import Shape
from reference_kernels.model.refusal import Refused

_SIZES = (128, 64, 32)
_STATIC_SHARED_BYTES = 48 * 1024
_ENOUGH_BLOCKS = 128
"""Assumed: about one for each multiprocessor of a large GPU."""


@dataclass(frozen=True)
class Tiling:
    """A block's tile of C, its warps along each side, and the 32s of k that it keeps in flight."""

    rows: int
    columns: int
    warp_rows: int
    warp_columns: int
    stages: int

    @property
    def threads(self) -> int:
        return 32 * self.warp_rows * self.warp_columns

    @property
    def stage_bytes(self) -> int:
        return 2 * 32 * (self.rows + self.columns)

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}_w{self.warp_rows}x{self.warp_columns}_s{self.stages}"

    def problem(self, shape: Shape) -> str | None:
        sides = (self.rows, self.warp_rows, shape.m), (self.columns, self.warp_columns, shape.n)
        for size, warps, extent in sides:
            if size not in _SIZES or extent % size:
                return f"a tile's side must be 32, 64 or 128 and divide {extent}, and is {size}"
            if size not in (16 * warps, 32 * warps, 64 * warps):
                return f"a warp must take 16, 32 or 64 of a side, and {warps} share {size}"
            if not size <= self.threads <= 4 * size:
                return f"a side of {size} needs {size} to {4 * size} threads, not {self.threads}"
        if not 2 <= self.stages <= (most := _STATIC_SHARED_BYTES // self.stage_bytes):
            return f"2 to {most} stages fit in shared memory, and not {self.stages}"
        return None

    def require_fit(self, shape: Shape) -> None:
        if problem := self.problem(shape):
            nearest = {"tiling": default_tiling(shape)}
            raise Refused("InvalidTiling", "tiling", problem, value=self, nearest=nearest)


def tilings(shape: Shape) -> Iterator[Tiling]:
    """Every tiling that can serve a shape."""
    everything = product(_SIZES, _SIZES, (1, 2, 4), (1, 2, 4), (2, 3, 4))
    return (each for each in (Tiling(*values) for values in everything) if not each.problem(shape))


def default_tiling(shape: Shape) -> Tiling:
    """The largest tile that leaves enough blocks, since it loads least for each product."""
    fitting = [(r, c) for r, c in product(_SIZES, _SIZES) if shape.m % r == shape.n % c == 0]
    fitting.sort(key=lambda tile: (-tile[0] * tile[1], abs(tile[0] - tile[1])))
    elements = shape.group_count * shape.m * shape.n
    rows, columns = next(
        (t for t in fitting if elements >= _ENOUGH_BLOCKS * t[0] * t[1]), fitting[-1]
    )
    return Tiling(rows, columns, 2, 2, stages=3)
