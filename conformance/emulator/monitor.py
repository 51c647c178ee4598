"""The dynamic checks of one batch, as the rest of the emulator calls them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from conformance.emulator.copies import Copies
from conformance.emulator.memory import Access, GlobalBuffer
from conformance.emulator.races import Kind, RaceDetector, Shadow
from conformance.emulator.values import Array, Mask
from encoder.text import format_at

if TYPE_CHECKING:
    from conformance.emulator.batch import Batch


class Monitor:
    def __init__(self, batch: "Batch") -> None:
        self._batch = batch
        shared = batch.shared
        self._shadow = Shadow(shared.name, len(shared.words), per_block=shared.block_words)
        self.races = RaceDetector(batch)
        self.copies = Copies(batch.size, len(shared.words))

    def shared(self, kind: Kind, access: Access, at: int, values: Sequence[Array] = ()) -> None:
        batch = self._batch
        if touched := self.copies.in_flight(access):
            position, copy = touched
            byte = 4 * (access.words[position] % batch.shared.block_words)
            text = format_at(batch.launch.kernel.instructions[copy], copy)
            reason = (
                f"this thread {kind}s byte {byte} of shared memory while the copy at instruction "
                f"{copy} ({text}) may still be in flight; the thread that issued it must first "
                "commit it (LDGDEPBAR) and wait (DEPBAR)"
            )
            lane, name = access.lanes[position], batch.shared.name
            raise batch.fault("copy-in-flight", reason, at, lane, buffer=name, related=copy)
        self.races.access(self._shadow, kind, access, at, values)

    def in_buffer(
        self,
        buffer: GlobalBuffer,
        kind: Kind,
        access: Access,
        at: int,
        values: Sequence[Array] = (),
    ) -> None:
        if buffer.writable:  # Nothing can race on a buffer that nobody may write.
            shadows = self._batch.launch.shadows
            shadow = shadows.setdefault(buffer.name, Shadow(buffer.name, len(buffer.words)))
            self.races.access(shadow, kind, access, at, values)

    def wait_for_copies(self, board: int, groups_left: int, running: Mask) -> None:
        """To other warps a copy counts as written now, so they need a barrier after the wait."""
        for at, landed in self.copies.wait(board, groups_left, running):
            same = [self._batch.block_of] * landed.span  # Collisions were judged at issue.
            self.races.access(self._shadow, "write", landed, at, same)
