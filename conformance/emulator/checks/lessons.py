"""What one attempt at a launch learns, so that the next can check it exactly."""

from collections import defaultdict
from dataclasses import dataclass, field

from conformance.emulator.checks.history import Race
from conformance.emulator.native import copy_bytes, routine
from conformance.emulator.state import Region
from conformance.fault import KernelFault

PAGE_BITS = 12
"""Global memory is saved a page at a time, when it is first written."""
TO_WATCH, WATCHED = 1, 2

_LEAST_WORK = 2**18


@routine
def copy_page(region: Region, page: int, target: int, source: int) -> None:
    """Between a buffer's data and its backup, either way."""
    first = max(page << PAGE_BITS, region.lead)
    end = min(page + 1 << PAGE_BITS, region.lead + region.size)
    copy_bytes(target + first, source + first, end - first)


class Restart(Exception):
    """The attempt has learned something that it needed from its start."""


@dataclass
class Lessons:
    """But for a new mbarrier, none changes what runs when, so attempts all run in one order."""

    tracked: set[int] = field(default_factory=set)
    """Regions in which something is written near to where it was read, so reads need stamps."""
    watched: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """Words, by region. One of shared memory is watched in every block."""
    racing_loads: dict[tuple[int, int, tuple[int, ...]], Race] = field(default_factory=dict)
    """By region, word and load: those that race with a later write, so give undefined values."""
    doubted: defaultdict[tuple[int, int], set[int]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """By region and instruction: words that are watched only until it has been warned of."""
    warnings: dict[int, KernelFault] = field(default_factory=dict)
    """Those that came of it, by instruction."""
    mbarriers: set[int] = field(default_factory=set)
    """The shared words that hold a phase."""
    is_curious: bool = False
    """Whether flags that order nothing are watched too, to say what a race lacks."""
    first_news: int | None = None
    """How much work this attempt had done when it first learned something."""

    def words_in(self, region: int) -> set[int]:
        """All that are to be watched."""
        doubted = (words for (own, _), words in self.doubted.items() if own == region)
        return self.watched.get(region, set()).union(*doubted)

    def note(self, work: int) -> None:
        if self.first_news is None:
            self.first_news = work

    def is_due(self, work: int) -> bool:
        """Going on for a while finds more at once, and keeps the total time linear."""
        return self.first_news is not None and work > 4 * self.first_news + _LEAST_WORK
