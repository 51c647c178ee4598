"""Moving the words of a transfer, once it is located and checked."""

import numpy as np

from conformance.emulator import origins
from conformance.emulator.checks.stamps import bytes_at, words_of
from conformance.emulator.native import Table, bits_of, inline, routine
from conformance.emulator.roles import STRONG
from conformance.emulator.state import SHARED, Machine, Region, Transfer
from conformance.emulator.transfers import with_origins
from conformance.emulator.values import ballot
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
def traced(transfer: Transfer, origin: int) -> int:
    """An undefined value remembers the load that first met it."""
    kind = origins.SHARED_WORD if transfer.region.index == SHARED else origins.LOCAL_WORD
    return kind + transfer.at if origin == origins.UNWRITTEN else origin


@routine
def _read_marks(machine: Machine) -> None:
    transfer, size = machine.transfer, machine.transfer.size
    with_origins(transfer)
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        touched = 15 if size >= 4 else (1 << size) - 1 << (position & 3)
        for word in range((size + 3) // 4):
            origin = origin_in(transfer.region.marks[(position >> 2) + word], touched)
            at = word * WARP + lane
            transfer.origins[at] = max(transfer.origins[at], traced(transfer, origin))


@routine
def note_output_use(machine: Machine, stores: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    for lane in bits_of(transfer.lanes):
        for word in range((transfer.size + 3) // 4):
            at = (transfer.positions[lane] >> 2) + word
            if not stores:
                region.read_unwritten |= region.stored[at] == 0
            elif transfer.size >= 4:
                region.stored[at] = True
    if region.read_unwritten:
        region.stored = 0


@routine
def read(machine: Machine, *, size: int) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    marks, any_marks, data = region.marks, 0, region.data
    if region.stored.address:
        note_output_use(machine, False)
    if size == 4 and transfer.is_contiguous:
        transfer.bits.put(0, cells(region, transfer.positions[0], size).lanes(0, WARP))
        if marks.address:
            any_marks = ballot(marks.lanes(transfer.positions[0] >> 2, WARP) != 0)
    else:
        for lane in bits_of(transfer.lanes):
            position = transfer.positions[lane]
            for word in words_of(size):
                transfer.bits[word * WARP + lane] = Table(data + position, f"u{min(size, 4)}")[word]
            if marks.address:
                for word in words_of(size):
                    any_marks |= marks[(position >> 2) + word]
    if any_marks:
        _read_marks(machine)


@routine
def write(machine: Machine, *, size: int) -> None:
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
