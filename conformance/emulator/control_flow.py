"""The instructions that decide where threads go next, or make them wait."""

from collections.abc import Callable

import numpy as np

from conformance.emulator.convergence import WARPSYNC
from conformance.emulator.step import Step
from conformance.emulator.threads import Threads
from conformance.emulator.values import Mask, ballot, either, only_where, to_lanes
from encoder.bits import WORD_BYTES
from encoder.image import branch_target
from encoder.operands import PT

Action = Callable[[Threads, Step, Mask], None]
"""Takes the threads that have reached the instruction, and must send each of them somewhere."""
CONTROL_FLOW: dict[str, Action] = {}


def _taken(step: Step, active: Mask) -> Mask:
    """Those whose guard holds, and the further predicate too where there is one."""
    taken, undefined = active if step.mask is None else step.mask, step.undefined_guard
    if step.operands.get("p", PT) != PT and not step.instruction.traits.barrier:
        holds, also = step.peek("p")
        # Either condition, if it is known to be false, settles it.
        undefined = only_where(
            holds if also is None else holds | (also != 0), either(undefined, also)
        )
        taken = taken & holds
    step.require_defined(undefined, f"whether this {step.instruction.mnemonic} is taken")
    return taken


def _transfers(*mnemonics: str, parts: bool = False) -> Callable[[Action], Action]:
    """Registers what happens to the threads that take an instruction. The rest go on to the next.

    `parts` says that the two sets then no longer run together.
    """

    def register(act: Action) -> Action:
        def transfer(threads: Threads, step: Step, active: Mask) -> None:
            taken = _taken(step, active)
            if step.modifier("divergence", ""):
                taken = _taken_by_warp(threads, step, active, taken)
            if taken is not active:
                others = active & ~taken
                threads.go(step.at + 1, others, step.at)
                if parts and step.batch.monitor:
                    step.batch.monitor.ordering.part(taken, others)
            if taken is active or taken.any():
                act(threads, step, taken)

        CONTROL_FLOW.update(dict.fromkeys(mnemonics, transfer))
        return act

    return register


def _taken_by_warp(threads: Threads, step: Step, active: Mask, willing: Mask) -> Mask:
    """BRA.CONV is taken if the lanes of its mask are here and willing, and BRA.DIV if not."""
    wanted = to_lanes(ballot(threads.alive))
    if "lanes" in step.operands:
        mask = step.read("lanes")
        wanted &= ~mask if step.sign("lanes") else mask
    converged = (wanted | to_lanes(ballot(active))) & ~to_lanes(ballot(willing)) == 0
    return np.asarray(active & (converged == (step.modifier("divergence") == "CONV")))


def _target(step: Step) -> int:
    target = branch_target(step.instruction, step.at)
    assert target is not None
    return target


@_transfers("BRA", "CALL", parts=True)
def _branch(threads: Threads, step: Step, taken: Mask) -> None:
    threads.go(_target(step), taken, step.at)


@_transfers("BRX", "RET", parts=True)
def _indirect(threads: Threads, step: Step, taken: Mask) -> None:
    offsets = step.spread(step.read_pair("a")).view(np.int64)
    step.require_defined(step.undefined_mask, "the target of this branch")
    if "distance" in step.operands:
        addresses = offsets + WORD_BYTES * (step.at + 1) + step.operands["distance"]
    else:
        addresses = offsets + WORD_BYTES * _target(step)
    while taken.any():
        lane = int(taken.argmax())
        target, inside = divmod(int(addresses[lane]), WORD_BYTES)
        if inside:
            reason = f"the target {addresses[lane]:#x} is inside an instruction"
            raise step.fault("misaligned", reason, lane)
        same = taken & (addresses == addresses[lane])
        taken = taken & ~same
        threads.go(target, same, step.at)
        if step.batch.monitor:
            step.batch.monitor.ordering.part(same, taken)


@_transfers("EXIT")
def _exit(threads: Threads, step: Step, taken: Mask) -> None:
    threads.alive = threads.alive & ~taken


@_transfers("BPT")
def _trap(threads: Threads, step: Step, taken: Mask) -> None:
    raise step.fault("trap", "the kernel stopped itself", int(taken.argmax()))


@_transfers("BAR")
def _barrier(threads: Threads, step: Step, taken: Mask) -> None:
    votes = step.read("p") if step.has("RED") else None
    step.require_defined(step.undefined_mask, "this thread's vote")
    threads.barriers.arrive(step.at, taken, votes)


@_transfers("YIELD", "NANOSLEEP", parts=True)
def _give_way(threads: Threads, step: Step, taken: Mask) -> None:
    threads.give_way(taken, step.at)


@_transfers("BSSY")
def _open_region(threads: Threads, step: Step, taken: Mask) -> None:
    threads.convergence.set(step.operands["barrier"].name, taken, to_lanes(ballot(taken)))
    threads.go(step.at + 1, taken, step.at)


@_transfers("BSYNC", parts=True)
def _close_region(threads: Threads, step: Step, taken: Mask) -> None:
    threads.convergence.wait(step.operands["barrier"].name, step.at, taken)


@_transfers("BREAK")
def _leave_region(threads: Threads, step: Step, taken: Mask) -> None:
    threads.convergence.leave(step.operands["barrier"].name, taken)
    threads.go(step.at + 1, taken, step.at)


@_transfers("BMOV")
def _move_barrier(threads: Threads, step: Step, taken: Mask) -> None:
    """A function saves its caller's convergence barrier, and later puts it back."""
    convergence, name = threads.convergence, step.operands["barrier"].name
    if "d" in step.operands:
        step.write("d", convergence.mask(name))
        if step.has("CLEAR"):
            convergence.set(name, taken, np.zeros(1, np.uint32))
    else:
        convergence.set(name, taken, step.read("b"))
        step.require_defined(step.undefined_mask, f"the lanes of {name}")
    threads.go(step.at + 1, taken, step.at)


@_transfers("WARPSYNC", parts=True)
def _warpsync(threads: Threads, step: Step, taken: Mask) -> None:
    threads.convergence.set(WARPSYNC, taken, step.read("b"))
    step.require_defined(step.undefined_mask, "the mask of this WARPSYNC")
    threads.convergence.wait(WARPSYNC, step.at, taken)
