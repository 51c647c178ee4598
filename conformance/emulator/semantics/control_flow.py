"""The instructions that decide where threads go next, or make them wait."""

from functools import partial

import numpy as np

from conformance.emulator.checks.lockstep import meet, separate
from conformance.emulator.checks.syncwarp import check_masks
from conformance.emulator.native import choose, inline, lowest_bit
from conformance.emulator.semantics.registry import CONTROL_FLOW, executes
from conformance.emulator.state import MachineState
from conformance.emulator.step import Step
from conformance.emulator.threads import barriers, convergence
from conformance.emulator.threads.lanes import SOME_LEFT, WARPSYNC, branch, finish, give_way, send
from conformance.emulator.values import Array, ballot, either, only_where, spread, to_mask
from encoder.arch.limits import BARRIERS
from encoder.binary import CODE_BASE
from encoder.bits import WORD_BYTES
from encoder.operands import PT, R
from encoder.traits import Transfer

transfers = partial(executes, table=CONTROL_FLOW)
_CALLS = (Transfer.CALL, Transfer.INDIRECT_CALL)


def _taken(step: Step) -> int:
    """The lanes whose guard holds, and the further predicate too where there is one."""
    taken, undefined = step.lanes, step.undefined_guard
    for name in () if step.instruction.traits.barrier else "pq":
        if step.operands.get(name, PT) != PT:
            holds, also = step.peek(name)
            # Any condition that is known to be false settles it.
            undefined = only_where(
                holds if also is None else holds | (also != 0), either(undefined, also)
            )
            taken &= ballot(holds)
    step.require_defined(undefined, f"whether this {step.instruction.mnemonic} is taken")
    return taken


def _target(step: Step) -> int:
    return step.at + 1 + (step.field("target") >> 4)


@inline
def _have_converged(machine: MachineState, mask: Array, willing: int) -> int:
    """The active lanes for which all of their mask are here and willing."""
    warp = machine.warp
    check_masks(machine, willing, mask)
    converged = warp.active & ballot(
        (mask & spread(warp.alive) | warp.active) & ~spread(willing) == 0
    )
    if converged == warp.active:
        meet(machine, converged)
    return converged


@transfers("BRA")
def bra(step: Step) -> int:
    """BRA.CONV is taken if the lanes of its mask are here and willing, and BRA.DIV if not."""
    taken, machine = _taken(step), step.machine
    if (divergence := step.modifier("divergence", "")) == "U":
        active = machine.warp.active
        taken = choose(taken if step.has("ANY") else taken == active, active, 0)
    elif divergence:
        mask = step.read("lanes") if "lanes" in step.operands else ~spread(0)
        mask = ~mask if "lanes" in step.operands and step.sign("lanes") else mask
        converged = _have_converged(machine, mask, taken)
        taken = converged if divergence == "CONV" else machine.warp.active & ~converged
    return branch(machine, taken, _target(step))


@inline
def _scatter(machine: MachineState, lanes: int, addresses: Array, is_call: bool) -> None:
    while lanes:
        address = addresses[lowest_bit(lanes)]
        # Without -G a pointer counts from the kernel's start, and a null one comes out as 0 or 1.
        address = -CODE_BASE if is_call and 0 <= address <= 1 else address
        if address & WORD_BYTES - 1:
            machine.flow_faults.inside_an_instruction(lowest_bit(lanes), address)
        same = lanes & ballot(addresses == address)
        separate(machine, same)
        if is_call and address < 0 and machine.driver.call(CODE_BASE + address, same):
            address = WORD_BYTES * (machine.operation.index + 1)
        send(machine, same, address >> 4)
        lanes &= ~same


@transfers("BRX", "BRXU", "RET", "CALL")
def indirect(step: Step) -> int:
    taken, offsets = _taken(step), spread(0, np.int64)
    if "a" in step.operands:
        offsets = step.read_pair("a").view(np.int64)
        step.require_defined(step.undefined_mask, "the target of this branch")
    elif "target" in step.operands:
        return branch(step.machine, taken, _target(step))
    if "target" in step.operands:
        origin = WORD_BYTES * _target(step)
    else:
        origin = -CODE_BASE if step.has("ABS") else WORD_BYTES * (step.at + 1)
        origin += step.field("distance") if "distance" in step.operands else 0
    _scatter(step.machine, taken, offsets + origin, step.instruction.traits.transfer in _CALLS)
    return SOME_LEFT


@transfers("EXIT")
def exit_(step: Step) -> int:
    return finish(step.machine, _taken(step))


@transfers("BPT")
def trap(step: Step) -> None:
    step.machine.faults.stop("trap", "the kernel stopped itself", lowest_bit(_taken(step)))


@transfers("BAR")
def bar(step: Step) -> int:
    taken, machine = _taken(step), step.machine
    ayes = ballot(step.read("p")) if step.has("RED") else 0
    step.require_defined(step.take_undefined(), "this thread's vote")
    numbers = _barrier_operand(step, "barrier", 0, BARRIERS - 1)
    is_packed = any(slot.depends_on for slot in step.instruction.form.slots)
    counts = _barrier_operand(step, "threads", 16 if is_packed else 0, 0xFFF)
    step.require_defined(step.undefined_mask, "which barrier this is, or its count,")
    reduction = step.modifier("reduction", "")
    return barriers.arrive(machine, taken, numbers, counts, ayes, reduction, not step.has("ARV"))


def _barrier_operand(step: Step, name: str, shift: int, ones: int) -> Array | int:
    if isinstance(step.operands.get(name), R):
        return step.read(name, only=ones << shift) >> shift & ones
    return step.field(name) if name in step.operands else 0


@transfers("YIELD", "NANOSLEEP")
def yield_(step: Step) -> int:
    return give_way(step.machine, _taken(step))


@transfers("BSSY")
def bssy(step: Step) -> None:
    taken = _taken(step)
    convergence.set_barrier(step.machine.warp, step.field("barrier"), taken, spread(taken))


@transfers("BSYNC")
def bsync(step: Step) -> int:
    return convergence.wait(step.machine, step.field("barrier"), _taken(step))


@transfers("BREAK")
def break_(step: Step) -> None:
    convergence.leave(step.machine.warp, step.field("barrier"), _taken(step))


@transfers("BMOV")
def bmov(step: Step) -> None:
    """A function saves its caller's convergence barrier, and later puts it back."""
    taken, warp, barrier = _taken(step), step.machine.warp, step.field("barrier")
    if "d" in step.operands:
        step.write("d", convergence.awaited(warp, barrier))
        if step.has("CLEAR"):
            convergence.set_barrier(warp, barrier, taken, spread(0))
    else:
        masks = step.read("b")
        step.require_defined(step.undefined_mask, "the lanes of this convergence barrier")
        convergence.set_barrier(warp, barrier, taken, masks)


@transfers("WARPSYNC")
def warpsync(step: Step) -> int:
    taken, warp = _taken(step), step.machine.warp
    masks = step.read("b") if "b" in step.operands else ~spread(0)
    step.require_defined(step.undefined_mask, "the mask of this WARPSYNC")
    check_masks(step.machine, taken, masks)
    convergence.set_barrier(warp, WARPSYNC, taken, masks)
    if step.has("COLLECTIVE"):
        warp.collecting |= taken
        warp.resumptions[:] = np.where(to_mask(taken), _target(step), warp.resumptions[:])
    if step.has("EXCLUSIVE") or step.has("COLLECTIVE"):
        warp.to_run_alone |= taken
    return convergence.wait(step.machine, WARPSYNC, taken)


@transfers("ENDCOLLECTIVE")
def endcollective(step: Step) -> int:
    warp = step.machine.warp
    taken = _taken(step) & warp.collecting
    warp.collecting &= ~taken
    _scatter(step.machine, taken, warp.resumptions[:].astype(np.int64) * WORD_BYTES, False)
    return SOME_LEFT
