"""What compiled code draws under a schedule."""

from conformance.emulator.native import inline
from conformance.emulator.roles import STRONG
from conformance.emulator.state import LoadedOperation, MachineState


@inline
def drawn(machine: MachineState, below: int) -> int:
    """From the top of a linear congruential generator, with Knuth's constants. It is never 0."""
    machine.random = machine.random * 6364136223846793005 + 1442695040888963406 | 1
    return (machine.random >> 33 & 2**31 - 1) % below


@inline
def maybe_preempt(machine: MachineState, last: LoadedOperation) -> None:
    """Without a race, only the order of strong accesses can change a result."""
    if last.role & STRONG and not drawn(machine, machine.preemption_odds):
        machine.turn_end = machine.work
        if drawn(machine, 3):
            machine.slice_end = machine.work
