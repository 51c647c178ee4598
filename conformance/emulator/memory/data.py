"""Moving the words of a transfer, once it is located and checked."""

from functools import reduce

import numpy as np

from conformance.emulator import origins
from conformance.emulator.checks.stamps import bytes_at, words_of
from conformance.emulator.native import Table, bits_of, inline, routine
from conformance.emulator.roles import STRONG
from conformance.emulator.state import SHARED, MachineState, MemoryTransfer, Region
from conformance.emulator.transfers import with_origins, word_count
from conformance.emulator.values import ALL, Array, ballot, to_mask
from encoder.arch.limits import WARP

_BYTES_AT = 28
"""Where a mark says which bytes are undefined."""
_ORIGIN = (1 << _BYTES_AT) - 1


def cells(region: Region, position: int, size: int) -> Table:
    return Table(region.data + position, f"u{min(size, 4)}")


@inline
def origin_in(mark: int, touched: int) -> int:
    """A word that is partly written counts as defined, as compilers widen narrow loads."""
    undefined, origin = mark >> _BYTES_AT & touched, mark & _ORIGIN
    is_race = undefined and origins.RACE <= origin < origins.UNWRITTEN
    return origin if undefined == touched or is_race else 0


@inline
def marked(mark: int, touched: int, origin: int) -> int:
    """The mark of a word after a store to some of its bytes."""
    others = mark >> _BYTES_AT & ~touched
    if origin:
        return (others | touched) << _BYTES_AT | origin
    return others << _BYTES_AT | mark & _ORIGIN if others else 0


@inline
def traced(transfer: MemoryTransfer, origin: int) -> int:
    """An undefined value remembers the load that first met it."""
    kind = origins.SHARED_WORD if transfer.region.index == SHARED else origins.LOCAL_WORD
    return kind + transfer.at if origin == origins.UNWRITTEN else origin


@routine
def _read_marks(machine: MachineState) -> None:
    transfer, size = machine.transfer, machine.transfer.size
    with_origins(transfer)
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        touched = 15 if size >= 4 else (1 << size) - 1 << (position & 3)
        for word in range(word_count(size)):
            origin = origin_in(transfer.region.marks[(position >> 2) + word], touched)
            at = word * WARP + lane
            transfer.origins[at] = max(transfer.origins[at], traced(transfer, origin))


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


def _any_marked(marks: Table, positions: Table, size: int) -> int:
    each = (marks.lanes(positions[lane] >> 2, word_count(size)) for lane in range(WARP))
    return ballot(reduce(np.bitwise_or, each) != 0)


@routine
def read(machine: MachineState, *, size: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    marks, first, count = region.marks, transfer.positions[0], word_count(size)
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
    if marks.address:
        if size >= 4 and transfer.is_contiguous:
            is_marked = np.bitwise_or.reduce(marks.lanes(first >> 2, count * WARP))
        else:
            is_marked = _any_marked(marks, transfer.positions, size)
        if is_marked:
            _read_marks(machine)


@routine
def write(machine: MachineState, *, size: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    marks, is_plain = region.marks, not transfer.role & STRONG
    if region.stored.address:
        note_output_use(machine, True)
    machine.changes += is_plain and not marks.address
    if size == 4 and transfer.is_contiguous and is_plain and not transfer.has_origins:
        cells(region, transfer.positions[0], size).put(0, transfer.bits.lanes(0, WARP))
        if marks.address:
            marks.put(transfer.positions[0] >> 2, np.zeros(WARP, np.uint32))
        return
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        for word in words_of(size):
            bits, held = transfer.bits[word * WARP + lane], cells(region, position, size)
            if marks.address:
                origin = transfer.origins[word * WARP + lane] if transfer.has_origins else 0
                at = (position >> 2) + word
                marks[at] = marked(marks[at], bytes_at(position, size), origin)
            else:
                machine.changes += held[word] != bits
            held[word] = bits
