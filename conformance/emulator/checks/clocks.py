"""Vector clocks that stay cheap on any grid.

A clock says up to what time it covers some threads, whole warps and whole blocks. It is a tree of
dictionaries that are never changed, so clocks share all but the paths in which they differ.
"""

from collections.abc import Mapping
from typing import Any

from encoder.arch.limits import WARP

Clock = Mapping[int, Any]
NOTHING: Clock = {}
WHOLE_BLOCK = -1
_NEAR_BLOCKS, _FAR = 1024, -1
"""Most launches have no more blocks, so those lie close to the root."""


def whole_warp(thread: int) -> int:
    """The key for all of that thread's warp. A thread's own key is its number."""
    return -2 - thread // WARP


STORES_READ, STORES_WRITTEN, PRODUCTS = 1024, 1025, 1026
"""Plus its first thread, the keys that count a warp's groups of bulk stores, or a warpgroup's of
products."""
PHASES = 4096
"""Plus its word, the key that counts an mbarrier's phases."""


def _far_path(block: int) -> tuple[int, ...]:
    return _FAR, block >> 15, block >> 10 & 31, block >> 5 & 31, block & 31


def of_block(block: int, times: Mapping[int, int]) -> Clock:
    if 0 <= block < _NEAR_BLOCKS:
        return {block >> 5: {block & 31: times}}
    clock: Clock = times
    for key in reversed(_far_path(block)):
        clock = {key: clock}
    return clock


def times_of(clock: Clock, block: int) -> Mapping[int, int]:
    if 0 <= block < _NEAR_BLOCKS:
        return clock.get(block >> 5, NOTHING).get(block & 31, NOTHING)  # type: ignore[no-any-return]
    for key in _far_path(block):
        clock = clock.get(key, NOTHING)
    return clock


def time_of(clock: Clock, block: int, key: int) -> int:
    """It covers what a thread, a warp or a block did before this time. A count stands alone."""
    times = times_of(clock, block)
    if key >= STORES_READ:
        return times.get(key, 0)
    with_warp = times.get(whole_warp(key), 0) if key >= 0 else 0
    return max(times.get(WHOLE_BLOCK, 0), times.get(key, 0), with_warp)


def join(one: Clock, other: Clock) -> Clock:
    """Equal clocks give the same one of the two in either order, so they soon become one object."""
    if one is other or not one or not other:
        return one or other
    if len(one) < len(other) or (len(one) == len(other) and id(one) > id(other)):
        one, other = other, one
    ours, gained = one.get, {}
    is_covered = len(one) == len(other)  # Whether `other` may have all that `one` has.
    for key, theirs in other.items():
        if type(theirs) is int:
            for at, time in other.items():
                if time > ours(at, -1):
                    gained[at] = time
            if not gained:
                return one
            joined = {**one, **gained}
            return other if is_covered and joined == other else joined
        held = ours(key, NOTHING)
        if held is not theirs:
            both = join(held, theirs)
            is_covered = is_covered and both is theirs and held is not NOTHING
            if both is not held:
                gained[key] = both
    if not gained:
        return one
    return other if is_covered else {**one, **gained}
