"""The dynamic checks of one batch, as the rest of the emulator calls them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from conformance.emulator.blocks import Blocks
from conformance.emulator.copies import Copies
from conformance.emulator.history import Kind, Shadow
from conformance.emulator.memory import Access, GlobalBuffer, Memory
from conformance.emulator.ordering import Ordering
from conformance.emulator.races import VERBS, RaceDetector, StoredValues
from conformance.emulator.values import Array, Mask


def _leaves_unchanged(memory: Memory, access: Access, values: Sequence[Array]) -> Mask:
    pairs = zip(memory.load(access), values, strict=True)
    return np.asarray(np.all([held.bits == value[access.lanes] for held, value in pairs], axis=0))


class Monitor:
    def __init__(self, batch: Blocks) -> None:
        self._batch = batch
        name, stride = batch.shared.name, batch.shared.stride
        self._shadow = Shadow(name, batch.blocks * stride, per_block=stride)
        self.ordering = Ordering(batch)
        self.races = RaceDetector(batch, self.ordering)
        self.copies = Copies(batch.size, batch.blocks * stride // 4)

    def access(
        self, memory: Memory, kind: Kind, access: Access, at: int, values: Sequence[Array] = ()
    ) -> None:
        """Nothing can race on local memory, or on a buffer that nobody may write."""
        launch = self._batch.launch
        if kind == "read" and at in launch.seed_loads:
            kind = "poll"
        stored = (
            StoredValues(values, partial(_leaves_unchanged, memory, access, values))
            if kind == "write"
            else None
        )
        if memory is self._batch.shared:
            self._require_landed(kind, access, at)
            self.races.access(self._shadow, kind, access, at, stored)
        elif isinstance(memory, GlobalBuffer) and memory.writable:
            if memory.first not in launch.shadows:
                launch.shadows[memory.first] = Shadow(memory.name, memory.size)
            if memory.lead(4):  # Its words and bytes are numbered from different places.
                per_byte = [value for value in values for _ in range(access.grain)]
                stored = stored and stored._replace(words=per_byte)
                in_bytes = access.in_cells_of(1)
                access = in_bytes._replace(cells=in_bytes.cells + memory.lead(access.grain))
            self.races.access(launch.shadows[memory.first], kind, access, at, stored)

    def _require_landed(self, kind: Kind, access: Access, at: int) -> None:
        if touched := self.copies.in_flight(access):
            batch, (position, copy) = self._batch, touched
            byte = access.grain * access.cells[position] % batch.shared.stride
            reason = (
                f"this thread {VERBS[kind]} byte {byte} of shared memory while the copy at "
                f"{batch.launch.describe(copy)} may still be in flight; the thread that issued it "
                "must first commit it (LDGDEPBAR) and wait (DEPBAR)"
            )
            lane, name = access.lanes[position], batch.shared.name
            raise batch.fault("copy-in-flight", reason, at, lane, buffer=name, related=copy)

    def wait_for_copies(self, board: int, groups_left: int, running: Mask) -> None:
        """To other warps a copy counts as written now, so they need a barrier after the wait."""
        for at, landed in self.copies.wait(board, groups_left, running):
            # Collisions were judged at issue, and the copy never counts as leaving things the same.
            same, never = [self._batch.block_of] * landed.span, np.zeros(len(landed.lanes), bool)
            self.races.access(self._shadow, "write", landed, at, StoredValues(same, never.copy))
