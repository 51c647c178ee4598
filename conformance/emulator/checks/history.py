"""The accesses to a watched word, and what a race between two of them lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.clocks import Clock
from conformance.emulator.checks.ordering import Release, View
from conformance.emulator.native import bits_of
from conformance.emulator.roles import (
    ASYNC,
    CACHED,
    LOCKS,
    MBARRIER,
    NARROW,
    PAYLOAD,
    REPLICATED,
    SPINS,
    STRONG,
    UPDATES,
    WRITES,
)
from encoder.arch.limits import WARP


class Touch(NamedTuple):
    """One instruction's access to one word, by some lanes of one team. `thread` is the first."""

    block: int
    thread: int
    time: int
    at: int
    bytes: int
    # The rest does not change what it is ordered with.
    role: int
    lanes: int
    block_serial: int
    progress: tuple[int, int]
    """The barriers that its block had passed, and the instructions that its warp had run."""
    is_fenced: bool
    serial: int
    """How many writes to the word that a strong read can observe came before it."""

    @property
    def identity(self) -> tuple[int, ...]:
        return self.block, self.thread, self.time, self.at, self.bytes

    def by_lane(self, lane: int) -> "Touch":
        return self._replace(thread=self.thread // WARP * WARP + lane)

    def is_covered_by(self, clock: Clock) -> bool:
        return self.time < clocks.time_of(clock, self.block, self.thread)


class Race(NamedTuple):
    """`lacks` is what would order the two, if there is a sign of what was meant to."""

    earlier: Touch
    later: Touch
    region: int
    byte: int
    lacks: str = ""
    owner: int | None = None
    """For shared memory, its block's place in the grid."""


@dataclass
class WordHistory:
    """Every access that a later one may race with. `key` stands for the word in clocks."""

    key: int
    is_shared: bool
    plain_reads: dict[tuple[int, ...], Touch] = field(default_factory=dict)
    strong_reads: dict[tuple[int, ...], Touch] = field(default_factory=dict)
    plain_writes: list[Touch] = field(default_factory=list)
    strong_writes: list[Touch] = field(default_factory=list)
    last_volatile_update: Touch | None = None
    serial: int = 0
    has_narrow: bool = False
    release: Release = field(default_factory=lambda: Release({}))
    completed: Release = field(default_factory=lambda: Release({}))
    """For an mbarrier: what had been released when its last phase ended."""
    is_end_unseen: bool = False
    """Whether no thread has waited for that phase yet."""

    def so_far(self) -> Clock:
        return clocks.of_block(self.key, {0: self.serial}) if self.serial else clocks.NOTHING

    def writes_seen(self, view: View) -> int:
        """Those with a lower serial have been observed."""
        return clocks.times_of(view.observed, self.key).get(0, 0)

    def has_several_readers(self, store: Touch, since: int) -> bool:
        """In its own warp, from that time on."""
        readers = {
            lane
            for each in self.plain_reads.values()
            if each.bytes & store.bytes and each.time >= since
            if (each.block, each.thread // WARP) == (store.block, store.thread // WARP)
            for lane in bits_of(each.lanes)
        }
        return len(readers) > 1

    def remember(self, touch: Touch, unordered: list[Touch], *, is_excused: bool) -> None:
        """What races with an access that a plain store covers would race with the store too."""
        if not touch.role & WRITES:
            (self.strong_reads if touch.role & STRONG else self.plain_reads)[touch.identity] = touch
        elif touch.role & STRONG:
            self.strong_writes.append(touch)
            if touch.role & UPDATES:
                self.last_volatile_update = touch
        else:
            kept = {*map(id, unordered)}

            def stays(each: Touch) -> bool:
                return bool(each.bytes & ~touch.bytes) or id(each) in kept

            self.plain_reads = {key: each for key, each in self.plain_reads.items() if stays(each)}
            self.strong_reads = {
                key: each for key, each in self.strong_reads.items() if stays(each)
            }
            self.strong_writes = [*filter(stays, self.strong_writes)]
            if not is_excused:
                self.plain_writes = [*filter(stays, self.plain_writes)]
            elif self.plain_writes and self.plain_writes[-1][:2] == touch[:2]:
                self.plain_writes[-1:] = filter(stays, self.plain_writes[-1:])  # Its own last.
            self.plain_writes.append(touch)

    def rivals(self, touch: Touch, view: View, *, is_excused: bool) -> Iterator[Touch]:
        """Those that can race with this access, less the writes that its thread has observed.

        A store that `is_excused` may race with other plain stores.
        """
        meets_strong = not touch.role & STRONG or self.has_narrow
        seen = self.writes_seen(view)
        if not is_excused:
            unseen = seen if self.is_shared else 0
            yield from (each for each in reversed(self.plain_writes) if each.serial >= unseen)
        if meets_strong or (touch.role & PAYLOAD and view.signalled):
            yield from takewhile(lambda each: each.serial >= seen, reversed(self.strong_writes))
        if touch.role & WRITES:
            yield from self.plain_reads.values()
            yield from self.strong_reads.values() if meets_strong else ()


def conflicts(earlier: Touch, later: Touch, view: View, *, is_shared: bool) -> bool:
    """Whether they race unless something orders them."""
    if not earlier.bytes & later.bytes or earlier.role & later.role & REPLICATED:
        return False
    if earlier.role & later.role & STRONG:
        # A volatile load of data that a flag announced is no hand-off, and needs the fence too.
        return bool(
            ((earlier.role | later.role) & NARROW and earlier.block != later.block)
            or (later.role & PAYLOAD and earlier.is_covered_by(view.signalled))
        )
    # A volatile store to shared memory compiles to a plain one, so only its use shows it.
    return not is_shared or not any(
        store.role & WRITES
        and (other.role & (SPINS | MBARRIER) == SPINS or (other.role & LOCKS and store.is_fenced))
        for store, other in ((earlier, later), (later, earlier))
    )


def what_is_missing(earlier: Touch, later: Touch, view: View, block_view: View) -> str:
    """`view` is that of the later access's thread, and `block_view` that of all its block."""
    if earlier.role & later.role & STRONG and (earlier.role | later.role) & NARROW:
        return "both are atomic, but one needs a wider scope than its own block"
    if later.role & CACHED and earlier.is_covered_by(view.observed):
        return (
            "a fence is missing on the reader's side, after the flag: without it this load may "
            "find old data in L1"
        )
    if earlier.is_covered_by(view.too_narrow):
        return "the fence or the flag between them needs a wider scope than one block"
    if earlier.is_covered_by(view.signalled):
        side = "writer" if earlier.role & WRITES else "reader"
        return f"a fence is missing on the {side}'s side, between that access and the flag"
    if (earlier.role | later.role) & MBARRIER:
        return "an mbarrier may be used only after a barrier that follows its initialisation"
    if later.role & ASYNC and not earlier.role & WRITES:
        return "a copy may refill a stage only once it is known that its readers are done"
    if earlier.block == later.block:
        return ""
    if earlier.is_covered_by(block_view.observed) or earlier.is_covered_by(block_view.signalled):
        return "a barrier is missing after the poll, since only other threads here saw the flag"
    heard = {**clocks.times_of(view.signalled, earlier.block)}
    heard.update(clocks.times_of(view.observed, earlier.block))
    if earlier.thread in heard or clocks.whole_warp(earlier.thread) in heard:
        return "the flag was raised before that access, and must come after it and a fence"
    if heard:
        return "a barrier is missing before the flag, which another thread of that block raised"
    return ""
