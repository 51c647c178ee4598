"""Deriving every control field from the latency table. The order of instructions stays as it is."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from operator import itemgetter

from encoder.arch import Arch
from encoder.control import MAX_STALL, SCOREBOARDS, Control
from encoder.errors import EncodingError
from encoder.hazards import latency
from encoder.hazards.distances import too_close
from encoder.hazards.effects import effects_of
from encoder.hazards.scoreboards import walk
from encoder.image import resolve_labels
from encoder.instruction import Instruction, instruction
from encoder.operands import Label

_LONGEST_WITHOUT_YIELD = 11


def schedule(items: Iterable[Instruction | Label], arch: Arch) -> list[Instruction]:
    """The program with the shortest safe stalls, and NOPs where one stall field is not enough.

    Only the scoreboards that count asynchronous copies are kept, since they are part of the
    program's meaning. So are the fences and the waits of a warpgroup's products: none is added.
    """
    items = list(items)
    scheduler = _Scheduler(resolve_labels(items), arch)
    scheduler.protect(results=True)
    scheduler.protect(results=False)
    scheduler.space_out()
    controls = (effect.control for effect in scheduler.effects)
    scheduled: list[Instruction | Label] = []
    for item in items:
        scheduled += [item] if isinstance(item, Label) else _padded(item, next(controls), arch)
    return resolve_labels(scheduled)


def _padded(each: Instruction, control: Control, arch: Arch) -> list[Instruction]:
    """The instruction with its control, and NOPs for what its stall field cannot hold.

    They go before a branch, since its jump skips what follows.
    """

    def stalling(item: Instruction, control: Control, stall: int) -> Instruction:
        return item.scheduled(control._replace(stall=stall, yields=stall > _LONGEST_WITHOUT_YIELD))

    own, *rest = (min(left, MAX_STALL) for left in range(control.stall, 0, -MAX_STALL))
    nops = [stalling(instruction("NOP", arch=arch), Control(), stall) for stall in rest]
    padded = stalling(each, control, own)
    return [*nops, padded] if each.traits.transfer else [padded, *nops]


class _Scheduler:
    def __init__(self, program: list[Instruction], arch: Arch) -> None:
        self.arch = arch
        for at, each in enumerate(program):
            if each.traits.sets_register_count or each.traits.frees_shared:
                reason = f"the controls of {each.mnemonic} cannot be derived, so write them out"
                raise EncodingError(f"{reason}: what it must wait for is not known", index=at)
        commits = {each.control.write for each in program if each.traits.commits_copies}
        commits |= {each.control.read for each in program if each.traits.commits_bulk_stores}
        kept = sum(1 << board for board in commits if board is not None)
        self.boards = [board for board in SCOREBOARDS if board not in commits]
        if not self.boards:
            raise EncodingError("asynchronous copies use every scoreboard, and loads need one too")

        def bare(each: Instruction) -> Instruction:
            stall = latency.own_stall(each.traits)
            write = each.control.write if each.traits.commits_copies else None
            read = each.control.read if each.traits.commits_bulk_stores else None
            wait = each.control.wait & kept
            return each.scheduled(Control(stall, write=write, read=read, wait=wait))

        self.effects = effects_of([bare(each) for each in program])
        # For each scoreboard, the stretches from a setter to its first waiter.
        self.busy: dict[int, dict[int, int]] = {board: {} for board in self.boards}

    def _update(self, at: int, **fields: int) -> None:
        effect = self.effects[at]
        self.effects[at] = effect._replace(control=effect.control._replace(**fields))  # type: ignore[arg-type]

    def protect(self, *, results: bool) -> None:
        """Sets and waits on scoreboards, for the results or else for the sources.

        Sources go second and backwards, since most are freed by a result or a later instruction.
        """
        order = range(len(self.effects))
        for at in order if results else reversed(order):
            unit = self.effects[at].unit
            if latency.is_scoreboarded(unit, self.arch) and (users := self._users(at, results)):
                board = self._choose(at, min(users))
                self._update(at, **{"write" if results else "read": board})
                for user in self._users(at, results):
                    self._update(user, wait=self.effects[user].control.wait | 1 << board)

    def _users(self, at: int, results: bool) -> set[int]:
        # Safer than the check demands: the order of global accesses is never relied on.
        conflicts = walk(self.effects, at, 0, latency.RESULT_QUEUES, of_results=results)
        return {each.second for each in conflicts}

    def _choose(self, at: int, user: int) -> int:
        """The scoreboard that holds up the fewest other waiters.

        A wait is for all that a scoreboard counts, so sharing one is free only for one waiter.
        """
        span = range(at, min(user if user > at else len(self.effects), at + 64))

        def other_waiters(board: int) -> tuple[int, bool]:
            waiters = [self.busy[board][each] for each in span if each in self.busy[board]]
            return sum(waiter != user for waiter in waiters), not waiters

        board = min(self.boards, key=other_waiters)
        self.busy[board].update(dict.fromkeys(span, user))
        return board

    def space_out(self) -> None:
        """Stall as late as possible, where the wait may serve several dependencies at once."""
        effects, everywhere = self.effects, range(len(self.effects))
        short_of = partial(too_close, effects, arch=self.arch, cautious=True)
        spacings = [
            (each.first, each.second, each.needed) for at in everywhere for each in short_of(at)
        ]
        for unit, interval in latency.issue_intervals(self.arch).items():
            issues = pairwise(at for at in everywhere if effects[at].unit is unit)
            spacings += [(*pair, interval) for pair in issues]
        for first, second, needed in sorted(spacings, key=itemgetter(1)):
            between = effects[first:second]
            if between and all(at + 1 in each.successors for at, each in enumerate(between, first)):
                self._stall(second - 1, needed - sum(e.control.stall for e in between))
        # What is left runs through a taken branch, and only its producer is on every such path.
        for at in sorted({first for first, _, _ in spacings}, reverse=True):
            missing = (each.needed - each.distance for each in short_of(at))
            self._stall(at, max(missing, default=0))

    def _stall(self, at: int, more: int) -> None:
        if more > 0:
            self._update(at, stall=self.effects[at].control.stall + more)
