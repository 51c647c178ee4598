"""Faults of an access to memory: its address, and its order with others."""

from functools import partial
from typing import Any

from conformance.emulator import origins, roles
from conformance.emulator.checks.history import Race, Touch
from conformance.emulator.checks.lockstep import TIME_AT
from conformance.emulator.checks.races import RaceFound
from conformance.emulator.checks.stamps import HANDED, IN_FLIGHT, words_of
from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.faults.undefined import UndefinedValues
from conformance.emulator.core.findings import Findings
from conformance.emulator.memory.layout import RANK_AT
from conformance.emulator.native import bits_of
from conformance.emulator.state import Block, MachineState
from conformance.emulator.transfers import spoil
from conformance.emulator.values import ORIGIN_AT, coordinates
from conformance.fault import KernelFault
from reference_kernels import Kernel

_NO_BARRIER = "no barrier lies between the two"
_NO_CLUSTER_BARRIER = "neither a cluster barrier nor an mbarrier orders the two"
_NO_FENCE = "nothing orders two blocks but a fence after the one and a poll before the other"


def verb_of(role: int) -> str:
    if not role & roles.WRITES:
        return "reads"
    if not role & roles.ATOMIC:
        return "writes"
    return (
        "updates, atomically for its block alone," if role & roles.NARROW else "atomically updates"
    )


class AccessFaults:
    def __init__(
        self,
        machine: MachineState,
        kernel: Kernel,
        faults: Faults,
        undefined: UndefinedValues,
        findings: Findings,
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._faults = faults
        self._undefined = undefined
        self._findings = findings
        self._raced: set[tuple[int, int]] = set()

    def _in_region(self, kind: str, reason: str, lane: int, **details: Any) -> None:
        name = self._faults.region_name()
        self._findings.report(self._faults.here(kind, reason, lane, buffer=name, **details))

    def stray_address(self, lane: int, address: int) -> None:
        reason = f"address {address % 2**64:#x} is in none of the kernel's buffers"
        self._findings.report(self._faults.here("out-of-bounds", reason, lane))

    def beyond_array(self, start: int, end: int) -> None:
        """A load is a fault only if its value counts, since ptxas may load before it tests."""
        transfer, facts = self._machine.transfer, self._kernel.source_facts
        assert facts
        name = next(each.name for each in facts.shared_arrays if each.access == transfer.at)
        for lane in bits_of(transfer.lanes):
            if not start - transfer.size < (byte := self._faults.byte_of(lane)) < end:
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
                report = partial(self._report_overrun, reason, place, name)
                if transfer.role & roles.WRITES:
                    report()
                    return
                for word in words_of(transfer.size):
                    spoil(transfer, word, 1 << lane, self._undefined.if_used(report))

    def _report_overrun(self, reason: str, place: tuple[int, int, int], array: str) -> None:
        self._findings.report(self._faults.fault("out-of-bounds", reason, *place, buffer=array))

    def out_of_bounds(self, lane: int, offset: int) -> None:
        machine, name = self._machine, self._faults.region_name()
        transfer, rank = machine.transfer, offset + machine.transfer.region.first >> RANK_AT
        reason = (
            f"a {transfer.size}-byte access at byte {offset} of {name}, which has "
            f"{transfer.region.size} bytes"
        )
        is_rank = 0 <= rank < self._kernel.code_arch.limits.cluster_blocks
        if transfer.region.owner and is_rank and rank != Block(transfer.region.owner).rank:
            why = f"and the cluster has {machine.cluster_size}"
            why = "which this instruction cannot reach" if rank < machine.cluster_size else why
            reason += f"; that is in the block of rank {rank}, {why}"
        self._in_region("out-of-bounds", reason, lane)

    def in_gap(self, lane: int, offset: int) -> None:
        transfer = self._machine.transfer
        view = self._faults.view_of(transfer.region.index)
        reason = (
            f"a {transfer.size}-byte access at byte {offset} of {view.name}, in a gap between its "
            f"elements; it has shape {view.array.shape} and strides of {view.array.strides} bytes"
        )
        self._in_region("out-of-bounds", reason, lane)

    def misaligned(self, lane: int, address: int) -> None:
        size, name = self._machine.transfer.size, self._faults.region_name()
        past = address % size
        reason = f"a {size}-byte access to {name} lies {past} bytes past a multiple of {size}"
        self._in_region("misaligned", reason, lane)

    def read_only(self, lane: int, offset: int) -> None:
        reason = (
            f"a write to byte {offset} of {self._faults.region_name()}, which is only to be read"
        )
        self._in_region("read-only", reason, lane)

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
            f"this thread {verb_of(transfer.role)} byte {transfer.positions[lane]} of shared "
            f"memory while the copy at {self._faults.describe(copy)} may still be in flight; {cure}"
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
        if (
            not race.lacks
            and not race.later.role & roles.ASYNC
            and race.earlier.progress > race.later.progress
        ):
            race = race._replace(earlier=race.later, later=race.earlier)
        between_blocks = _NO_FENCE if race.owner is None else _NO_CLUSTER_BARRIER
        remark = _NO_BARRIER if race.earlier.block == race.later.block else between_blocks
        return self.of_pair("race", race, f"{remark}; {race.lacks}" if race.lacks else remark)

    def stale_load(self, race: Race) -> None:
        remark = (
            "this load is non-coherent (__ldg, or const __restrict__), so it may find what was "
            "there before"
        )
        self._findings.report(self.of_pair("non-coherent", race, remark))

    def _parity_hint(self, access: Touch) -> str:
        reads = not access.role & roles.WRITES
        return self._faults.parity_hint(access.block_serial, access.thread, reads=reads)

    def of_pair(self, kind: str, race: Race, remark: str) -> KernelFault:
        """It is the later access that is blamed."""
        first, second, name = race.earlier, race.later, self._faults.name_of(race.region)
        if race.owner not in (None, second.block_serial):
            name = self._faults.memory_of(race.owner)
        whose = f"thread {coordinates(first.thread, self._kernel.block)}"
        if first.block != second.block:
            whose += f" of block {self._faults.block_of(first.block_serial)}"
        reason = (
            f"{self._faults.actor(second.at)} {verb_of(second.role)} byte {race.byte} of {name}, "
            f"which {whose} {verb_of(first.role)} at {self._faults.describe(first.at)}, "
            f"and {remark}"
        )
        reason += self._parity_hint(second) or self._parity_hint(first)
        place = second.at, second.block_serial, second.thread
        return self._faults.fault(kind, reason, *place, buffer=name, related=first.at)
