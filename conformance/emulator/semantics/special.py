"""Special registers: where a thread is, and what time it is.

Clocks and multiprocessors are made up. They are plausible, and the same in every run.
"""

import operator

import numpy as np

from conformance.emulator.memory.layout import REGION_BITS, SHARED_REGION
from conformance.emulator.native import lowest_bit
from conformance.emulator.operands import RETURN_ADDRESS
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import MULTIPROCESSORS
from conformance.emulator.step import Step
from conformance.emulator.values import LANES, Array, ballot, spread
from encoder.arch.limits import WARP
from encoder.binary import CODE_BASE
from encoder.bits import WORD_BYTES

_CYCLES_PER_WORK, _NANOSECONDS_PER_WORK = 8, 5
_TIMER_AT_LAUNCH = 17 * 10**17
"""The global timer counts nanoseconds since 1970."""
_WARP_AT, _MULTIPROCESSOR_AT = 8, 20
"""In SR_VIRTID. Measured: ptxas takes %warpid from the first. The second is assumed."""


def _time(step: Step, name: str) -> int:
    """The launch's work is its clock."""
    machine = step.machine
    work = machine.work + step.operation.work - machine.program.sibling(machine.warp.at).work
    if name.startswith("SR_CLOCK"):
        return _CYCLES_PER_WORK * (work + 1)
    return _TIMER_AT_LAUNCH + _NANOSECONDS_PER_WORK * work


def _special(step: Step) -> Array:
    machine, (name, _, axis) = step.machine, step.operands["a"].name.partition(".")
    match name:
        case "SR_LANEID":
            return spread(LANES)
        case "SR_LMEMHIOFF":  # The lowest address of the stack.
            return spread(machine.block.local.first)
        case "SR_SMEMSZ":
            return spread(machine.shared_allocation)
        case "SR_SWINHI":
            return spread(SHARED_REGION << REGION_BITS >> 32)
        case "SR_CgaCtaId":
            return spread(machine.block.rank)
        case "SR_CgaSize":  # Assumed. With 0, the words that describe clusters lie in one place.
            return spread(0)
        case "SR_VIRTCFG":  # Measured: ptxas takes %nwarpid from here. The rest is assumed.
            return spread(machine.resident_warps << _WARP_AT | WARP)
        case "SR_TID":
            first = WARP * machine.warps * "XYZ".index(axis) + machine.warp.first_thread
            return machine.thread_ids.lanes(first, WARP)
        case "SR_CTAID":
            return spread(machine.block.coordinates["XYZ".index(axis)])
        case "SR_VIRTUALSMID":
            return spread(machine.block.serial % MULTIPROCESSORS)
        case "SR_VIRTID":
            warp, home = machine.warp.first_thread // WARP, machine.block.serial % MULTIPROCESSORS
            return spread(home << _MULTIPROCESSOR_AT | warp << _WARP_AT) | LANES
        case "SR_CLOCKLO" | "SR_GLOBALTIMERLO":
            return spread(_time(step, name))
        case "SR_CLOCKHI" | "SR_GLOBALTIMERHI":
            return spread(_time(step, name) >> 32)
    compare = getattr(operator, name.removeprefix("SR_").removesuffix("MASK").lower())
    return spread([ballot(compare(LANES, lane)) for lane in LANES])


@executes("S2R")
def s2r(step: Step) -> None:
    step.write("d", _special(step))


@executes("S2UR")
def s2ur(step: Step) -> None:
    step.write("d", spread(_special(step)[lowest_bit(step.lanes)]))


@executes("CS2R")
def cs2r(step: Step) -> None:
    name = step.operands["a"].name
    if step.has("32"):
        step.write("d", spread(0) if name == "SRZ" else _special(step))
    else:
        step.write_pair("d", spread(0 if name == "SRZ" else _time(step, name), np.uint64))


@executes("LEPC")
def lepc(step: Step) -> None:
    distance = WORD_BYTES + step.field("target") if "target" in step.operands else 0
    step.write_pair("d", spread(CODE_BASE + WORD_BYTES * step.at + distance, np.uint64))


@executes("RPCMOV")
def rpcmov(step: Step) -> None:
    row = step.numbered_row(RETURN_ADDRESS[step.operands["word"].name])
    if "d" in step.operands:
        step.write_value("d", step.register(row))
    else:
        step.assign(row, step.peek("b"))
