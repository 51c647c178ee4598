"""What fences and flags add to the order that barriers and lockstep give.

A fence takes in all that happens before it. A later strong write releases that at its address,
and read-modify-writes carry it on. A strong read observes the release of the write that it sees.
That is enough for accesses that bypass L1. A load that may hit L1 also needs the invalidation
with which ptxas ends an acquire.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import count as count_from
from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.clocks import NOTHING, WHOLE_BLOCK, Clock, join
from conformance.emulator.state import Block, KnownTime, MachineState
from conformance.emulator.values import ALL
from encoder.arch.limits import WARP

OBSERVED, ACQUIRED, NEARBY, SHARED_PROXIED, GLOBAL_PROXIED = range(5)
"""The clocks that compiled code can ask about. See `View.time_in`."""
PROXIED = SHARED_PROXIED, GLOBAL_PROXIED


class View(NamedTuple):
    """What a thread has learned. `signalled` orders no data, and only explains a race."""

    observed: Clock = NOTHING
    acquired: Clock = NOTHING
    fenced: Clock = NOTHING
    block_fenced: Clock = NOTHING
    too_narrow: Clock = NOTHING
    """What it would have observed, if every scope were wide enough."""
    signalled: Clock = NOTHING
    """What it would have observed, if every flag came after a fence."""
    proxied: Clock = NOTHING
    """For each of PROXIED, a clock of what a proxy fence has shown to asynchronous reads."""

    def time_in(self, which: int, block: int, key: int) -> int:
        """NEARBY is for what a block did in its own shared memory, which needs no wider scope.

        Assumed, since CUTLASS's consumers release a stage to another block so.
        """
        if which == NEARBY:
            narrow = clocks.time_of(self.too_narrow, block, key) if self.too_narrow else 0
            return max(clocks.time_of(self.observed, block, key), narrow)
        clock = self.proxied.get(which, NOTHING) if which in PROXIED else self[which]
        return clocks.time_of(clock, block, key)

    def has_news_of(self, block: int, key: int, time: int) -> bool:
        """Whether anything at all tells it that a thread, or a count, got past that time."""
        return (
            time < clocks.time_of(self.observed, block, key)
            or time < clocks.time_of(self.too_narrow, block, key)
            or time < clocks.time_of(self.signalled, block, key)
        )

    def reach(self, may_be_stale: int) -> Clock:
        """What an access comes after. A load that may find old data in L1 needs an acquire."""
        return self.acquired if may_be_stale else self.observed


class Release(NamedTuple):
    """What the writes to one word have released, to the device and to each block."""

    in_block: dict[int, Clock]
    wide: Clock = NOTHING
    too_narrow: Clock = NOTHING
    signalled: Clock = NOTHING
    proxied: Clock = NOTHING


class Team(NamedTuple):
    """Lanes that run together, and the times that their block has reached."""

    block: int
    first_thread: int
    lanes: int
    barrier_time: int
    time: int


class _Knowledge:
    """A view, and news that is yet to be joined into it.

    Most warps of a pipeline wait often and tell no one, so only their latest news is ever needed.
    """

    __slots__ = "_news", "_view"

    def __init__(self, view: View, news: Mapping[int, View] = NOTHING) -> None:
        self._view, self._news = view, news

    def view(self) -> View:
        if self._news:
            self._view, self._news = united((self._view, *self._news.values())), NOTHING
        return self._view

    def parts(self) -> tuple[View, ...]:
        """To ask each is cheaper than to join them."""
        return *self._news.values(), self._view

    def with_news(self, source: int, view: View) -> "_Knowledge":
        return _Knowledge(self._view, {**self._news, source: view})


@dataclass
class _BlockViews:
    ordinal: int
    common: _Knowledge = field(default_factory=lambda: _Knowledge(View()))
    by_warp: defaultdict[int, dict[int, _Knowledge]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """By sets of lanes, for those that have learned something since the last barrier."""

    def united(self) -> View:
        views = [each.view() for of_warp in self.by_warp.values() for each in of_warp.values()]
        return united(views) if views else self.common.view()


def united(views: Iterable[View]) -> View:
    return reduce(_united, views)


def _united(one: View, other: View) -> View:
    if one is other:
        return one
    return View._make(
        [a if a is b or not b else join(a, b) for a, b in zip(one, other, strict=True)]
    )


class Ordering:
    """Events are those of the `team` last turned to. All its lanes have one `view`."""

    team: Team

    def __init__(self, machine: MachineState) -> None:
        self._times_known = machine.times_known.in_place()
        self._blocks: dict[int, _BlockViews] = {}

    def turn_to(self, room: int, *team: int) -> None:
        """`room` is the address of its block."""
        block, first_thread, mine, _, _ = self.team = Team._make(team)
        views = self._blocks.get(room)
        if views is None or views.ordinal != block:
            views = self._blocks[room] = _BlockViews(block)
        self._of_block, self._of_warp = views, views.by_warp[first_thread]
        if not (known := self._of_warp.get(mine)):
            known, *others = [e for lanes, e in self._of_warp.items() if lanes & mine] or [
                views.common
            ]
            known = _Knowledge(united(e.view() for e in (known, *others))) if others else known
        self._known = known

    @property
    def view(self) -> View:
        return self._known.view()

    def whole_block(self) -> View:
        """What any thread of the team's block has learned."""
        return self._of_block.united()

    def learned_by(self, block: Block) -> View:
        """The same for any block."""
        views = self._blocks.get(block.address)
        return views.united() if views and views.ordinal == block.ordinal else View()

    def look_up(self, entry: int, clock: int, block: int, key: int) -> None:
        KnownTime(entry).time = max([e.time_in(clock, block, key) for e in self._known.parts()])

    def has_news_of(self, block: int, key: int, time: int) -> bool:
        return any(each.has_news_of(block, key, time) for each in self._known.parts())

    def common(self) -> View:
        """What all of them have."""
        return self._of_block.common.view()

    def _learn(self, view: View) -> None:
        self._know(_Knowledge(view))

    def _know(self, known: _Knowledge) -> None:
        mine, views = self.team.lanes, self._of_warp
        for lanes in () if mine in views else [each for each in views if each & mine]:
            theirs = views.pop(lanes)
            if lanes & ~mine:
                views[lanes & ~mine] = theirs
        self._known = views[mine] = known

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
        observed, *rest = self.view
        return View(join(observed, self._own()), *rest)

    def released(self, owner: int) -> list[View]:
        """What an arrival at an mbarrier of that block passes on, in parts that are yet to join."""
        view, own = self.view, self._own()
        if owner == self.team.block:
            return [view, View(own)]
        narrow = (View(too_narrow=each) for each in (view.observed, own))
        return [View(view.fenced, NOTHING, NOTHING, NOTHING, *view[4:]), *narrow]

    def fenced(self) -> View:
        """What an arrival that is no release passes on to other blocks."""
        view = self.view
        return View(
            observed=view.fenced,
            too_narrow=join(view.too_narrow, view.block_fenced),
            signalled=join(view.signalled, self.so_far().observed),
            proxied=view.proxied,
        )

    # Events

    def hear_from(self, source: int, view: View) -> None:
        """As `learn`, for a source whose every view has all that its earlier ones had."""
        self._know(self._known.with_news(source, view))

    def learn_count(self, key: int, count: int) -> None:
        self.hear_from(key, View(clocks.of_block(self.team.block, {key: count})))

    def finish_products(self, first_thread: int, count: int, *commit_times: int) -> None:
        """Each warp of the warpgroup had issued them, so what it did before that is over too."""
        times = dict(
            zip(count_from(clocks.whole_warp(first_thread), -1), commit_times, strict=False)
        )
        times[key := clocks.PRODUCTS + first_thread] = count
        self.hear_from(key, View(clocks.of_block(self.team.block, times)))

    def proxy_fence(self, is_global: int) -> None:
        """Measured: the fence for all memory is that for shared memory, after a wide MEMBAR."""
        before = join((view := self.view).observed, self._own())
        shown = {GLOBAL_PROXIED: before if is_global else view.fenced}
        shown |= {} if is_global else {SHARED_PROXIED: join(before, view.too_narrow)}
        self._learn(view._replace(proxied=join(view.proxied, shown)))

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
        self._know(self._known)

    def barrier(self, room: int) -> None:
        views = self._blocks[room]
        views.common = _Knowledge(views.united())
        views.by_warp.clear()

    def release(self, at: Release, *, is_narrow: bool) -> Release:
        """What the word holds once the team has added to it."""
        view, block = self.view, self.team.block
        if view.block_fenced:
            at.in_block[block] = join(at.in_block.get(block, NOTHING), view.block_fenced)
        falls_short = is_narrow or view.block_fenced is not view.fenced
        too_narrow = join(at.too_narrow, view.too_narrow)
        return Release(
            at.in_block,
            at.wide if is_narrow else join(at.wide, view.fenced),
            join(too_narrow, view.block_fenced) if falls_short else too_narrow,
            join(join(at.signalled, view.signalled), self._own()),
            join(at.proxied, view.proxied),
        )

    def observe(self, at: Release, writes: Clock, *, is_narrow: bool) -> None:
        """`writes` stands for those to the word itself, which the read comes after."""
        near = join(at.in_block.get(self.team.block, NOTHING), writes)
        gained = View(
            observed=near if is_narrow else join(at.wide, near),
            too_narrow=join(at.too_narrow, at.wide) if is_narrow else at.too_narrow,
            signalled=at.signalled,
            proxied=at.proxied,
        )
        self.learn(gained)
