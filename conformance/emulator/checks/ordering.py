"""What fences and flags add to the order that barriers and lockstep give.

A fence takes in all that happens before it. A later strong write releases that at its address,
and read-modify-writes carry it on. A strong read observes the release of the write that it sees.
That is enough for accesses that bypass L1. A load that may hit L1 also needs the invalidation
with which ptxas ends an acquire.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.clocks import NOTHING, WHOLE_BLOCK, Clock, join
from conformance.emulator.checks.lockstep import team_of, times_known
from conformance.emulator.native import bits_of, lowest_bit
from conformance.emulator.state import MachineState
from conformance.emulator.values import ALL
from encoder.arch.limits import WARP

PYTHON_WORK = 8000
"""What one event here costs, in the units of the default step budget."""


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


@dataclass
class Release:
    """What the writes to one word have released, to the device and to each block."""

    wide: Clock = field(default_factory=dict)
    in_block: dict[int, Clock] = field(default_factory=dict)
    too_narrow: Clock = field(default_factory=dict)
    signalled: Clock = field(default_factory=dict)


@dataclass
class _BlockViews:
    ordinal: int
    common: View = field(default_factory=View)
    by_warp: dict[int, list[View]] = field(default_factory=dict)
    """Each lane's, for the warps that have learned something since the last barrier."""


def _united(views: list[View]) -> View:
    distinct = {id(each): each for each in views}.values()
    return reduce(lambda one, other: View(*map(join, one, other)), distinct)


def _assign(views: list[View], lanes: int, view: View) -> None:
    if lanes == ALL:
        views[:] = [view] * WARP
    else:
        for lane in bits_of(lanes):
            views[lane] = view


class Ordering:
    """Lanes are those of the warp that is running. All of a team have one view."""

    def __init__(self, machine: MachineState) -> None:
        self._machine = machine
        self._blocks: dict[int, _BlockViews] = {}

    def _views(self) -> _BlockViews:
        block = self._machine.block
        views = self._blocks.get(block.address)
        if views is None or views.ordinal != block.ordinal:
            views = self._blocks[block.address] = _BlockViews(block.ordinal)
        return views

    def view(self, lane: int) -> View:
        return self._of_warp()[lane]

    def _of_warp(self) -> list[View]:
        views, first = self._views(), self._machine.warp.first_thread
        return views.by_warp.get(first) or views.by_warp.setdefault(first, [views.common] * WARP)

    def whole_block(self) -> View:
        views = self._views()
        return _united([views.common, *chain.from_iterable(views.by_warp.values())])

    def _update(self, lanes: int, change: Callable[[int, View], View]) -> None:
        machine, warp, views = self._machine, self._machine.warp, self._of_warp()
        machine.block.has_views = True
        while lanes:
            lane = lowest_bit(lanes)
            team = team_of(warp, lane)
            _assign(views, team, change(lane, views[lane]))
            lanes &= ~team
            machine.work_at_exit -= PYTHON_WORK

    def _own(self, lane: int) -> Clock:
        """What comes before the lane by program order, lockstep and barriers."""
        block, warp = self._machine.block, self._machine.warp
        times = {WHOLE_BLOCK: block.barrier_time}
        if warp.is_split:
            known = times_known(warp, lane).clip(max=block.time).tolist()
            times.update(enumerate(known, warp.first_thread))
        else:
            times[clocks.whole_warp(warp.first_thread)] = block.time
        return clocks.of_block(block.ordinal, times)

    def is_in_step(self, thread: int, time: int, lane: int) -> bool:
        """Whether a barrier or lockstep puts what a thread of this block did before the lane."""
        warp = self._machine.warp
        if time < self._machine.block.barrier_time:
            return True
        if thread // WARP != warp.first_thread // WARP:
            return False
        return not warp.is_split or bool(time < times_known(warp, lane)[thread % WARP])

    # Events

    def fence(self, lanes: int, is_wide: int) -> None:
        def fenced(lane: int, view: View) -> View:
            before = join(join(view.observed, self._own(lane)), view.block_fenced)
            return view._replace(block_fenced=before, fenced=before if is_wide else view.fenced)

        self._update(lanes, fenced)

    def acquire(self, lanes: int) -> None:
        self._update(lanes, lambda _, view: view._replace(acquired=view.observed))

    def meet(self, lanes: int) -> None:
        views = self._of_warp()
        _assign(views, lanes, _united([views[lane] for lane in bits_of(lanes)]))
        self._machine.work_at_exit -= PYTHON_WORK

    def barrier(self) -> None:
        views = self._views()
        views.common, views.by_warp = self.whole_block(), {}
        self._machine.work_at_exit -= PYTHON_WORK

    def release(self, lane: int, at: Release, *, is_narrow: bool) -> None:
        view, block = self.view(lane), self._machine.block.ordinal
        if view.block_fenced:
            at.in_block[block] = join(at.in_block.get(block, NOTHING), view.block_fenced)
        if not is_narrow:
            at.wide = join(at.wide, view.fenced)
        if is_narrow or view.block_fenced is not view.fenced:
            at.too_narrow = join(at.too_narrow, view.block_fenced)
        at.signalled = join(join(at.signalled, view.signalled), self._own(lane))

    def observe(self, lane: int, at: Release, writes: Clock, *, is_narrow: bool) -> None:
        """`writes` stands for those to the word itself, which the read comes after."""
        near = join(at.in_block.get(self._machine.block.ordinal, NOTHING), writes)
        gained = View(
            observed=near if is_narrow else join(at.wide, near),
            too_narrow=join(at.too_narrow, at.wide) if is_narrow else at.too_narrow,
            signalled=at.signalled,
        )
        self._update(1 << lane, lambda _, view: _united([view, gained]))
