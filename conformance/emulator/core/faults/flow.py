"""Faults that stop a thread: bad targets, and waits that cannot end."""

from collections.abc import Mapping
from typing import NoReturn

from conformance.emulator import origins
from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.faults.undefined import UndefinedValues
from conformance.emulator.state import MachineState
from conformance.emulator.values import ORIGIN_AT
from encoder.arch.limits import MAX_MBARRIER_COUNT, WARP
from encoder.binary import CODE_BASE
from encoder.bits import WORD_BYTES
from reference_kernels import Kernel


class FlowFaults:
    def __init__(
        self, machine: MachineState, kernel: Kernel, faults: Faults, undefined: UndefinedValues
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._faults = faults
        self._undefined = undefined

    def off_the_end(self, lane: int, target: int) -> NoReturn:
        address = WORD_BYTES * target
        reason = f"execution goes on at {address:#x}, outside the program, without an EXIT"
        if address == -CODE_BASE:
            reason = "this goes to address 0, as a null pointer to a function does"
        self._faults.stop("off-the-end", reason, lane)

    def inside_an_instruction(self, lane: int, address: int) -> NoReturn:
        self._faults.stop("misaligned", f"the target {address:#x} is inside an instruction", lane)

    def stuck_at_warpsync(self, lane: int) -> NoReturn:
        reason = "this WARPSYNC can never complete, since lanes of its mask wait elsewhere"
        self._faults.stop("deadlock", reason, lane, self._machine.warp.places[lane] - 1)

    def crossed_barriers(self) -> NoReturn:
        waiting = self._faults.at_barriers()
        barriers = {at: self._kernel.instructions[at].operand("barrier") for at in waiting}
        at = min(waiting)
        other = next((each for each in waiting if barriers[each] != barriers[at]), max(waiting))
        reason = (
            f"barrier {barriers[at]} can never complete, since other threads of the block wait at "
            f"barrier {barriers[other]}, at instruction {other}"
        )
        serial = self._machine.block.serial
        raise self._faults.fault("deadlock", reason, at, serial, waiting[at], related=other)

    def stuck_at_barriers(self, pending: Mapping[int, tuple[int, int]]) -> NoReturn:
        """For each barrier with a count: how many threads have come, and how many it needs."""
        waiting, reason = self._faults.at_barriers(), "no warp of the block can go on:"
        for at, thread in waiting.items():
            reason += f"\n  warp {thread // WARP} waits at {self._faults.describe(at)}"
        for number, (come, count) in pending.items():
            reason += f"\n  barrier {number} has {come} of its {count} threads"
        at = min(waiting)
        raise self._faults.fault("deadlock", reason, at, self._machine.block.serial, waiting[at])

    def bad_mbarrier(self, lane: int, count: int, undefined: int) -> NoReturn:
        if origins.BAD_LOAD <= undefined >> ORIGIN_AT < origins.REPORTED:
            self._undefined.used("this mbarrier", "", lane, undefined)
        reason = f"the mbarrier at byte {self._faults.byte_of(lane)} of shared memory"
        if undefined or not -(2**29) < count < 2**29:
            reason += " has not been initialised"
        else:
            reason += f" has a count of {count}, which must be from 1 to {MAX_MBARRIER_COUNT}"
        self._faults.stop("barrier", reason, lane, buffer=self._faults.region_name())

    def mbarrier_overdrawn(self, lane: int, arrivals: int, pending: int, size: int) -> NoReturn:
        reason = f"the mbarrier at byte {self._faults.byte_of(lane)} of shared memory"
        if arrivals > pending:
            reason += f" waits for {pending} more arrivals in this phase, and gets {arrivals}"
        else:
            reason += f" would wait for {size} bytes, and can count up to {MAX_MBARRIER_COUNT}"
        self._faults.stop("barrier", reason, lane, buffer=self._faults.region_name())

    def phase_overrun(self, lane: int) -> NoReturn:
        byte = self._faults.byte_of(lane)
        reason = (
            f"this thread arrives at the mbarrier at byte {byte} in a new phase, "
            "before any thread has waited for the last one; its count may be too low"
        )
        self._faults.stop("barrier", reason, lane, buffer=self._faults.region_name())

    def over_budget(self, lane: int) -> NoReturn:
        machine = self._machine
        reason = f"still running after {machine.step_budget or machine.warp.steps} instructions"
        if waiting := self._faults.at_barriers():
            reason += f", while others wait at the barrier at instruction {min(waiting)}"
        self._faults.stop("step-budget", f"{reason}; if the loop does end, raise step_budget", lane)
