"""What fences and flags add to the order that barriers and lockstep give.

A fence takes in all that happens before it. A later strong write releases that at its address,
and read-modify-writes carry it on. A strong read observes the release of the write that it sees.
That is enough for accesses that bypass L1. A load that may hit L1 also needs the invalidation
with which ptxas ends an acquire.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.clocks import NOTHING, WHOLE_BLOCK, Clock, join
from conformance.emulator.state import MachineState
from conformance.emulator.values import ALL
from encoder.arch.limits import WARP


class View(NamedTuple):
    """What a thread has learned. The last two order nothing, and only explain a race."""

    observed: Clock = NOTHING
    acquired: Clock = NOTHING
    fenced: Clock = NOTHING
    block_fenced: Clock = NOTHING
    too_narrow: Clock = NOTHING
    """What it would have observed, if every scope were wide enough."""
    signalled: Clock = NOTHING
    """What it would have observed, if every flag came after a fence."""

    def reach(self, may_be_stale: int) -> Clock:
        """What an access comes after. A load that may find old data in L1 needs an acquire."""
        return self.acquired if may_be_stale else self.observed


class Release(NamedTuple):
    """What the writes to one word have released, to the device and to each block."""

    in_block: dict[int, Clock]
    wide: Clock = NOTHING
    too_narrow: Clock = NOTHING
    signalled: Clock = NOTHING


class Team(NamedTuple):
    """Lanes that run together, and the times that their block has reached."""

    block: int
    first_thread: int
    lanes: int
    barrier_time: int
    time: int


@dataclass
class _BlockViews:
    ordinal: int
    common: View = field(default_factory=View)
    by_warp: dict[int, dict[int, View]] = field(default_factory=dict)
    """By sets of lanes, for those that have learned something since the last barrier."""

    def united(self) -> View:
        views = [view for each in self.by_warp.values() for view in each.values()]
        return united(views) if views else self.common


def united(views: Iterable[View]) -> View:
    return reduce(_united, views)


def _united(one: View, other: View) -> View:
    return one if one is other else View._make(map(join, one, other))


class Ordering:
    """Events are those of the `team` last turned to. All its lanes have one `view`."""

    team: Team
    view: View

    def __init__(self, machine: MachineState) -> None:
        self._times_known = machine.times_known.in_place()
        self._blocks: dict[int, _BlockViews] = {}

    def turn_to(self, room: int, *team: int) -> None:
        """`room` is the address of its block."""
        self.team = Team._make(team)
        views = self._blocks.get(room)
        if views is None or views.ordinal != self.team.block:
            views = self._blocks[room] = _BlockViews(self.team.block)
        self._of_block = views
        self._of_warp = views.by_warp.setdefault(self.team.first_thread, {})
        overlapping = [view for lanes, view in self._of_warp.items() if lanes & self.team.lanes]
        self.view = united(overlapping) if overlapping else views.common

    def whole_block(self) -> View:
        """What any thread of the team's block has learned."""
        return self._of_block.united()

    def common(self) -> View:
        """What all of them have."""
        return self._of_block.common

    def _learn(self, view: View) -> None:
        mine, views = self.team.lanes, self._of_warp
        for lanes in [each for each in views if each & mine]:
            theirs = views.pop(lanes)
            if lanes & ~mine:
                views[lanes & ~mine] = theirs
        self.view = views[mine] = view

    def _own(self) -> Clock:
        """What comes before the team by program order, lockstep and barriers."""
        block, first, lanes, barrier_time, now = self.team
        times = {WHOLE_BLOCK: barrier_time, clocks.whole_warp(first): now}
        if lanes != ALL:
            known = self._times_known.tolist()
            times[clocks.whole_warp(first)] = least = min(now, *known)
            times |= {at: min(time, now) for at, time in enumerate(known, first) if time > least}
        return clocks.of_block(block, times)

    def is_in_step(self, thread: int, time: int) -> bool:
        """Whether a barrier or lockstep puts what a thread of this block did before the team."""
        lane = thread - self.team.first_thread
        return time < self.team.barrier_time or (
            0 <= lane < WARP and time < self._times_known[lane]
        )

    def has_heard_from(self, thread: int, time: int) -> bool:
        """Whether anything, even a flag with no fence, tells the team that a warp got so far."""
        heard = join(join(self.view.observed, self.view.signalled), self._own())
        return time <= clocks.time_of(heard, self.team.block, clocks.whole_warp(thread))

    def so_far(self) -> View:
        """What others learn from the team's arrival at a barrier."""
        return self.view._replace(observed=join(self.view.observed, self._own()))

    # Events

    def learn(self, view: View) -> None:
        self._learn(_united(self.view, view))

    def fence(self, is_wide: int) -> None:
        view = self.view
        before = join(join(view.observed, self._own()), view.block_fenced)
        self._learn(view._replace(block_fenced=before, fenced=before if is_wide else view.fenced))

    def acquire(self) -> None:
        self._learn(self.view._replace(acquired=self.view.observed))

    def meet(self) -> None:
        """The team is new, and its view is all that its parts had learned."""
        self._learn(self.view)

    def barrier(self, room: int) -> None:
        views = self._blocks[room]
        views.common, views.by_warp = views.united(), {}

    def release(self, at: Release, *, is_narrow: bool) -> Release:
        """What the word holds once the team has added to it."""
        view, block = self.view, self.team.block
        if view.block_fenced:
            at.in_block[block] = join(at.in_block.get(block, NOTHING), view.block_fenced)
        falls_short = is_narrow or view.block_fenced is not view.fenced
        return Release(
            at.in_block,
            at.wide if is_narrow else join(at.wide, view.fenced),
            join(at.too_narrow, view.block_fenced) if falls_short else at.too_narrow,
            join(join(at.signalled, view.signalled), self._own()),
        )

    def observe(self, at: Release, writes: Clock, *, is_narrow: bool) -> None:
        """`writes` stands for those to the word itself, which the read comes after."""
        near = join(at.in_block.get(self.team.block, NOTHING), writes)
        gained = View(
            observed=near if is_narrow else join(at.wide, near),
            too_narrow=join(at.too_narrow, at.wide) if is_narrow else at.too_narrow,
            signalled=at.signalled,
        )
        self.learn(gained)
