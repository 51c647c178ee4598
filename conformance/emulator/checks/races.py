"""The exact check of watched words.

Two writes that race are a fault at once. A load that races only gives an undefined value, since
compilers load and drop; the race is reported if that value comes to matter.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import count

import numpy as np

from conformance.emulator import origins
from conformance.emulator.checks import clocks, stamps
from conformance.emulator.checks.history import (
    Race,
    Touch,
    WordHistory,
    conflicts,
    what_is_missing,
)
from conformance.emulator.checks.lessons import TO_WATCH, WATCHED, Lessons, Restart
from conformance.emulator.checks.lockstep import turn_to_team
from conformance.emulator.checks.ordering import Ordering, Release, View
from conformance.emulator.native import Table, bits_of, lowest_bit
from conformance.emulator.roles import (
    ATOMIC,
    LANDS,
    NARROW,
    OBSERVES,
    PLANE,
    STRONG,
    WRITES,
)
from conformance.emulator.state import PYTHON_WORK, SHARED, KnownBlock, MachineState, Region
from conformance.emulator.transfers import spoil
from encoder.arch.limits import WARP

_MOST_HINTS = 4096
"""How many words are watched only to explain a race."""


class RaceFound(Exception):
    def __init__(self, race: Race) -> None:
        self.race = race


class RaceDetector:
    """Its methods are about the transfer that is under way, and compiled code calls them."""

    def __init__(
        self,
        machine: MachineState,
        ordering: Ordering,
        lessons: Lessons,
        start_watching: Callable[[Region], None],
        *,
        allows_same_value: bool,
    ) -> None:
        self._machine = machine
        self._transfer = machine.transfer
        self._ordering = ordering
        self._lessons = lessons
        self._start_watching = start_watching
        self._allows_same_value = allows_same_value
        self._histories: dict[int, tuple[int, defaultdict[int, WordHistory]]] = {}
        self._keys = count(-1, -1)
        self.of_loads: list[Race] = []
        """What the index of a RACE origin stands for."""

    # Learning

    def track(self, region: int) -> None:
        self._lessons.tracked.add(region)
        raise Restart

    def watch(self, lanes: int, are_flags: int) -> None:
        """What a flag would have ordered looks like a race, so after one no more are taken."""
        machine, transfer = self._machine, self._transfer
        region, positions = transfer.region, transfer.positions[:].tolist()
        self._start_watching(region)
        known, watched = self._lessons.watched[region.index], region.watched
        parts = stamps.words_of(transfer.size)
        for word in {positions[lane] // 4 + part for lane in bits_of(lanes) for part in parts}:
            if word not in known:
                known.add(word)
                watched[word] = TO_WATCH
                self._lessons.note(machine.work)
                machine.is_blind |= are_flags
        machine.is_curious &= len(known) < _MOST_HINTS
        machine.work_at_exit -= PYTHON_WORK

    def is_known(self, stamp: int, time: int, entry: int) -> bool:
        """Whether the team has observed a stamp. It fills in the entry for the stamp's block."""
        known, ordering = KnownBlock(entry), self._ordering
        other, may_be_stale = known.other, known.may_be_stale
        known.time = clocks.time_of(
            ordering.common().reach(may_be_stale), other, clocks.WHOLE_BLOCK
        )
        thread = (stamp >> stamps.WARP_AT & 31) * WARP + (stamp >> stamps.LANE_AT & 31)
        key = clocks.whole_warp(thread) if stamp & stamps.MANY_LANES else thread
        key = clocks.WHOLE_BLOCK if stamp & stamps.MANY_WARPS else key
        return time < clocks.time_of(ordering.view.reach(may_be_stale), other, key)

    # Checking

    def _history(self, region: Region) -> defaultdict[int, WordHistory]:
        owner = self._machine.block.ordinal if region.index == SHARED else -1
        if self._histories.get(region.address, (None,))[0] != owner:
            fresh = defaultdict[int, WordHistory](lambda: WordHistory(next(self._keys), owner >= 0))
            self._histories[region.address] = owner, fresh
        return self._histories[region.address][1]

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
                    if rest == together and role & (PLANE | LANDS) == WRITES:
                        self._check_collision(history, word, touch, together)
                    self._check(history, word, part, touch, view)
                    self._synchronise(history, touch)
                    rest &= ~team

    def _is_before(self, earlier: Touch, later: Touch, view: View) -> bool:
        if earlier.block == later.block:
            if earlier.time == later.time and earlier.role & later.role & WRITES:
                return True  # Lanes of one instruction.
            if self._ordering.is_in_step(earlier.thread, earlier.time):
                return True
        return earlier.is_covered_by(
            view.reach(stamps.may_be_stale(later.role, later.block, earlier.block))
        )

    def _check(self, history: WordHistory, word: int, part: int, touch: Touch, view: View) -> None:
        region = self._transfer.region.index
        known = self._lessons.racing_loads.get((region, word, touch.identity))
        if known and touch.progress <= known.earlier.progress:
            self._spoil(known, part, touch)
        history.has_narrow |= bool(touch.role & NARROW) and not history.is_shared
        is_excused = self._allows_same_value and self._leaves_unchanged(touch)
        rivals = [*history.rivals(touch, view, is_excused=is_excused)]
        self._machine.work_at_exit -= PYTHON_WORK * (1 + len(rivals) // 8)
        unordered = [each for each in rivals if not self._is_before(each, touch, view)]
        for earlier in unordered:
            if conflicts(earlier, touch, view, is_shared=history.is_shared):
                self._on_race(word, part, earlier, touch, view)
        history.remember(touch, unordered, is_excused=is_excused)

    def _on_race(self, word: int, part: int, earlier: Touch, later: Touch, view: View) -> None:
        region, loads = self._transfer.region.index, self._lessons.racing_loads
        lacks = what_is_missing(earlier, later, view, self._ordering.whole_block())
        race = self._race(word, earlier, later)._replace(lacks=lacks)
        if not later.role & WRITES:
            self._spoil(race, part, later)
        elif earlier.role & WRITES:
            is_same = earlier.role & PLANE == WRITES and self._leaves_unchanged(later)
            raise RaceFound(race._replace(is_same_value=is_same))
        else:
            known = loads.get(key := (region, word, earlier.identity))
            if not known or known.earlier.progress < earlier.progress:
                loads[key] = race
                self._lessons.note(self._machine.work)

    def _race(self, word: int, earlier: Touch, later: Touch) -> Race:
        region = self._transfer.region
        byte = 4 * word + lowest_bit(earlier.bytes & later.bytes) - region.lead
        return Race(earlier, later, region.index, byte)

    def _spoil(self, race: Race, part: int, load: Touch) -> None:
        if len(self.of_loads) <= origins.INDEX:
            self.of_loads.append(race)
        spoil(self._transfer, part, load.lanes, origins.RACE + len(self.of_loads) - 1)

    def _leaves_unchanged(self, touch: Touch) -> bool:
        if touch.role & (PLANE | LANDS) != WRITES:
            return False
        transfer, lane = self._transfer, touch.thread % WARP
        held = Table(transfer.region.data, np.uint8).lanes(transfer.positions[lane], transfer.size)
        return bool(transfer.bits[:][lane::WARP].tobytes().startswith(held.tobytes()))

    def _check_collision(self, history: WordHistory, word: int, touch: Touch, lanes: int) -> None:
        """Lanes of one instruction that store to one place. It is harmless if they store the same
        value, unless several read that place first, which is a lost update.
        """
        if lanes.bit_count() == 1:
            return
        others = stamps.disagreeing(self._transfer, lanes)
        if not others and history.has_several_readers(touch):
            others = lanes
        if others:
            other = touch._replace(thread=touch.thread // WARP * WARP + others.bit_length() - 1)
            raise RaceFound(self._race(word, other, touch))

    def _synchronise(self, history: WordHistory, touch: Touch) -> None:
        role = touch.role
        found, writes, is_narrow = history.release, history.so_far(), bool(role & NARROW)
        if role & WRITES and not role & ATOMIC:
            history.release = Release({})
        if role & WRITES and (role & STRONG or history.is_shared):
            history.release = self._ordering.release(history.release, is_narrow=is_narrow)
            history.serial += 1
        if role & OBSERVES:
            self._ordering.observe(found, writes, is_narrow=is_narrow)
