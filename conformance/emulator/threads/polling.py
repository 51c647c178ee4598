"""Telling when lanes wait on memory, so that others can run in their place."""

from typing import Any

import numpy as np

from conformance.emulator.native import Table, lowest_bit, routine
from conformance.emulator.state import Block, MachineState, Region, Warp
from conformance.emulator.threads.lanes import SOME_LEFT, send
from conformance.emulator.transfers import word_count
from conformance.emulator.values import ballot, spread, to_mask
from encoder.arch.limits import WARP

_LONGEST_CYCLE = 16
_MIXER = 0x9E3779B1


def _polled_byte(warp: Warp) -> Any:
    """The lowest, which is the likeliest to change."""
    return Table(Region(warp.poll_region).data, np.uint8)[warp.poll_position]


@routine
def has_news(machine: MachineState, block: Block) -> int:
    """Whether something that a parked block polls is known to have changed."""
    for index in range(machine.warps):
        warp = block.warps.sibling(index)
        if warp.ready and warp.poll_region and warp.poll_byte != _polled_byte(warp):
            return True
    return False


def stall_at(machine: MachineState, lanes: int, byte: int) -> None:
    """Those lanes of the transfer have polled in vain, for a change in that byte of theirs."""
    transfer, warp = machine.transfer, machine.warp
    warp.stalled |= lanes
    warp.poll_at, warp.poll_region = transfer.at, transfer.region.address
    warp.poll_position = transfer.positions[lowest_bit(lanes)] + byte
    warp.poll_byte = _polled_byte(warp)


def stall(machine: MachineState, lanes: int) -> None:
    """They have asked in vain for something that is not in memory."""
    warp = machine.warp
    warp.stalled |= lanes
    warp.poll_at, warp.poll_region = machine.operation.index, 0


def try_again(machine: MachineState, lanes: int) -> int:
    """They run this instruction once more, after others have had a turn."""
    stall(machine, lanes)
    send(machine, lanes, machine.operation.index)
    return SOME_LEFT


def wake(machine: MachineState, block: Block) -> None:
    """Something has happened that its warps may be waiting for."""
    block.polling = block.idle_rounds = 0
    machine.wakings += 1


@routine
def note_poll(machine: MachineState) -> None:
    """For a transfer that has read. Lanes stall if they find what an earlier poll found.

    Each lane remembers one poll in so many, which catches a loop over several flags too. A wrong
    guess only changes the order in which warps run.
    """
    transfer, warp = machine.transfer, machine.warp
    signatures = transfer.low[:] + spread(transfer.at * _MIXER)
    for word in range(word_count(transfer.size)):
        signatures = (signatures ^ signatures >> 15) * _MIXER + transfer.bits.lanes(
            word * WARP, WARP
        )
    polling, polls = to_mask(transfer.lanes), warp.polls[:]
    if not transfer.lanes & ballot(signatures != warp.signatures[:]):
        stall_at(machine, transfer.lanes, 0)
    else:
        remembers = polling & (polls & _LONGEST_CYCLE - 1 == 0)
        warp.signatures[:] = np.where(remembers, signatures, warp.signatures[:])
        warp.polls[:] = polls + polling
