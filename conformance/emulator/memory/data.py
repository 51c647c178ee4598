"""Moving the words of a transfer, once it is located and checked."""

from functools import reduce

import numpy as np

from conformance.emulator.checks.stamps import words_of
from conformance.emulator.memory import marks
from conformance.emulator.native import Table, bits_of, routine
from conformance.emulator.roles import STRONG
from conformance.emulator.state import SHARED, MachineState, Region
from conformance.emulator.transfers import with_origins, word_count
from conformance.emulator.values import ALL, Array, ballot, to_mask
from encoder.arch.limits import WARP


def cells(region: Region, position: int, size: int) -> Table:
    return Table(region.data + position, f"u{min(size, 4)}")


@routine
def _read_marks(machine: MachineState) -> None:
    transfer, size = machine.transfer, machine.transfer.size
    with_origins(transfer)
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        for word in range(word_count(size)):
            found = marks.load(transfer, position + 4 * word, size)
            at = word * WARP + lane
            transfer.origins[at] = marks.merged(transfer.origins[at], found)


@routine
def note_output_use(machine: MachineState, stores: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    for lane in bits_of(transfer.lanes):
        for word in range(word_count(transfer.size)):
            at = (transfer.positions[lane] >> 2) + word
            if not stores:
                region.read_unwritten |= region.stored[at] == 0
            elif transfer.size >= 4:
                region.stored[at] = True
    if region.read_unwritten:
        region.stored = 0


def _gathered(address: int, positions: Table, size: int) -> list[Array]:
    """The `size` bytes at each lane's position."""
    unit, count = min(size, 4), word_count(size)
    return [Table(address + positions[lane], f"u{unit}").lanes(0, count) for lane in range(WARP)]


def _any_marked(table: Table, positions: Table, size: int) -> int:
    each = (table.lanes(positions[lane] >> 2, word_count(size)) for lane in range(WARP))
    return ballot(reduce(np.bitwise_or, each) != 0)


@routine
def read(machine: MachineState, *, size: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    first, count = transfer.positions[0], word_count(size)
    if region.stored.address:
        note_output_use(machine, False)
    if transfer.is_contiguous:
        found = cells(region, first, size).lanes(0, count * WARP)
    else:
        found = np.concatenate(_gathered(region.data, transfer.positions, size))
    for word in words_of(size):
        if transfer.lanes == ALL:
            transfer.bits.put(word * WARP, found[word::count])
        else:  # Other lanes may have read from another memory.
            kept = transfer.bits.lanes(word * WARP, WARP)
            transfer.bits.put(
                word * WARP, np.where(to_mask(transfer.lanes), found[word::count], kept)
            )
    if region.marks.address:
        if size >= 4 and transfer.is_contiguous:
            is_marked = np.bitwise_or.reduce(region.marks.lanes(first >> 2, count * WARP))
        else:
            is_marked = _any_marked(region.marks, transfer.positions, size)
        if is_marked:
            _read_marks(machine)


@routine
def write(machine: MachineState, *, size: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    is_global, is_plain = region.index > SHARED, not transfer.role & STRONG
    if region.stored.address:
        note_output_use(machine, True)
    machine.changes += is_plain and is_global
    if size == 4 and transfer.is_contiguous and is_plain and not transfer.has_origins:
        cells(region, transfer.positions[0], size).put(0, transfer.bits.lanes(0, WARP))
        if region.marks.address:
            region.marks.put(transfer.positions[0] >> 2, np.zeros(WARP, np.uint32))
        return
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        for word in words_of(size):
            bits, held = transfer.bits[word * WARP + lane], cells(region, position, size)
            if region.marks.address:
                undefined = transfer.origins[word * WARP + lane] if transfer.has_origins else 0
                if undefined | region.marks[(position >> 2) + word]:
                    marks.store(region, position + 4 * word, size, undefined)
            if is_global:
                machine.changes += held[word] != bits
            held[word] = bits
