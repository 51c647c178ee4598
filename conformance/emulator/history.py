"""What the race check remembers of earlier accesses and fences, from one batch to the next."""

from typing import Literal

import numpy as np

from conformance.emulator.memory import sparse_zeros
from conformance.emulator.values import Array

Kind = Literal["read", "write", "atomic", "block atomic", "poll"]


class Shadow:
    """Stamps of past accesses to each cell of one memory, where zero means none.

    One writer is enough, since an earlier one was ordered before it. Of each other kind, the
    lowest and the highest are kept: where only barriers order them, one of those two races with a
    write if any does. A warp's own order, or fences, may cover both and leave another unseen.
    """

    def __init__(self, name: str, size: int, *, per_block: int | None = None) -> None:
        self.name = name
        self.size = size
        self.per_block = per_block
        self.grain = 4
        self.stamps: dict[Kind, list[Array]] = {}
        self.last_generation: dict[Kind, int] = {}

    def of(self, kind: Kind) -> list[Array]:
        if kind not in self.stamps:
            cells, copies = -(-self.size // self.grain), 1 if kind == "write" else 2
            self.stamps[kind] = [sparse_zeros(cells, np.int64) for _ in range(copies)]
        return self.stamps[kind]

    def refine(self, grain: int) -> None:
        """Cells are words until something narrower is touched."""
        if grain < self.grain:
            for arrays in self.stamps.values():
                arrays[:] = (np.repeat(stamps, self.grain // grain) for stamps in arrays)
            self.grain = grain


class Fences:
    """For each warp and block of a launch, the stamp of its last fence, without the thread."""

    def __init__(self, blocks: int, block_warps: int) -> None:
        self.block_warps = block_warps
        self.in_block = sparse_zeros(blocks * block_warps, np.int64)
        self.in_device = sparse_zeros(blocks * block_warps, np.int64)
        self.by_block = sparse_zeros(blocks, np.int64)
