"""The words of the access that is under way, and which of them are undefined."""

import numpy as np

from conformance.emulator.native import inline
from conformance.emulator.state import MemoryTransfer
from conformance.emulator.values import UndefinedMask, either, spread, to_mask
from encoder.arch.limits import WARP


def word_count(size: int) -> int:
    return (size + 3) // 4


@inline
def with_origins(transfer: MemoryTransfer) -> None:
    """Most transfers have none, so they are cleared only when one is about to be set."""
    if not transfer.has_origins:
        transfer.has_origins = True
        transfer.origins[:] = 0


def spoil(transfer: MemoryTransfer, word: int, lanes: int, undefined: int | UndefinedMask) -> None:
    with_origins(transfer)
    old = transfer.origins.lanes(word * WARP, WARP)
    new = either(old, spread(undefined, np.uint64))
    transfer.origins.put(word * WARP, np.where(to_mask(lanes), new, old))


@inline
def bits_in(size: int) -> int:
    """The bits of each word that an access of so many bytes moves."""
    return (1 << 8 * min(size, 4)) - 1
