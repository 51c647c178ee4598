"""The faults that compiled code stops at, put into words. Each method that it calls raises."""

from collections.abc import Sequence
from typing import Any, NoReturn

from conformance.emulator import origins, roles
from conformance.emulator.checks.history import Race, Touch
from conformance.emulator.checks.races import RaceFound
from conformance.emulator.memory.layout import GlobalBuffer
from conformance.emulator.native import bits_of
from conformance.emulator.operands import name_of
from conformance.emulator.state import LOCAL, SHARED, Block, MachineState, Warp
from conformance.emulator.values import coordinates
from conformance.fault import Coordinates, KernelFault
from encoder.bits import WORD_BYTES
from encoder.operands import Constant
from encoder.text.program import format_at
from reference_kernels import Kernel

_NO_BARRIER = "no barrier lies between the two"
_NO_FENCE = "nothing orders two blocks but a fence after the one and a poll before the other"


def _verb(role: int) -> str:
    if not role & roles.WRITES:
        return "reads"
    if not role & roles.STRONG:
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
        races: Sequence[Race],
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._buffers = buffers
        self._races = races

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

    def stop(
        self, kind: str, reason: str, lane: int, at: int | None = None, **details: Any
    ) -> NoReturn:
        machine = self._machine
        at = machine.operation.index if at is None else at
        thread = machine.warp.first_thread + lane
        raise self.fault(kind, reason, at, machine.block.serial, thread, **details)

    # Control flow

    def off_the_end(self, lane: int, target: int) -> NoReturn:
        address = WORD_BYTES * target
        reason = f"execution goes on at {address:#x}, outside the program, without an EXIT"
        self.stop("off-the-end", reason, lane)

    def inside_an_instruction(self, lane: int, address: int) -> NoReturn:
        self.stop("misaligned", f"the target {address:#x} is inside an instruction", lane)

    def stuck_at_warpsync(self, lane: int) -> NoReturn:
        reason = "this WARPSYNC can never complete, since lanes of its mask wait elsewhere"
        self.stop("deadlock", reason, lane, self._machine.warp.places[lane] - 1)

    def warps_of(self, block: Block) -> list[Warp]:
        return [block.warps.sibling(index) for index in range(self._machine.warps)]

    def _at_barriers(self) -> dict[int, int]:
        """The first thread that waits at each instruction."""
        waiting: dict[int, int] = {}
        for warp in self.warps_of(self._machine.block):
            for lane in bits_of(warp.at_barrier):
                waiting.setdefault(warp.places[lane] - 1, warp.first_thread + lane)
        return dict(sorted(waiting.items()))

    def crossed_barriers(self) -> NoReturn:
        waiting = self._at_barriers()
        barriers = {at: self._kernel.instructions[at].operand("barrier") for at in waiting}
        at = min(waiting)
        other = next(each for each in waiting if barriers[each] != barriers[at])
        reason = (
            f"barrier {barriers[at]} can never complete, since other threads of the block wait at "
            f"barrier {barriers[other]}, at instruction {other}"
        )
        serial = self._machine.block.serial
        raise self.fault("deadlock", reason, at, serial, waiting[at], related=other)

    def over_budget(self, lane: int) -> NoReturn:
        machine = self._machine
        reason = f"still running after {machine.step_budget or machine.warp.steps} instructions"
        if waiting := self._at_barriers():
            reason += f", while others wait at the barrier at instruction {min(waiting)}"
        self.stop("step-budget", f"{reason}; if the loop does end, raise step_budget", lane)

    # Addresses

    def _in_region(self, kind: str, reason: str, lane: int, **details: Any) -> NoReturn:
        self.stop(kind, reason, lane, buffer=self._region_name(), **details)

    def _region_name(self) -> str:
        return self.name_of(self._machine.transfer.region.index)

    def stray_address(self, lane: int, address: int) -> NoReturn:
        address %= 2**64
        self.stop("out-of-bounds", f"address {address:#x} is in none of the kernel's buffers", lane)

    def out_of_bounds(self, lane: int, offset: int) -> NoReturn:
        transfer = self._machine.transfer
        reason = (
            f"a {transfer.size}-byte access at byte {offset} of {self._region_name()}, which has "
            f"{transfer.region.size} bytes"
        )
        self._in_region("out-of-bounds", reason, lane)

    def misaligned(self, lane: int, address: int) -> NoReturn:
        size, name = self._machine.transfer.size, self._region_name()
        past = address % size
        reason = f"a {size}-byte access to {name} lies {past} bytes past a multiple of {size}"
        self._in_region("misaligned", reason, lane)

    def read_only(self, lane: int, offset: int) -> NoReturn:
        reason = f"a write to byte {offset} of {self._region_name()}, which is only to be read"
        self._in_region("read-only", reason, lane)

    # Undefined values

    def _origin(self, origin: int) -> str:
        kind, index = origin & ~origins.INDEX, origin & origins.INDEX
        match kind:
            case origins.REGISTER:
                return f"{name_of(index)}, which this thread never wrote"
            case origins.SHARED_WORD | origins.LOCAL_WORD:
                space = "shared" if kind == origins.SHARED_WORD else "local"
                return f"a {space} word that nothing wrote, read at {self.describe(index)}"
            case origins.ABSENT_LANE:
                return f"a lane that did not run the SHFL at instruction {index}"
            case origins.UNMODELLED:
                return (
                    f"a result of {self._kernel.instructions[index].mnemonic} that is not modelled"
                )
            case origins.DRIVER_CONSTANT:
                return (
                    f"{Constant(0, index)}, which only the CUDA driver sets, as for a grid's "
                    "barrier or for tiles of more than 32 threads"
                )
            case origins.INDEXED_CONSTANT:
                constant = self._kernel.instructions[index].operand("a")
            case _:
                constant = Constant(*divmod(index, 2**16))
        return f"{constant}, which this launch does not set"

    def undefined(self, what: str, buffer: str, lane: int, origin: int) -> NoReturn:
        if origin >= origins.RACE:
            raise RaceFound(self._races[origin - origins.RACE])
        reason = f"{what} depends on {self._origin(origin)}"
        if origin >= origins.DRIVER_CONSTANT:
            self.stop("unsupported", reason, lane)
        if self._kernel.origin:
            reason += "; if that is harmless, as padding is, allow 'undefined'"
        self.stop("undefined", reason, lane, buffer=buffer or None)

    def undefined_in_global(self, verb: str, lane: int, origin: int) -> NoReturn:
        name = self._region_name()
        self.undefined(f"the value {verb} {name}", name, lane, origin)

    # Ordering

    def copy_in_flight(self) -> None:
        """It lets a load pass that is known to race, since that is the better message."""
        transfer = self._machine.transfer
        lane, copy = transfer.early_lane, transfer.copy_in_flight - 1
        is_load = not transfer.role & roles.WRITES
        if is_load and transfer.has_origins and transfer.origins[lane] >= origins.RACE:
            return
        reason = (
            f"this thread {_verb(transfer.role)} byte {transfer.positions[lane]} of shared memory "
            f"while the copy at {self.describe(copy)} may still be in flight; the thread that "
            "issued it must first commit it (LDGDEPBAR) and wait (DEPBAR)"
        )
        self._in_region("copy-in-flight", reason, lane, related=copy)

    def of_race(self, race: Race) -> KernelFault:
        """Where nothing suggests an order, the access further into the program is blamed."""
        first, second = race.earlier, race.later
        if not race.lacks and first.progress > second.progress:
            first, second = second, first
        same_block, name = first.block == second.block, self.name_of(race.region)
        reason = (
            f"this thread {_verb(second.role)} byte {race.byte} of {name}, which "
            f"{self._whose(first, same_block)} {_verb(first.role)} at {self.describe(first.at)}, "
            f"and {_NO_BARRIER if same_block else _NO_FENCE}"
        )
        if race.lacks:
            reason += f"; {race.lacks}"
        if race.is_same_value:
            reason += "; both store the same value, so if that is meant, allow 'same-value'"
        place = second.at, second.block_serial, second.thread
        return self.fault("race", reason, *place, buffer=name, related=first.at)

    def _whose(self, touch: Touch, same_block: bool) -> str:
        thread = f"thread {coordinates(touch.thread, self._kernel.block)}"
        return thread if same_block else f"{thread} of block {self.block_of(touch.block_serial)}"
