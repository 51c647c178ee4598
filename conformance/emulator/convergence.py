"""Lanes that wait for others of their warp, at a BSYNC or a WARPSYNC."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from conformance.emulator.batch import Batch
from conformance.emulator.values import Array, Mask, ballot, peers, to_lanes

WARPSYNC = "WARPSYNC"
"""Stands in the place of a convergence barrier's name."""


class Release(NamedTuple):
    """The lanes that may go on, by the instruction that they wait at, and whom each waited for."""

    lanes: dict[int, Mask]
    awaited: Array


class Convergence:
    """Each lane has its own copy of a convergence barrier: the lanes that it ran BSSY with."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._masks: dict[str, Array] = {}
        """In the order in which they were last set, so the innermost region comes last."""
        self.waiting: dict[str, dict[int, Mask]] = {}

    def mask(self, name: str) -> Array:
        return self._masks.get(name, np.zeros(1, np.uint32))

    def set(self, name: str, lanes: Mask, awaited: Array) -> None:
        merged = np.where(lanes, awaited, self.mask(name))
        self._masks.pop(name, None)
        self._masks[name] = merged

    def leave(self, name: str, lanes: Mask) -> None:
        if name in self._masks:
            self._masks[name] = (self._masks[name] & ~to_lanes(ballot(lanes))) * ~lanes

    def wait(self, name: str, at: int, lanes: Mask) -> None:
        self._masks.setdefault(name, np.zeros(self._batch.size, np.uint32))
        places = self.waiting.setdefault(name, {})
        places[at] = places.get(at, lanes) | lanes

    def release(self, alive: Mask, expected: Mask) -> Release | None:
        """The innermost region that is complete, which keeps the most threads in step.

        A WARPSYNC waits for every lane that is `alive`, and a BSYNC only for those `expected`.
        """
        for name in reversed([name for name in self._masks if name in self.waiting]):
            places, awaited = self.waiting[name], self._masks[name]
            here = reduce(np.logical_or, places.values())
            arrived = to_lanes(ballot(here))
            # Lanes that wait with another mask are at another WARPSYNC, whatever its address.
            if name == WARPSYNC and (awaited[here] != awaited[here.argmax()]).any():
                arrived = peers(awaited, here)
            missing = awaited & to_lanes(ballot(alive if name == WARPSYNC else expected)) & ~arrived
            if (free := here & (missing == 0)).any():
                if name != WARPSYNC:  # So that lanes which had yielded do not wait for these.
                    self.leave(name, free)
                self.waiting[name] = _nonempty({at: lanes & ~free for at, lanes in places.items()})
                if not self.waiting[name]:
                    del self.waiting[name]
                return Release(
                    _nonempty({at: lanes & free for at, lanes in places.items()}), awaited
                )
        return None


def _nonempty(places: dict[int, Mask]) -> dict[int, Mask]:
    return {at: lanes for at, lanes in places.items() if lanes.any()}
