"""The faults that compiled code meets, put into words.

A method that returns None does so only in a launch that goes on past faults.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from conformance.emulator import origins, roles
from conformance.emulator.checks.history import Race
from conformance.emulator.checks.lockstep import TIME_AT
from conformance.emulator.checks.races import RaceFound
from conformance.emulator.checks.stamps import HANDED, IN_FLIGHT, words_of
from conformance.emulator.core.findings import Findings
from conformance.emulator.memory.layout import GlobalBuffer
from conformance.emulator.native import bits_of
from conformance.emulator.operands import name_of
from conformance.emulator.state import LOCAL, PYTHON_WORK, SHARED, Block, MachineState, Warp
from conformance.emulator.transfers import spoil
from conformance.emulator.values import ALL, ORIGIN_AT, USED, coordinates, from_origin
from conformance.fault import Coordinates, KernelFault
from encoder.arch.limits import MAX_MBARRIER_COUNT, WARP
from encoder.binary import CODE_BASE
from encoder.bits import WORD_BYTES
from encoder.operands import Constant
from encoder.text.program import format_at
from reference_kernels import Kernel

_SPACES = {
    origins.SHARED_WORD: "shared",
    origins.LOCAL_WORD: "local",
    origins.GLOBAL_WORD: "global",
}
_NO_BARRIER = "no barrier lies between the two"
_NO_FENCE = "nothing orders two blocks but a fence after the one and a poll before the other"


def _verb(role: int) -> str:
    if not role & roles.WRITES:
        return "reads"
    if not role & roles.ATOMIC:
        return "writes"
    return (
        "updates, atomically for its block alone," if role & roles.NARROW else "atomically updates"
    )


class Faults:
    """A lane is one of the warp that is running."""

    def __init__(
        self,
        machine: MachineState,
        kernel: Kernel,
        buffers: Sequence[GlobalBuffer],
        findings: Findings,
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._buffers = buffers
        self._findings = findings
        self._bad_loads: list[Race | Callable[[], KernelFault]] = []
        """What the index of a BAD_LOAD origin stands for."""
        self._used: set[tuple[int, int]] = set()
        """The instructions that have used an undefined value, each with its origin."""
        self._raced: set[tuple[int, int]] = set()

    def describe(self, at: int) -> str:
        """For naming a second instruction."""
        text, line = format_at(self._kernel.instructions[at], at), self._kernel.source_of(at)
        return f"{line} ({text})" if line else f"instruction {at} ({text})"

    def name_of(self, region: int) -> str:
        if region > SHARED:
            return self._buffers[region - 1].name
        return "local memory" if region == LOCAL else "shared memory"

    def block_of(self, serial: int) -> Coordinates:
        return coordinates(serial, self._kernel.grid)

    def fault(
        self, kind: str, reason: str, at: int, block: int, thread: int, **details: Any
    ) -> KernelFault:
        return KernelFault(
            kind,
            reason,
            instruction=at,
            text=format_at(self._kernel.instructions[at], at),
            source=self._kernel.source_of(at),
            block=self.block_of(block),
            thread=coordinates(thread, self._kernel.block),
            **details,
        )

    def here(
        self, kind: str, reason: str, lane: int, at: int | None = None, **details: Any
    ) -> KernelFault:
        machine = self._machine
        at = machine.operation.index if at is None else at
        thread = machine.warp.first_thread + lane
        return self.fault(kind, reason, at, machine.block.serial, thread, **details)

    def stop(
        self, kind: str, reason: str, lane: int, at: int | None = None, **details: Any
    ) -> NoReturn:
        """For a fault that ends its block."""
        raise self.here(kind, reason, lane, at, **details)

    # Control flow

    def off_the_end(self, lane: int, target: int) -> NoReturn:
        address = WORD_BYTES * target
        reason = f"execution goes on at {address:#x}, outside the program, without an EXIT"
        if address == -CODE_BASE:
            reason = "this goes to address 0, as a null pointer to a function does"
        self.stop("off-the-end", reason, lane)

    def inside_an_instruction(self, lane: int, address: int) -> NoReturn:
        self.stop("misaligned", f"the target {address:#x} is inside an instruction", lane)

    def stuck_at_warpsync(self, lane: int) -> NoReturn:
        reason = "this WARPSYNC can never complete, since lanes of its mask wait elsewhere"
        self.stop("deadlock", reason, lane, self._machine.warp.places[lane] - 1)

    def warps_of(self, block: Block) -> list[Warp]:
        return [block.warps.sibling(index) for index in range(self._machine.warps)]

    def at_barriers(self) -> dict[int, int]:
        """The first thread that waits at each instruction."""
        waiting: dict[int, int] = {}
        for warp in self.warps_of(self._machine.block):
            for lane in bits_of(warp.at_barrier | warp.at_named_barrier):
                waiting.setdefault(warp.places[lane] - 1, warp.first_thread + lane)
        return dict(sorted(waiting.items()))

    def crossed_barriers(self) -> NoReturn:
        waiting = self.at_barriers()
        barriers = {at: self._kernel.instructions[at].operand("barrier") for at in waiting}
        at = min(waiting)
        other = next((each for each in waiting if barriers[each] != barriers[at]), max(waiting))
        reason = (
            f"barrier {barriers[at]} can never complete, since other threads of the block wait at "
            f"barrier {barriers[other]}, at instruction {other}"
        )
        serial = self._machine.block.serial
        raise self.fault("deadlock", reason, at, serial, waiting[at], related=other)

    def stuck_at_barriers(self, pending: Mapping[int, tuple[int, int]]) -> NoReturn:
        """For each barrier with a count: how many threads have come, and how many it needs."""
        waiting, reason = self.at_barriers(), "no warp of the block can go on:"
        for at, thread in waiting.items():
            reason += f"\n  warp {thread // WARP} waits at {self.describe(at)}"
        for number, (come, count) in pending.items():
            reason += f"\n  barrier {number} has {come} of its {count} threads"
        at = min(waiting)
        raise self.fault("deadlock", reason, at, self._machine.block.serial, waiting[at])

    def bad_mbarrier(self, lane: int, count: int, undefined: int) -> NoReturn:
        if origins.BAD_LOAD <= undefined >> ORIGIN_AT < origins.REPORTED:
            self.undefined("this mbarrier", "", lane, undefined)
        reason = f"the mbarrier at byte {self.byte_of(lane)} of shared memory"
        if undefined or not -(2**29) < count < 2**29:
            reason += " has not been initialised"
        else:
            reason += f" has a count of {count}, which must be from 1 to {MAX_MBARRIER_COUNT}"
        self.stop("barrier", reason, lane, buffer=self.region_name())

    def phase_overrun(self, lane: int) -> NoReturn:
        reason = (
            f"this thread arrives at the mbarrier at byte {self.byte_of(lane)} in a new phase, "
            "before any thread has waited for the last one; its count may be too low"
        )
        self.stop("barrier", reason, lane, buffer=self.region_name())

    def over_budget(self, lane: int) -> NoReturn:
        machine = self._machine
        reason = f"still running after {machine.step_budget or machine.warp.steps} instructions"
        if waiting := self.at_barriers():
            reason += f", while others wait at the barrier at instruction {min(waiting)}"
        self.stop("step-budget", f"{reason}; if the loop does end, raise step_budget", lane)

    # Addresses

    def _in_region(self, kind: str, reason: str, lane: int, **details: Any) -> None:
        self._findings.report(self.here(kind, reason, lane, buffer=self.region_name(), **details))

    def region_name(self) -> str:
        return self.name_of(self._machine.transfer.region.index)

    def byte_of(self, lane: int) -> int:
        transfer = self._machine.transfer
        return int(transfer.positions[lane] - transfer.region.lead)

    def stray_address(self, lane: int, address: int) -> None:
        reason = f"address {address % 2**64:#x} is in none of the kernel's buffers"
        self._findings.report(self.here("out-of-bounds", reason, lane))

    def beyond_array(self, start: int, end: int) -> None:
        """A load is a fault only if its value counts, since ptxas may load before it tests."""
        transfer, facts = self._machine.transfer, self._kernel.source_facts
        assert facts
        name = next(each.name for each in facts.shared_arrays if each.access == transfer.at)
        for lane in bits_of(transfer.lanes):
            if not start - transfer.size < (byte := self.byte_of(lane)) < end:
                size = min(end, transfer.region.size) - start
                reason = (
                    f"a {transfer.size}-byte access at byte {byte - start} of the shared array "
                    f"{name}, which has {size} bytes"
                )
                place = (
                    transfer.at,
                    self._machine.block.serial,
                    self._machine.warp.first_thread + lane,
                )
                fault = partial(self.fault, "out-of-bounds", reason, *place, buffer=name)
                if transfer.role & roles.WRITES:
                    self._findings.report(fault())
                    return
                for word in words_of(transfer.size):
                    spoil(transfer, word, 1 << lane, self.if_used(fault))

    def out_of_bounds(self, lane: int, offset: int) -> None:
        transfer = self._machine.transfer
        reason = (
            f"a {transfer.size}-byte access at byte {offset} of {self.region_name()}, which has "
            f"{transfer.region.size} bytes"
        )
        self._in_region("out-of-bounds", reason, lane)

    def misaligned(self, lane: int, address: int) -> None:
        size, name = self._machine.transfer.size, self.region_name()
        past = address % size
        reason = f"a {size}-byte access to {name} lies {past} bytes past a multiple of {size}"
        self._in_region("misaligned", reason, lane)

    def read_only(self, lane: int, offset: int) -> None:
        reason = f"a write to byte {offset} of {self.region_name()}, which is only to be read"
        self._in_region("read-only", reason, lane)

    # Undefined values

    def origin_of(self, undefined: int) -> str:
        origin = undefined >> ORIGIN_AT
        kind, index = origin & ~origins.INDEX, origin & origins.INDEX
        match kind:
            case origins.REGISTER:
                return f"{name_of(index)}, which this thread never wrote"
            case origins.SHARED_WORD | origins.LOCAL_WORD | origins.GLOBAL_WORD:
                part = "a" if undefined & ALL == ALL or undefined & USED else "part of a"
                word = f"{part} {_SPACES[kind]} word"
                return f"{word} that nothing wrote, read at {self.describe(index)}"
            case origins.ABSENT_LANE:
                return f"a lane that did not run the SHFL at {self.describe(index)}"
            case origins.UNMODELLED:
                return (
                    f"a result of {self._kernel.instructions[index].mnemonic} that is not modelled"
                )
            case origins.DRIVER_CONSTANT:
                return f"{Constant(0, index)}, which only the CUDA driver sets"
            case origins.INDEXED_CONSTANT:
                constant = self._kernel.instructions[index].operand("a")
            case _:
                constant = Constant(*divmod(index, 2**16))
        return f"{constant}, which this launch does not set"

    def if_used(self, cause: Race | Callable[[], KernelFault]) -> int:
        """The undefined mask of a load that is a fault only if its value comes to count."""
        if len(self._bad_loads) <= origins.INDEX:
            self._bad_loads.append(cause)
        return int(from_origin(origins.BAD_LOAD + len(self._bad_loads) - 1))

    def undefined(self, what: str, buffer: str, lane: int, undefined: int) -> None:
        origin, at = undefined >> ORIGIN_AT, self._machine.operation.index
        self._machine.work_at_exit -= PYTHON_WORK // 8
        if origin >= origins.REPORTED or (at, origin) in self._used:
            return
        if origin >= origins.BAD_LOAD:
            cause = self._bad_loads[origin - origins.BAD_LOAD]
            if isinstance(cause, Race):
                self.race(cause)
            else:
                self._findings.report(cause())
            return
        reason = f"{what} depends on {self.origin_of(undefined)}"
        if origin >= origins.DRIVER_CONSTANT:
            self.stop("unsupported", reason, lane)
        if "undefined" in self._findings.allow:
            self._findings.warn(self.here("undefined", reason, lane, buffer=buffer or None))
        else:
            if self._kernel.origin:
                reason += "; if that is harmless, as padding is, allow 'undefined'"
            self._findings.report(self.here("undefined", reason, lane, buffer=buffer or None))
        self._used.add((at, origin))

    def undefined_in_global(self, verb: str, lane: int, undefined: int) -> None:
        name = self.region_name()
        self.undefined(f"the value {verb} {name}", name, lane, undefined)

    # Ordering

    def copy_in_flight(self) -> None:
        """It lets a load pass that is known to race, since that is the better message."""
        transfer = self._machine.transfer
        lane, stamp = transfer.early_lane, transfer.copy_in_flight
        is_load = not transfer.role & roles.WRITES
        if (
            is_load
            and transfer.has_origins
            and transfer.origins[lane] >> ORIGIN_AT >= origins.BAD_LOAD
        ):
            return
        if stamp & HANDED == HANDED:
            copy = self._machine.mbarriers.copy_of(stamp)
            cure = "this thread must first wait for the phase of the mbarrier that counts it"
        else:
            copy = (stamp ^ IN_FLIGHT) >> TIME_AT
            cure = "the thread that issued it must first commit it (LDGDEPBAR) and wait (DEPBAR)"
        reason = (
            f"this thread {_verb(transfer.role)} byte {transfer.positions[lane]} of shared memory "
            f"while the copy at {self.describe(copy)} may still be in flight; {cure}"
        )
        self._in_region("copy-in-flight", reason, lane, related=copy)

    def race(self, race: Race) -> None:
        if not self._findings.goes_on:
            raise RaceFound(race)
        if (pair := (race.earlier.at, race.later.at)) not in self._raced:
            self._raced.add(pair)
            self._findings.report(self.of_race(race))

    def of_race(self, race: Race) -> KernelFault:
        """Where nothing suggests an order, the access further into the program is blamed."""
        if not race.lacks and race.earlier.progress > race.later.progress:
            race = race._replace(earlier=race.later, later=race.earlier)
        remark = _NO_BARRIER if race.earlier.block == race.later.block else _NO_FENCE
        return self.of_pair("race", race, f"{remark}; {race.lacks}" if race.lacks else remark)

    def of_stale_load(self, race: Race) -> KernelFault:
        remark = (
            "this load is non-coherent (__ldg, or const __restrict__), so it may find what was "
            "there before"
        )
        return self.of_pair("non-coherent", race, remark)

    def of_pair(self, kind: str, race: Race, remark: str) -> KernelFault:
        """It is the later access that is blamed."""
        first, second, name = race.earlier, race.later, self.name_of(race.region)
        whose = f"thread {coordinates(first.thread, self._kernel.block)}"
        if first.block != second.block:
            whose += f" of block {self.block_of(first.block_serial)}"
        reason = (
            f"this thread {_verb(second.role)} byte {race.byte} of {name}, which {whose} "
            f"{_verb(first.role)} at {self.describe(first.at)}, and {remark}"
        )
        place = second.at, second.block_serial, second.thread
        return self.fault(kind, reason, *place, buffer=name, related=first.at)
