"""The exact check of watched words.

Two writes that race are a fault at once, or a warning if they store one value. A load that races
only gives an undefined value, since compilers load and drop; the race is reported if that value
comes to matter.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np

from conformance.emulator.checks import clocks, stamps
from conformance.emulator.checks.history import (
    Race,
    Touch,
    WordHistory,
    conflicts,
    what_is_missing,
)
from conformance.emulator.checks.lessons import TO_WATCH, WATCHED, Lessons, Restart
from conformance.emulator.checks.lockstep import TIME_AT, last_time, stamp_at, turn_to_team
from conformance.emulator.checks.ordering import NEARBY, Ordering, Release, View
from conformance.emulator.checks.syncwarp import is_synced
from conformance.emulator.native import Table, bits_of, lowest_bit
from conformance.emulator.roles import (
    ASYNC,
    ATOMIC,
    FORWARDED,
    LANDS,
    MATRIX,
    MBARRIER,
    NARROW,
    NONCOHERENT,
    OBSERVES,
    PLANE,
    REPLICATED,
    SPINS,
    STRONG,
    UPDATES,
    WRITES,
)
from conformance.emulator.state import (
    DOUBTS,
    ORDER,
    PYTHON_WORK,
    SHARED,
    Block,
    KnownBlock,
    MachineState,
    Region,
)
from conformance.emulator.transfers import spoil
from encoder.arch.limits import WARP

_MOST_HINTS = 4096
"""How many words are watched only to explain a race."""
_MOST_DOUBTS = 256
"""For one instruction's warning. Lanes that each update half of a word put every word in doubt."""


class RaceFound(Exception):
    def __init__(self, race: Race) -> None:
        self.race = race


def _exchanges(
    history: WordHistory, later: Touch, view: View, rivals: list[Touch]
) -> Iterator[Touch]:
    """The accesses from which this one takes data, or whose data it overwrites."""
    for earlier in rivals:
        is_plain = not earlier.role & (later.role & STRONG | MATRIX)
        if is_plain and conflicts(earlier, later, view, is_shared=history.is_shared):
            yield earlier
    for earlier in history.strong_writes[-1:] if later.role & FORWARDED else ():
        if earlier.bytes & later.bytes and not earlier.role & ATOMIC:
            yield earlier


class RaceDetector:
    """Its methods are about the transfer that is under way, and compiled code calls them."""

    def __init__(
        self,
        machine: MachineState,
        ordering: Ordering,
        lessons: Lessons,
        start_watching: Callable[[Region], None],
    ) -> None:
        self._machine = machine
        self._transfer = machine.transfer
        self._ordering = ordering
        self._lessons = lessons
        self._start_watching = start_watching
        self._histories: dict[int, tuple[int, defaultdict[int, WordHistory]]] = {}
        self._keys = count(-1, -1)
        self._same_value_stores: set[int] = set()
        """Those that have been warned of, and so need no longer look at other stores."""
        self._checked, self._restart_at = 0, math.inf
        """How many touches have been checked, and at how many a faster attempt is worth more."""

    # Learning

    def track(self, region: int) -> None:
        self._lessons.tracked.add(region)
        raise Restart

    def watch(self, lanes: int, are_flags: int) -> None:
        """What a flag would have ordered looks like a race, so after one no more are taken."""
        known = self._lessons.watched[self._transfer.region.index]
        if self._add_words(known, lanes):
            self._machine.is_blind |= are_flags
        self._machine.is_curious &= len(known) < _MOST_HINTS

    def doubt(self, lanes: int) -> None:
        known = self._lessons.doubted[self._transfer.region.index, self._transfer.at]
        if len(known) < _MOST_DOUBTS:
            self._add_words(known, lanes)
        else:
            self._machine.warned[self._transfer.at] |= DOUBTS

    def _add_words(self, known: set[int], lanes: int) -> bool:
        machine, transfer = self._machine, self._transfer
        region, positions = transfer.region, transfer.positions[:].tolist()
        self._start_watching(region)
        parts, watched = stamps.words_of(transfer.size), region.watched
        new = {positions[lane] // 4 + part for lane in bits_of(lanes) for part in parts} - known
        for word in new:
            known.add(word)
            watched[word] = watched[word] or TO_WATCH
            self._lessons.note(machine.work)
        machine.work_at_exit -= PYTHON_WORK
        return bool(new)

    def is_known(self, stamp: int, time: int, entry: int) -> bool:
        """Whether the team has observed a stamp. It fills in the entry for the stamp's block."""
        known, ordering = KnownBlock(entry), self._ordering
        other, may_be_stale = known.other, known.may_be_stale
        known.time = clocks.time_of(
            ordering.common().reach(may_be_stale), other, clocks.WHOLE_BLOCK
        )
        thread = stamps.thread_of(stamp)
        key = clocks.whole_warp(thread) if stamp & stamps.MANY_LANES else thread
        key = clocks.WHOLE_BLOCK if stamp & stamps.MANY_WARPS else key
        return time < clocks.time_of(ordering.view.reach(may_be_stale), other, key)

    # Checking

    def _history(self, region: Region) -> defaultdict[int, WordHistory]:
        owner = Block(region.owner).ordinal if region.index == SHARED else -1
        if self._histories.get(region.address, (None,))[0] != owner:
            fresh = defaultdict[int, WordHistory](lambda: WordHistory(next(self._keys), owner >= 0))
            self._histories[region.address] = owner, fresh
        return self._histories[region.address][1]

    def shared_history(self, word: int) -> WordHistory:
        return self._history(self._machine.block.shared)[word]

    def access(self, lanes: int) -> None:
        machine, transfer = self._machine, self._transfer
        block, warp, region = machine.block, machine.warp, transfer.region
        positions, size, role = transfer.positions[:].tolist(), transfer.size, transfer.role
        histories, watched = self._history(region), region.watched
        progress = block.barriers_passed, warp.steps + machine.operation.index - warp.at
        ordinal, first, time, at = block.ordinal, warp.first_thread, block.time, transfer.at

        places: defaultdict[int, int] = defaultdict(int)
        for lane in bits_of(lanes):
            places[positions[lane]] |= 1 << lane
        for position, together in places.items():
            for part in stamps.words_of(size):
                word, rest = position // 4 + part, together
                while rest and watched[word] >= WATCHED:
                    lane, history = lowest_bit(rest), histories[word]
                    team, view = rest & turn_to_team(machine, lane), self._ordering.view
                    touch = Touch(
                        ordinal, first + lane, time, at, stamps.bytes_at(position, size), role,
                        team, block.serial, progress, bool(view.block_fenced), history.serial,
                    )  # fmt: skip
                    if rest == together and role & (PLANE | LANDS | REPLICATED) == WRITES:
                        self._check_collision(history, word, touch, together)
                    self._check(history, word, part, touch, view)
                    if not role & ASYNC:
                        self._synchronise(history, word, touch)
                    rest &= ~team

    def _is_before(self, earlier: Touch, later: Touch, view: View) -> bool:
        if earlier.block == later.block:
            if earlier.time == later.time and earlier.role & later.role & WRITES:
                return True  # Lanes of one instruction.
            if self._ordering.is_in_step(earlier.thread, earlier.time):
                return True
        if (owner := self._transfer.region.owner) and earlier.block == Block(owner).ordinal:
            return earlier.time < view.time_in(NEARBY, earlier.block, earlier.thread)
        return earlier.is_covered_by(
            view.reach(stamps.may_be_stale(later.role, later.block, earlier.block))
        )

    def _check(self, history: WordHistory, word: int, part: int, touch: Touch, view: View) -> None:
        self._checked += 1
        if self._checked > self._restart_at:
            raise Restart
        region = self._transfer.region.index
        known = self._lessons.racing_loads.get((region, word, touch.identity))
        if known and touch.progress <= known.earlier.progress:
            self._spoil(self._machine.access_faults.race, known, part, touch)
        history.has_narrow |= bool(touch.role & NARROW) and not history.is_shared
        is_excused = touch.at in self._same_value_stores and self._leaves_unchanged(touch)
        rivals = [*history.rivals(touch, view, is_excused=is_excused)]
        self._machine.work_at_exit -= PYTHON_WORK * (1 + len(rivals) // 8)
        unordered = [each for each in rivals if not self._is_before(each, touch, view)]
        for earlier in unordered:
            if conflicts(earlier, touch, view, is_shared=history.is_shared):
                self._on_race(word, part, earlier, touch, view)
        if touch.role & NONCOHERENT:
            self._check_coherence(history, word, part, touch)
        if not self._machine.warned[touch.at] & ORDER:
            self._check_source_order(history, word, touch, view, rivals)
        if not touch.role & ASYNC:
            history.remember(touch, unordered, is_excused=is_excused)

    def _check_coherence(self, history: WordHistory, word: int, part: int, load: Touch) -> None:
        for write in (*history.plain_writes, *history.strong_writes[-1:]):
            if write.bytes & load.bytes:
                race = self._race(word, write, load)
                self._spoil(self._machine.access_faults.stale_load, race, part, load)
                return

    def _check_source_order(
        self, history: WordHistory, word: int, touch: Touch, view: View, rivals: list[Touch]
    ) -> None:
        """The warnings for which words are `doubted`. One settles its instruction for good."""
        machine, warning = self._machine, None
        if touch.role & PLANE == PLANE and (pair := self._lost_update(history, touch, view)):
            warning = machine.warnings.lost_update(self._race(word, *pair))
        elif machine.checks_lanes and not touch.role & MATRIX:
            for earlier in _exchanges(history, touch, view, rivals):
                if pair := self._unsynced(earlier, touch, view):
                    warning = machine.warnings.missing_syncwarp(self._race(word, *pair))
                    break
        if warning:
            machine.warned[touch.at] |= ORDER
            self._lessons.warnings[touch.at] = warning
            if self._lessons.doubted.pop((self._transfer.region.index, touch.at), None):
                self._lessons.note(machine.work)  # The next attempt is spared those words.
                self._restart_at = min(self._restart_at, 4 * self._checked)

    def _lost_update(
        self, history: WordHistory, write: Touch, view: View
    ) -> tuple[Touch, Touch] | None:
        """One thread's write, and another's update, between whose load and store it may come."""
        if not write.role & UPDATES:
            update, seen = history.last_volatile_update, history.writes_seen(view)
            if not update or update.serial < seen or not update.bytes & write.bytes:
                return None
            return None if self._is_before(update, write, view) else (write, update)
        if write.lanes.bit_count() > 1:
            return write.by_lane(write.lanes.bit_length() - 1), write
        own = (each for each in history.strong_reads.values() if each[:2] == write[:2])
        last = next(
            (each for each in reversed(history.strong_writes) if each.bytes & write.bytes), None
        )
        if not last or self._is_before(last, write, view) or any(each.role & SPINS for each in own):
            return None  # A thread that spins on the word waits for its turn.
        return last, write

    def _unsynced(self, earlier: Touch, later: Touch, view: View) -> tuple[Touch, Touch] | None:
        """The two, each narrowed to one lane, if only their running together orders them."""
        machine, block = self._machine, self._machine.block
        if (
            (earlier.block, earlier.thread // WARP) != (later.block, later.thread // WARP)
            or earlier.time < block.barrier_time
            or earlier.is_covered_by(view.observed)
            or not self._is_before(earlier, later, view)
        ):
            return None
        stamp = stamp_at(machine, block, earlier.time)
        # Lanes that all stored one value each find their own.
        for lane in bits_of(later.lanes & ~(earlier.lanes if earlier.role & WRITES else 0)):
            for other in bits_of(earlier.lanes):
                if not is_synced(machine.warp, stamp, 1 << other, lane):
                    return earlier.by_lane(other), later.by_lane(lane)
        return None

    def _on_race(self, word: int, part: int, earlier: Touch, later: Touch, view: View) -> None:
        region, loads = self._transfer.region.index, self._lessons.racing_loads
        lacks = what_is_missing(earlier, later, view, self._ordering.whole_block())
        race = self._race(word, earlier, later)._replace(lacks=lacks)
        if not later.role & (WRITES | ASYNC):
            self._spoil(self._machine.access_faults.race, race, part, later)
        elif earlier.role & (PLANE | LANDS) == WRITES and self._leaves_unchanged(later):
            self._same_value_stores.add(later.at)
            self._machine.warnings.same_value(race)
        elif earlier.role & WRITES:
            self._machine.access_faults.race(race)
        else:
            known = loads.get(key := (region, word, earlier.identity))
            if not known or known.earlier.progress < earlier.progress:
                loads[key] = race
                self._lessons.note(self._machine.work)

    def _race(self, word: int, earlier: Touch, later: Touch) -> Race:
        region = self._transfer.region
        byte = 4 * word + lowest_bit(earlier.bytes & later.bytes) - region.lead
        owner = Block(region.owner).serial if region.owner else None
        return Race(earlier, later, region.index, byte, owner=owner)

    def _spoil(self, report: Callable[[Race], None], race: Race, part: int, load: Touch) -> None:
        undefined = self._machine.undefined_values.if_used(partial(report, race))
        spoil(self._transfer, part, load.lanes, undefined)

    def _leaves_unchanged(self, touch: Touch) -> bool:
        if touch.role & (PLANE | LANDS) != WRITES:
            return False
        transfer, lane = self._transfer, touch.thread % WARP
        held = Table(transfer.region.data, np.uint8).lanes(transfer.positions[lane], transfer.size)
        return bool(transfer.bits[:][lane::WARP].tobytes().startswith(held.tobytes()))

    def _check_collision(self, history: WordHistory, word: int, touch: Touch, lanes: int) -> None:
        """Lanes of one instruction that store to one place. It is harmless if they store the same
        value, unless several read that place since they last synchronised, which is a lost update.
        """
        if lanes.bit_count() == 1:
            return
        others = stamps.disagreeing(self._transfer, lanes)
        machine = self._machine
        since = max(
            machine.block.barrier_time, machine.warp.sync_stamp >> TIME_AT & last_time(machine)
        )
        if not others and history.has_several_readers(touch, since):
            others = lanes
        if others:
            other = touch.by_lane(others.bit_length() - 1)
            self._machine.access_faults.race(self._race(word, other, touch))

    def _synchronise(self, history: WordHistory, word: int, touch: Touch) -> None:
        role = touch.role
        found, writes, is_narrow = history.release, history.so_far(), bool(role & NARROW)
        if role & WRITES and not role & ATOMIC:
            history.release, history.completed = Release({}), Release({})
            history.is_end_unseen = False
        if role & MBARRIER and role & WRITES and history.is_end_unseen:
            self._machine.flow_faults.phase_overrun(touch.thread % WARP)
        if history.is_shared and word in self._lessons.mbarriers:
            found = history.completed
            history.is_end_unseen &= bool(role & WRITES)
        if role & WRITES and (role & STRONG or history.is_shared):
            history.release = self._ordering.release(history.release, is_narrow=is_narrow)
            history.serial += 1
        if role & OBSERVES:
            self._ordering.observe(found, writes, is_narrow=is_narrow)
