"""Bank conflicts and sectors. They cost time and never correctness, so they are only notes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conformance.emulator.native.records import address_of
from conformance.emulator.state import SHARED, TrafficSample
from conformance.emulator.transfers import word_count
from conformance.emulator.values import LANES, Array, to_mask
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


class Access(NamedTuple):
    """Each of some threads of a block touches `span` words, from its element of `cells` on."""

    lanes: Array
    cells: Array
    span: int


def _distinct(groups: Array, words: Array) -> tuple[Array, Array]:
    pairs = np.unique(groups << 40 | words)
    return pairs >> 40, pairs & 2**40 - 1


def _bank_conflicts(at: int, access: Access) -> Note:
    """A pass serves 128 bytes' worth of lanes, and one distinct word from each bank."""
    passes = access.lanes // (WARP // access.span)
    passes, words = _distinct(passes, access.cells)
    per_bank = np.zeros((passes.max() + 1, _BANKS), np.int64)
    np.add.at(per_bank, (passes, words % _BANKS), 1)
    warps = len(np.unique(access.lanes // WARP))
    return Note(
        "bank-conflict", at, per_bank.max(axis=1).sum() / warps, len(np.unique(passes)) / warps
    )


def _sectors(at: int, access: Access) -> Note:
    """Buffers are taken to start on a sector, as the driver's allocations do."""
    warps, words = _distinct(access.lanes // WARP, access.cells)
    touched = len(_distinct(warps, words // _SECTOR_WORDS)[0])
    per_warp = np.unique(warps, return_counts=True)[1] * access.span
    least = np.ceil(per_warp / _SECTOR_WORDS).sum()
    return Note("sectors", at, touched / len(per_warp), float(least) / len(per_warp))


class Samples:
    """The arrays into which a launch put each warp's first run of each instruction."""

    def __init__(self, arrays: Sequence[Array] = ()) -> None:
        self._arrays = arrays

    def notes(self) -> list[Note]:
        grouped = defaultdict(list)
        for array in self._arrays:
            for offset in range(0, len(array), TrafficSample.SIZE):
                if (sample := TrafficSample(address_of(array) + offset)).lanes:
                    grouped[sample.at, sample.region].append(sample)
        return [
            (_bank_conflicts if region == SHARED else _sectors)(at, _as_access(samples))
            for (at, region), samples in sorted(grouped.items(), key=lambda each: each[0][0])
        ]


def _as_access(samples: Sequence[TrafficSample]) -> Access:
    ran = np.concatenate([to_mask(each.lanes) for each in samples])
    threads = np.concatenate([each.first_thread + LANES.astype(np.int64) for each in samples])
    positions = np.concatenate([each.positions[:] for each in samples])
    return Access(threads[ran], positions[ran] // 4, word_count(samples[0].size))
