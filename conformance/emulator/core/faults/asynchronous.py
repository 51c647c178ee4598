"""Faults of bulk copies, products in flight, mbarriers' phases and clusters, put into words."""

from functools import partial
from typing import Any, NoReturn

from conformance.emulator import roles
from conformance.emulator.checks import clocks
from conformance.emulator.checks.lifetimes import REACHES, Duty
from conformance.emulator.checks.phases import Event
from conformance.emulator.checks.stamps import words_of
from conformance.emulator.core.faults.accesses import verb_of
from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.faults.undefined import UndefinedValues
from conformance.emulator.core.findings import Findings
from conformance.emulator.state import SHARED, Block, MachineState, Ticket
from conformance.emulator.transfers import spoil
from conformance.emulator.values import coordinates
from encoder.arch.limits import WARP
from reference_kernels import Kernel

_CURES = {
    clocks.STORES_READ: "wait for its group first (cp.async.bulk.wait_group.read)",
    clocks.STORES_WRITTEN: "wait for its group first (cp.async.bulk.wait_group, with no .read)",
    clocks.PRODUCTS: "wait for its group first (wgmma.wait_group)",
}


class AsyncFaults:
    """A lane is one of the warp that is running. An mbarrier is that of the transfer under way."""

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

    def _actor(self) -> str:
        return self._faults.actor(self._machine.operation.index)

    def _parity_hint(self, lane: int, *, reads: bool = False) -> str:
        block, thread = self._machine.block.serial, self._machine.warp.first_thread + lane
        return self._faults.parity_hint(block, thread, reads=reads)

    # Accesses in flight

    def touched(self, address: int, plane: int, lane: int, position: int) -> None:
        """An ordinary load is a fault only if its value counts, since compilers load ahead."""
        transfer, ticket, faults = self._machine.transfer, Ticket(address), self._faults
        name, byte = faults.region_name(), position - transfer.region.lead
        what = "product" if self._kernel.instructions[ticket.at].traits.multiplies_async else "copy"
        reason = (
            f"{self._actor()} {verb_of(transfer.role)} byte {byte} of {name} while the {what} at "
            f"{faults.describe(ticket.at)} may still be {'writing' if plane else 'reading'} it; "
            f"{self._cure(ticket)}{self._parity_hint(lane, reads=not transfer.role & roles.WRITES)}"
        )
        fault = faults.here(f"{what}-in-flight", reason, lane, buffer=name, related=ticket.at)
        report = partial(self._findings.report, fault)
        if transfer.role & (roles.WRITES | roles.ASYNC):
            report()
        else:
            undefined = self._undefined.if_used(report)
            for word in words_of(transfer.size):
                spoil(transfer, word, 1 << lane, undefined)

    def _cure(self, ticket: Ticket) -> str:
        if ticket.key >= clocks.PHASES:
            byte = 8 * (ticket.key - clocks.PHASES)
            return f"wait first for the phase that counts it, of the mbarrier at byte {byte}"
        first_thread, stream = divmod(ticket.key - clocks.STORES_READ, WARP)
        cure, machine = _CURES[clocks.STORES_READ + stream], self._machine
        if (ticket.block, first_thread * WARP) == (
            machine.block.ordinal,
            machine.warp.first_thread,
        ):
            return cure
        who = "warpgroup" if clocks.STORES_READ + stream == clocks.PRODUCTS else "thread"
        return f"the {who} that issued it must {cure}, and a barrier must come after that"

    def unfenced(self, store: int, lane: int, position: int) -> None:
        faults, region = self._faults, self._machine.transfer.region
        space, name = "shared::cta" if region.index == SHARED else "global", faults.region_name()
        reason = (
            f"{self._actor()} reads byte {position - region.lead} of {name}, which was stored at "
            f"{faults.describe(store)}, and no fence.proxy.async.{space} lies between the two"
        )
        self._findings.warn(faults.here("proxy-fence", reason, lane, buffer=name, related=store))

    def unacquired_map(self, lane: int) -> None:
        reason = (
            "this tensor map was written during the launch, and this block has had no "
            "fence.proxy.tensormap::generic.acquire on it since"
        )
        self._findings.warn(self._faults.here("proxy-fence", reason, lane))

    # Operands

    def misaligned(self, lane: int, what: str, address: int, size: int) -> NoReturn:
        reason = f"{what} lies {address % size} bytes past a multiple of {size}"
        self._faults.stop("misaligned", reason, lane)

    def too_large(self, lane: int, size: int) -> NoReturn:
        reason = f"this copy has {size} bytes, which is more than any block's shared memory"
        self._faults.stop("out-of-bounds", reason, lane, buffer="shared memory")

    def beyond_array(self, lane: int, byte: int, size: int, room: int) -> None:
        facts, at = self._kernel.source_facts, self._machine.operation.index
        assert facts
        name = next(each.name for each in facts.shared_arrays if each.access == at)
        reason = (
            f"a copy of {size} bytes to byte {byte} of the shared array {name}, which has {room}"
        )
        self._findings.report(self._faults.here("out-of-bounds", reason, lane, buffer=name))

    def wrong_way(self, count: int, held: int) -> NoReturn:
        verb = "lower" if count > held else "raise"
        reason = f"a thread has {held} registers, and setmaxnreg cannot {verb} that to {count}"
        self._faults.stop("registers", reason, 0)

    # Phases

    def _stop_at_mbarrier(
        self, lane: int, reason: str, kind: str = "barrier", **details: Any
    ) -> NoReturn:
        name = self._faults.region_name()
        place = f"the mbarrier at byte {self._faults.byte_of(lane)} of {name}"
        self._faults.stop(kind, reason.replace("<it>", place), lane, buffer=name, **details)

    def not_set_up(self, lane: int, set_up: Event) -> NoReturn:
        is_own = self._machine.transfer.region.owner == self._machine.block.address
        reason = (
            f"<it> may be used only after a {'' if is_own else 'cluster '}barrier that follows its "
            f"initialisation at {self._faults.describe(set_up.at)}"
        )
        # As before SM90, where the set-up is a store.
        self._stop_at_mbarrier(lane, reason, "race", related=set_up.at)

    def invalidated(self, lane: int, at: int) -> NoReturn:
        self._stop_at_mbarrier(
            lane, f"<it> was invalidated at {self._faults.describe(at)}", related=at
        )

    def remote_mbarrier(self, lane: int) -> NoReturn:
        reason = "<it> is another block's, so a thread may only arrive there, and get no result"
        self._stop_at_mbarrier(lane, reason)

    def phase_early(self, lane: int, phase: int, is_copy: int) -> NoReturn:
        act = "this copy's bytes count" if is_copy else "this thread arrives"
        cause = "that phase may expect too few bytes" if is_copy else "its count may be too low"
        reason = (
            f"{act} in phase {phase} of <it>, with nothing to say that any thread has waited for "
            f"phase {phase - 1}; {cause}, or a wait is missing"
        )
        self._stop_at_mbarrier(lane, reason + self._parity_hint(lane))

    def passes_early(self, lane: int, phase: int) -> NoReturn:
        reason = (
            f"this wait for phase {phase} of <it> may pass before phase {phase - 1} has ended, "
            "since it names only a parity and this thread has not seen that phase end"
        )
        self._stop_at_mbarrier(lane, reason)

    def left_behind(self, lane: int, phase: int, wait: Event) -> NoReturn:
        owner = Block(self._machine.transfer.region.owner)
        whose = f"thread {coordinates(wait.thread, self._kernel.block)}"
        if owner.address != self._machine.block.address:
            whose += f" of block {self._faults.block_of(owner.serial)}"
        reason = (
            f"{self._actor()} ends phase {phase} of <it>, while {whose} may still be at its wait "
            f"for parity {(phase - 1) % 2} at {self._faults.describe(wait.at)}, and would then "
            "wait for ever; that parity is wrong, or a stage is refilled before it is released"
        )
        self._stop_at_mbarrier(lane, reason, related=wait.at)

    def expects_late(self, lane: int, phase: int, serial: int, expectation: Event) -> NoReturn:
        whose = f"thread {coordinates(expectation.thread, self._kernel.block)}"
        if serial != self._machine.block.serial:
            whose += f" of block {self._faults.block_of(serial)}"
        reason = (
            f"phase {phase} of <it> may end before {whose} has told it to expect more at "
            f"{self._faults.describe(expectation.at)}, since no arrival comes after that"
        )
        self._stop_at_mbarrier(lane, reason, related=expectation.at)

    def too_many_bytes(self, lane: int, excess: int, copy: int) -> NoReturn:
        reason = (
            f"the copies that count on <it> bring {excess} bytes more than its phase expects, so "
            f"that can end before the one at {self._faults.describe(copy)} has landed"
        )
        self._stop_at_mbarrier(lane, reason, related=copy)

    # Clusters

    def no_such_block(self, lane: int, rank: int) -> NoReturn:
        size = self._machine.cluster_size
        reason = f"this address is in the block of rank {rank}, and the cluster has {size}"
        self._faults.stop("out-of-bounds", reason, lane, buffer="shared memory")

    def bad_multicast(self, lane: int, mask: int) -> NoReturn:
        size = self._machine.cluster_size
        reason = f"the mask {mask:#x} must name some of the cluster's {size} blocks, and no others"
        self._faults.stop("cluster", reason, lane)

    def mbarrier_elsewhere(self, lane: int, target: int, mbarrier: int) -> NoReturn:
        reason = f"its mbarrier is in the block of rank {mbarrier}, and its target in rank {target}"
        self._faults.stop("cluster", reason, lane)

    def not_started(self, lane: int, owner: int) -> NoReturn:
        reason = (
            f"{self._actor()} reaches into {self._faults.memory_of(owner)}, which may not have "
            "started; a cluster barrier must come first"
        )
        self._faults.stop("cluster", reason, lane)

    def already_exited(self, lane: int, owner: int) -> NoReturn:
        reason = (
            f"{self._actor()} reaches into {self._faults.memory_of(owner)}, which has exited; "
            "a cluster barrier must come between this and that exit"
        )
        self._faults.stop("cluster", reason, lane)

    def exits_early(self, owner: int, duty: Duty) -> None:
        block = self._faults.block_of(owner)
        if duty.verb == REACHES:
            kind = "cluster"
            reason = (
                f"this reaches into the shared memory of block {block}, which may have exited by "
                "then; a cluster barrier must come between this and that exit"
            )
        else:
            kind = "copy-in-flight"
            reason = (
                f"block {block} may exit while this copy still {duty.verb} its shared memory; "
                "one of its threads must first wait for the copy"
            )
        finding = self._faults.fault(kind, reason, duty.at, duty.serial, duty.thread)
        # No rule is published for a load that its own block leaves behind.
        is_own_load = duty.verb == "writes" and duty.serial == owner
        (self._findings.warn if is_own_load else self._findings.report)(finding)
