"""The functions that the CUDA driver supplies to a kernel: `printf`, `assert`, and some copies."""

from functools import partial
from itertools import count, islice, takewhile

from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.faults.undefined import UndefinedValues
from conformance.emulator.core.printing import TooWide, formatted
from conformance.emulator.memory import marks
from conformance.emulator.memory.addressing import regions_of
from conformance.emulator.memory.layout import LOCAL_REGION, REGION_BITS, SHARED_REGION
from conformance.emulator.native import Table, bits_of
from conformance.emulator.operands import row_of
from conformance.emulator.semantics import bulk_copies
from conformance.emulator.state import PYTHON_WORK, MachineState, RegisterRow
from conformance.emulator.step import set_register
from conformance.emulator.values import ALL, spread
from encoder.binary import DRIVER_FUNCTIONS, REMOTE_COPIES
from encoder.operands import R

FIRST_ARGUMENT = 4
ARGUMENT_REGISTERS = range(FIRST_ARGUMENT, 16)
"""Measured on ptxas's calls. The first gets the result."""


class DriverCalls:
    """Compiled code calls it for the warp that is running. Lanes take their turns in order."""

    def __init__(self, machine: MachineState, faults: Faults, undefined: UndefinedValues) -> None:
        self._machine = machine
        self._faults = faults
        self._undefined = undefined
        self.printed = bytearray()

    def call(self, address: int, lanes: int) -> bool:
        """Whether there is such a function."""
        name = DRIVER_FUNCTIONS.get(address)
        for lane in bits_of(lanes if name else 0):
            self._machine.work_at_exit -= PYTHON_WORK
            if name == "vprintf":
                self._print(lane)
            elif name == "__assertfail":
                self._fail(lane)
            elif name in REMOTE_COPIES:
                self._copy(lane, *REMOTE_COPIES[name])
            else:
                self._faults.stop("unsupported", f"a kernel's own {name} is not emulated", lane)
        return name is not None

    def _row(self, register: int) -> RegisterRow:
        return RegisterRow(self._machine.rows).sibling(row_of(R(register)))

    def _argument(self, lane: int, register: int, words: int = 2) -> int:
        rows = [self._row(FIRST_ARGUMENT + register + word) for word in range(words)]
        for row in (row for row in rows if row.undefined >> lane & 1):
            self._undefined.used(
                "an argument of this call", "", lane, row.origins[lane] << 32 | ALL
            )
        return sum(row.bits[lane] << 32 * word for word, row in enumerate(rows))

    def _read(self, lane: int, address: int, size: int) -> int:
        """Up to a word, at a generic address."""
        machine, transfer, number = self._machine, self._machine.transfer, regions_of(address)
        if 1 <= number <= machine.buffer_count:
            region, window = machine.buffers.sibling(number - 1), 0
        else:
            region = machine.block.shared if number == SHARED_REGION else machine.block.local
            window = (SHARED_REGION if number == SHARED_REGION else LOCAL_REGION) << REGION_BITS
        offset = address - window - region.first
        if not 0 <= offset <= region.size - size or address % size:
            reason = f"this call reads address {address:#x}, outside the kernel's memory"
            self._faults.stop("out-of-bounds", reason, lane)
        position = region.lead + offset + (machine.warp.first_thread + lane) * region.stride
        transfer.region, transfer.at = region, machine.operation.index
        if region.marks.address and (undefined := marks.load(transfer, position, size)):
            self._undefined.used("what is printed", "", lane, undefined)
        return int(Table(region.data + position, f"u{size}")[0])

    def _string_at(self, lane: int, address: int, most: int | None = None) -> bytes:
        characters = (self._read(lane, at, 1) for at in count(address))
        text = bytes(islice(takewhile(bool, characters), most))
        self._machine.work_at_exit -= len(text) * PYTHON_WORK // 16
        return text

    def _print(self, lane: int) -> None:
        template, place, taken = (
            self._string_at(lane, self._argument(lane, 0)),
            self._argument(lane, 2),
            0,
        )

        def take(size: int) -> int:
            nonlocal place, taken
            start = place + -place % size
            place, taken = start + size, taken + 1
            return sum(self._read(lane, start + at, 4) << 8 * at for at in range(0, size, 4))

        try:
            self.printed += formatted(template, take, lambda *text: self._string_at(lane, *text))
        except TooWide as error:
            self._faults.stop("unsupported", str(error), lane)
        set_register(self._row(FIRST_ARGUMENT), 1 << lane, spread(taken), None)

    def _copy(self, lane: int, rank: int | None, multicasts: bool) -> None:
        """The arguments were measured. That it acts as the instruction does on SM90 is assumed."""
        machine, word = self._machine, partial(self._argument, lane, words=1)
        if rank is None:
            self._faults.stop("unsupported", "a tensor copy in IM2COL mode is not emulated", lane)
        if not machine.known_times.address:  # ptxas always gives it one for its own block too.
            self._faults.stop("unsupported", "this call is emulated only beside a bulk copy", lane)
        mask_at = 9 if rank else 5
        places = word(0), word(mask_at + 1), word(mask_at) & 0xFFFF if multicasts else -1
        if not rank:
            bulk_copies.load_run(machine, lane, *places, self._argument(lane, 2), word(4))
            return
        bulk_copies.read_map(machine, lane, self._argument(lane, 2), rank)
        for axis in range(rank):
            bulk_copies.set_corner(machine, axis, word(4 + axis))
        bulk_copies.load_box(machine, lane, *places)

    def _fail(self, lane: int) -> None:
        condition, file, function = (
            self._string_at(lane, self._argument(lane, register)).decode(errors="replace")
            for register in (0, 2, 6)
        )
        place = f"{file}:{self._argument(lane, 4, words=1)}"
        self._faults.stop("assert", f"`{condition}` is false at {place}, in {function}", lane)
