"""Bank conflicts and sectors. They cost time and never correctness, so they are only notes."""

from dataclasses import dataclass

import numpy as np

from conformance.emulator.memory import Access
from conformance.emulator.values import Array
from encoder.arch.limits import WARP

_BANKS = 32
_SECTOR_WORDS = 8


@dataclass(frozen=True)
class Note:
    """One instruction's cost for each warp, beside the least that the same bytes could cost.

    `kind` is `bank-conflict`, counting passes through shared memory, or `sectors`, counting the
    32-byte sectors of global memory.
    """

    kind: str
    instruction: int
    cost: float
    least: float

    def __str__(self) -> str:
        if self.kind == "bank-conflict":
            return f"a {self.cost / self.least:g}-way bank conflict"
        return f"{self.cost:g} sectors an access where {self.least:g} would do"


def _distinct(groups: Array, words: Array) -> tuple[Array, Array]:
    pairs = np.unique(groups << 40 | words)
    return pairs >> 40, pairs & 2**40 - 1


def bank_conflicts(at: int, access: Access) -> Note:
    """A pass serves 128 bytes' worth of lanes, and one distinct word from each bank."""
    passes = access.lanes // (WARP // access.span)
    passes, words = _distinct(passes, access.cells)
    per_bank = np.zeros((passes.max() + 1, _BANKS), np.int64)
    np.add.at(per_bank, (passes, words % _BANKS), 1)
    warps = len(np.unique(access.lanes // WARP))
    return Note(
        "bank-conflict", at, per_bank.max(axis=1).sum() / warps, len(np.unique(passes)) / warps
    )


def sectors(at: int, access: Access) -> Note:
    """Buffers are taken to start on a sector, as the driver's allocations do."""
    warps, words = _distinct(access.lanes // WARP, access.cells)
    touched = len(_distinct(warps, words // _SECTOR_WORDS)[0])
    per_warp = np.unique(warps, return_counts=True)[1] * access.span
    least = np.ceil(per_warp / _SECTOR_WORDS).sum()
    return Note("sectors", at, touched / len(per_warp), float(least) / len(per_warp))
