"""Reading the constant banks, by an address that is known at the launch or only as it runs."""

from conformance.emulator import origins
from conformance.emulator.checks.stamps import words_of
from conformance.emulator.native import Table, bits_of, inline, routine
from conformance.emulator.state import MachineState, RegisterRow
from conformance.emulator.transfers import with_origins
from conformance.emulator.values import ALL, GARBAGE, from_origin
from encoder.arch.limits import MAX_BANK_BYTES, WARP


@inline
def _is_set(machine: MachineState, bank: int, offset: int) -> int:
    words = machine.banks[bank]
    return (
        words and 0 <= offset < MAX_BANK_BYTES and Table(words + MAX_BANK_BYTES, "u1")[offset >> 2]
    )


@inline
def _origin(machine: MachineState, bank: int, offset: int, otherwise: int) -> int:
    if bank == 0 and 0 <= offset < machine.driver_constants:
        return origins.DRIVER_CONSTANT + offset
    return otherwise


@routine
def fill_pool(machine: MachineState, pool: int, entries: int, count: int) -> None:
    """Each entry is a bank and an offset, or -1 and the word itself."""
    for at in range(count):
        row, entry = RegisterRow(pool).sibling(at), Table(entries + 16 * at, "i8")
        bank, value = entry[0], entry[1]
        row.undefined = 0
        if bank < 0:
            row.bits[:] = value
        elif _is_set(machine, bank, value):
            row.bits[:] = Table(machine.banks[bank] + value, "u4")[0]
        else:
            origin = _origin(machine, bank, value, origins.CONSTANT + (bank << 16) + value)
            row.bits[:], row.origins[:] = GARBAGE, from_origin(origin) >> 32
            row.undefined, row.partly_undefined = ALL, 0


@routine
def read_constants(machine: MachineState, bank: int, lanes: int, *, size: int) -> None:
    """Into the transfer, from its addresses."""
    transfer = machine.transfer
    for lane in bits_of(lanes):
        address = Table(transfer.low.address, "i4")[lane] + transfer.offset
        if address & size - 1:
            machine.faults.stop(
                "misaligned", f"a constant address is not a multiple of {size}", lane
            )
        for word in words_of(size):
            offset, at = address + 4 * word, word * WARP + lane
            if _is_set(machine, bank, offset):
                transfer.bits[at] = Table(machine.banks[bank] + offset, f"u{min(size, 4)}")[0]
            else:
                with_origins(transfer)
                transfer.bits[at] = GARBAGE
                unset = origins.INDEXED_CONSTANT + machine.operation.index
                transfer.origins[at] = from_origin(_origin(machine, bank, offset, unset))
