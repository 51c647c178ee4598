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


def whole_warp(thread: int) -> int:
    """The key for all of that thread's warp. A thread's own key is its number."""
    return -2 - thread // WARP


def _path(block: int) -> tuple[int, ...]:
    return block >> 15, block >> 10 & 31, block >> 5 & 31, block & 31


def of_block(block: int, times: Mapping[int, int]) -> Clock:
    first, second, third, last = _path(block)
    return {first: {second: {third: {last: times}}}}


def times_of(clock: Clock, block: int) -> Mapping[int, int]:
    for key in _path(block):
        clock = clock.get(key, NOTHING)
    return clock


def time_of(clock: Clock, block: int, key: int) -> int:
    """It covers what a thread, a warp or a block did before this time."""
    times = times_of(clock, block)
    with_warp = times.get(whole_warp(key), 0) if key >= 0 else 0
    return max(times.get(WHOLE_BLOCK, 0), times.get(key, 0), with_warp)


def join(one: Clock, other: Clock) -> Clock:
    if one is other or not one or not other:
        return one or other
    larger, smaller = (one, other) if len(one) >= len(other) else (other, one)
    gained = {}
    for key, theirs in smaller.items():
        ours = larger.get(key)
        if ours is None:
            gained[key] = theirs
        elif ours is not theirs:
            both = max(ours, theirs) if isinstance(ours, int) else join(ours, theirs)
            if both is not ours:
                gained[key] = both
    if not gained:
        return larger
    joined = {**larger, **gained}
    return smaller if joined == smaller else joined
