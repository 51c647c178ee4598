"""One attempt at a launch: its machine, and what compiled code asks of Python as it runs."""

from functools import lru_cache
from itertools import accumulate

import numpy as np

from conformance.emulator.checks.knowledge import last_reads_bytes
from conformance.emulator.checks.lessons import WATCHED, Lessons, Restart
from conformance.emulator.checks.lifetimes import Lifetimes
from conformance.emulator.checks.mbarriers import Mbarriers
from conformance.emulator.checks.ordering import Ordering
from conformance.emulator.checks.phases import Phases
from conformance.emulator.checks.races import RaceDetector
from conformance.emulator.checks.stamps import block_shift
from conformance.emulator.core.driver_calls import DriverCalls
from conformance.emulator.core.faults.accesses import AccessFaults
from conformance.emulator.core.faults.asynchronous import AsyncFaults
from conformance.emulator.core.faults.flow import FlowFaults
from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.faults.undefined import UndefinedValues
from conformance.emulator.core.findings import Findings
from conformance.emulator.core.interpreting import PythonStep, Rebound
from conformance.emulator.core.launch import Launch
from conformance.emulator.core.program import Program
from conformance.emulator.core.warnings import Warnings
from conformance.emulator.counts import Counts
from conformance.emulator.memory.allocation import Allocator
from conformance.emulator.memory.boxes import TensorMaps
from conformance.emulator.memory.constants import fill_pool
from conformance.emulator.memory.layout import RANK_AT, STACK_TOP, Reach
from conformance.emulator.memory.unwritten import Unwritten
from conformance.emulator.native import Table
from conformance.emulator.native.records import ALIGNMENT, address_of
from conformance.emulator.numerics.tensor_core import install
from conformance.emulator.operands import POOL_BIAS
from conformance.emulator.state import (
    BANKS,
    KNOWN_BLOCKS,
    KNOWN_TIMES,
    LOCAL,
    ORDER,
    PYTHON_WORK,
    SHARED,
    Block,
    KnownBlock,
    KnownTime,
    MachineState,
    Region,
    RegisterRow,
    Warp,
)
from conformance.emulator.threads.clusters import ClusterBarriers
from conformance.emulator.threads.named_barriers import NamedBarriers
from conformance.emulator.trace import Follower
from conformance.emulator.values import Array, coordinates
from encoder.arch import get_arch
from encoder.arch.limits import REGISTER_GRANULE, WARP
from encoder.instruction import Instruction

PATIENCE = 13 * 10**8
"""The default step budget: the work that may pass with no thread exiting, some ten seconds."""
HOT = 2**17
"""How often instructions repeat before it is worth some milliseconds each to fuse them."""
_FEW_THREADS = 2**11
"""With no more, it costs less to stamp every read than to risk a second attempt."""


@lru_cache(maxsize=64)
def _thread_ids(block: tuple[int, ...], lanes: int) -> Array:
    return np.array(coordinates(np.arange(lanes, dtype=np.uint32), block))


class Attempt:
    def __init__(self, launch: Launch, lessons: Lessons) -> None:
        self.launch = launch
        self.lessons = lessons
        self._storage = np.zeros(MachineState.SIZE + ALIGNMENT, np.uint8)
        self.machine = machine = MachineState(address_of(self._storage) + ALIGNMENT & -ALIGNMENT)
        dense_bytes = max(2**24, 64 * launch.threads * launch.block_count)
        self.allocator = Allocator(machine, dense_bytes)
        self._ordering = Ordering(machine)
        kernel = launch.kernel
        self.findings = Findings(
            kernel, launch.allow, strict=launch.strict, goes_on=launch.finds_all
        )
        self.faults = faults = Faults(machine, kernel, launch.memory.buffers)
        undefined = UndefinedValues(machine, kernel, faults, self.findings)
        self.access_faults = AccessFaults(machine, kernel, faults, undefined, self.findings)
        self.driver = DriverCalls(machine, faults, undefined)
        races = RaceDetector(machine, self._ordering, lessons, self._start_watching)
        self._helpers = {
            "host": self,
            "faults": faults,
            "flow_faults": FlowFaults(machine, kernel, faults, undefined),
            "access_faults": self.access_faults,
            "undefined_values": undefined,
            "warnings": Warnings(machine, faults, self.access_faults, undefined, self.findings),
            "allocator": self.allocator,
            "races": races,
            "ordering": self._ordering,
            "mbarriers": Mbarriers(machine, self._ordering, races.shared_history),
            "barriers": NamedBarriers(machine, self._ordering),
            "driver": self.driver,
            "phases": Phases(machine, self._ordering),
            "clusters": ClusterBarriers(self._ordering),
            "lifetimes": Lifetimes(machine, self._ordering),
            "tensor_maps": TensorMaps(machine),
            "async_faults": AsyncFaults(machine, kernel, faults, undefined, self.findings),
        }
        for name, helper in self._helpers.items():
            setattr(machine, name, id(helper))
        self._mbarriers = 0
        self._marks: list[tuple[Unwritten, Array]] = []
        self._watched: dict[int, int] = {}
        self._rebound: dict[Instruction, Rebound] = {}
        self._follower = launch.trace and Follower(machine, launch.kernel, launch.trace)
        self._describe_launch()
        self._describe_checks()
        self._place_buffers()

    def _describe_launch(self) -> None:
        machine, launch, kernel = self.machine, self.launch, self.launch.kernel
        program = launch.program
        machine.program, machine.length = program.first, len(program.instructions)
        machine.used_rows, machine.used_row_count = (
            address_of(program.used_rows),
            len(program.used_rows),
        )
        machine.grid.put(0, np.array(kernel.grid))
        machine.threads, machine.warps = launch.threads, launch.warps
        machine.resident_warps = get_arch(kernel.arch).limits.resident_warps
        machine.registers = kernel.registers + -kernel.registers % REGISTER_GRANULE
        machine.cluster_size = launch.blocks.cluster_size
        self._thread_ids = _thread_ids(kernel.block, launch.warps * WARP)
        machine.thread_ids = address_of(self._thread_ids)
        machine.hot = HOT
        machine.traced_block, machine.traced_thread = launch.traced
        machine.patience, machine.step_budget = PATIENCE, min(launch.step_budget or 0, 2**62)
        install(machine, launch.tensor_core)
        machine.shared_allocation = launch.memory.shared_allocation
        machine.driver_constants = kernel.parameter_base if kernel.origin else 0
        for number, bank in launch.memory.banks.items():
            if 0 <= number < BANKS:  # No instruction can name another.
                machine.banks[number] = address_of(bank)
        machine.pool = self._pool_of(program)
        self._thread_steps = np.zeros(machine.length + 1, np.int64)
        self._guard_held = np.zeros(machine.length + 1, np.uint32)
        machine.thread_steps = address_of(self._thread_steps)
        machine.guard_held = address_of(self._guard_held)

    def _describe_checks(self) -> None:
        machine, launch, lessons = self.machine, self.launch, self.lessons
        machine.checks, machine.is_curious = launch.checks, lessons.is_curious
        facts = launch.kernel.source_facts
        machine.checks_lanes = launch.checks and facts is not None and not facts.hides_threads
        machine.survives_undefined = "undefined" in launch.allow or launch.finds_all
        machine.block_shift = block_shift(launch.block_count)
        machine.async_sources = launch.program.async_sources
        if synchronises := launch.program.synchronises or machine.cluster_size > 1:
            machine.known_times = self.allocator.reserve(KNOWN_TIMES * KnownTime.SIZE)
        watches = bool(lessons.watched or lessons.doubted)
        machine.has_watched_words = watches or synchronises
        machine.follows_narrow_fences = watches or machine.cluster_size > 1
        if machine.has_watched_words or launch.program.has_counted_barriers:
            machine.known_blocks = self.allocator.reserve(KNOWN_BLOCKS * KnownBlock.SIZE)
        if launch.checks and len(launch.program.array_bounds):
            # The region starts earlier if the driver's part is in use.
            lead = get_arch(launch.kernel.arch).reserved_shared_bytes - launch.memory.first_shared
            bounds = launch.program.array_bounds
            self._array_bounds = bounds + lead * (bounds[:, 1:] != 0)
            machine.array_bounds = address_of(self._array_bounds)
        machine.warned = self.allocator.reserve(machine.length)
        for at, warning in lessons.warnings.items():
            machine.warned[at] = ORDER
            self.findings.warn(warning)

    def _pool_of(self, program: Program) -> int:
        entries, machine = program.pool_entries, self.machine
        pool = self.allocator.reserve(len(entries) * RegisterRow.SIZE)
        fill_pool(machine, pool, address_of(entries), len(entries))
        return pool + POOL_BIAS

    def _place_buffers(self) -> None:
        machine, buffers = self.machine, self.launch.memory.buffers
        machine.buffers = self.allocator.reserve(len(buffers) * Region.SIZE)
        machine.buffer_count = len(buffers)
        machine.sampled = self.allocator.reserve(
            16 * self.launch.program.accesses * (len(buffers) + 1)
        )
        for index, buffer in enumerate(buffers, 1):
            region, lead = machine.buffers.sibling(index - 1), buffer.first % 16
            view = buffer.view
            region.index, region.first, region.size = index, buffer.first, view.size
            region.lead, region.data = lead, view.start - lead
            region.is_writable, region.lowest = view.is_writable, Reach.first
            if view.has_gaps:
                inside = self.allocator.zeros(view.size)
                view.elements_in(inside, view.start)[...] = True
                region.inside = address_of(inside)
            if buffer.whole:
                region.whole = machine.buffers.sibling(buffer.whole - 1).address
            if buffer.is_output:
                region.stored = self.allocator.per_word(region, 1)
            if buffer.unwritten:
                tables = (
                    self.allocator.zeros(8 * len(buffer.unwritten)).view(np.uint32).reshape(2, -1)
                )
                buffer.unwritten.fill(*tables)
                region.marks, region.marked_bits = map(address_of, tables)
                self._marks.append((buffer.unwritten, tables))
            self._apply_lessons(region)

    def _apply_lessons(self, region: Region) -> None:
        is_small = self.launch.threads * self.launch.block_count <= _FEW_THREADS
        region.is_tracked = is_small or region.index in self.lessons.tracked
        region.zone_shift = max((region.lead + region.size - 1).bit_length() - 6, 4)
        if self.machine.has_watched_words and self.lessons.words_in(region.index):
            self._start_watching(region)

    def _start_watching(self, region: Region) -> None:
        if region.index not in self._watched:
            self._watched[region.index] = address = self.allocator.per_word(
                region, 4, is_sparse=True
            )
            for word in self.lessons.words_in(region.index):
                Table(address, np.uint32)[word] = WATCHED
        region.watched = self._watched[region.index]

    def _sizes(self) -> list[int]:
        """Of the parts of a block, each a whole number of cache lines."""
        launch = self.launch
        shared, local = launch.shared_bytes, launch.stack_bytes * launch.threads
        rows = launch.warps * launch.program.row_count * RegisterRow.SIZE
        sizes = Block.SIZE, launch.warps * Warp.SIZE, rows, *[shared] * 3, *[local] * 3
        return [size + -size % ALIGNMENT for size in sizes]

    @property
    def cluster_bytes(self) -> int:
        return sum(self._sizes()) * self.launch.blocks.cluster_size

    def new_cluster(self) -> list[Block]:
        """Room for the blocks that start and end together, which without clusters is one."""
        blocks = [self._new_block(rank) for rank in range(self.launch.blocks.cluster_size)]
        table = self.allocator.reserve(8 * len(blocks))
        for block in blocks:
            block.cluster = table
            block.cluster[block.rank] = block.address
        return blocks

    def _new_block(self, rank: int) -> Block:
        sizes = self._sizes()
        start = self.allocator.reserve(sum(sizes))
        _, warps, rows, *memories, _ = accumulate(sizes, initial=start)
        block = Block(start)
        block.warps, shared, local = warps, block.shared, block.local
        for index in range(self.launch.warps):
            warp = Warp(warps).sibling(index)
            warp.first_thread = index * WARP
            warp.rows = rows + index * self.launch.program.row_count * RegisterRow.SIZE
        shared.data, shared.marks, shared.marked_bits = memories[:3]
        local.data, local.marks, local.marked_bits = memories[3:]
        shared.index, local.index = SHARED, LOCAL
        shared.is_writable = local.is_writable = True
        block.rank, shared.owner = rank, block.address
        shared.first = rank << RANK_AT | self.launch.memory.first_shared
        shared.size, shared.is_private = self.launch.shared_bytes, self.machine.cluster_size == 1
        if self.launch.checks and self.machine.known_times.address:
            shared.last_reads = self.allocator.reserve(last_reads_bytes(shared))
        local.size = local.stride = self.launch.stack_bytes
        local.first = STACK_TOP - local.size
        self._apply_lessons(shared)
        if self.lessons.mbarriers:
            self._show_mbarriers(shared)
        return block

    def _show_mbarriers(self, shared: Region) -> None:
        self._mbarriers = shared.mbarriers = self._mbarriers or self.allocator.per_word(shared, 1)
        for word in self.lessons.mbarriers:
            shared.mbarriers[word] = True

    def remember_writes(self) -> None:
        """For the next launch on arrays that were not all written."""
        for unwritten, tables in self._marks:
            unwritten.update(*tables)

    def counts(self) -> Counts:
        return Counts(self._thread_steps[:-1].cumsum(), self._guard_held[:-1] != 0)

    def reach(self) -> dict[str, Reach]:
        found = {}
        for at, buffer in enumerate(self.launch.memory.buffers):
            each = self.machine.buffers.sibling(at)
            found[buffer.name] = Reach(
                each.lowest, each.end, each.words_written, bool(each.read_unwritten)
            )
        return found

    def close(self) -> None:
        """Its parts refer to each other, which would delay freeing the shadow memory."""
        vars(self).clear()

    # What compiled code asks for

    def add_mbarrier(self, word: int) -> None:
        """Earlier loads of it were waits, so the checks must start again."""
        self.lessons.mbarriers.add(word)
        if self.launch.checks:
            self.lessons.watched[SHARED] |= {word - 1, word}
            self.lessons.racing_loads.clear()
            raise Restart
        self._show_mbarriers(self.machine.block.shared)

    def link(self, is_careful: int) -> None:
        self.launch.program.link(self.machine.operation.index, bool(is_careful))

    def fuse(self, start: int, end: int) -> None:
        self.launch.program.fuse(start, end)

    def _rebind(self, instruction: Instruction) -> Rebound:
        if instruction not in self._rebound:
            self._rebound[instruction] = Rebound(instruction, self._pool_of)
        return self._rebound[instruction]

    def interpret(self, lanes: int) -> None:
        instruction = self.launch.program.instructions[self.machine.operation.index]
        self.machine.work_at_exit -= 4 * PYTHON_WORK
        with np.errstate(all="ignore"):
            step = PythonStep(self.machine, lanes, instruction, self._rebind)
            self.launch.semantics[instruction.mnemonic](step)

    def before(self, ran: int) -> None:
        self.machine.work_at_exit -= PYTHON_WORK
        assert self._follower
        self._follower.before(bool(ran))

    def after(self) -> None:
        assert self._follower
        self._follower.after()
