"""The warnings, put into words: bugs of the source, which this binary survives."""

from conformance.emulator.checks.history import Race
from conformance.emulator.core.faults.accesses import AccessFaults
from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.faults.undefined import UndefinedValues
from conformance.emulator.core.findings import Findings
from conformance.emulator.state import MachineState
from conformance.emulator.values import ALL
from conformance.fault import KernelFault


class Warnings:
    """A lane is one of the warp that is running."""

    def __init__(
        self,
        machine: MachineState,
        faults: Faults,
        accesses: AccessFaults,
        undefined: UndefinedValues,
        findings: Findings,
    ) -> None:
        self._machine = machine
        self._faults = faults
        self._accesses = accesses
        self._undefined = undefined
        self._findings = findings
        self._padded: set[int] = set()

    def _warn(self, warning: KernelFault) -> KernelFault:
        self._findings.warn(warning)
        return warning

    def padding(self, lane: int, undefined: int) -> None:
        faults, at = self._faults, self._machine.operation.index
        if "undefined" not in self._findings.allow and at not in self._padded:
            self._padded.add(at)
            name, origin = faults.region_name(), self._undefined.origin_of(undefined)
            reason = (
                f"the bits {undefined & ALL:#010x} of a word that is copied to {name} come from "
                f"{origin}; if that is a struct's padding, allow 'undefined'"
            )
            self._warn(faults.here("padding", reason, lane, buffer=name))

    def outside_mask(self, lane: int, mask: int) -> None:
        reason = f"lane {lane} takes part, though its mask {mask:#010x} leaves it out"
        self._warn(self._faults.here("mask", reason, lane))

    def syncthreads(self, exited: int) -> None:
        """For a barrier that is about to open."""
        faults, program = self._faults, self._machine.program
        waiting = {
            at: thread
            for at, thread in faults.at_barriers().items()
            if program.sibling(at).call_site
        }
        at = min(waiting)
        sites = {program.sibling(each).call_site: each for each in waiting}
        other = next(
            (each for site, each in sites.items() if site != program.sibling(at).call_site), None
        )
        if other is None:
            reason = f"{exited} threads of the block exit without reaching this __syncthreads()"
        else:
            reason = f"other threads wait at another __syncthreads(), at {faults.describe(other)}"
        block = self._machine.block.serial
        self._warn(faults.fault("syncthreads", reason, at, block, waiting[at], related=other))

    def written_after_noncoherent(self, lane: int, load: int) -> None:
        faults, name = self._faults, self._faults.region_name()
        reason = (
            f"this thread writes byte {faults.byte_of(lane)} of {name}, which was loaded as "
            f"read-only (__ldg, or const __restrict__) at {faults.describe(load)}; a compiler is "
            "free to move that load to after this write"
        )
        self._warn(faults.here("non-coherent", reason, lane, buffer=name, related=load))

    def same_value(self, race: Race) -> None:
        if "same-value" not in self._findings.allow:
            remark = "the two race, but store one value; if that is meant, allow 'same-value'"
            self._warn(self._accesses.of_pair("same-value", race, remark))

    def missing_syncwarp(self, race: Race) -> KernelFault:
        remark = "no __syncwarp() lies between the two, so it is right only while they run together"
        return self._warn(self._accesses.of_pair("syncwarp", race, remark))

    def lost_update(self, race: Race) -> KernelFault:
        remark = "that may fall between this thread's volatile load and its store; use an atomic"
        return self._warn(self._accesses.of_pair("lost-update", race, remark))
