"""The specification's two FP64 fragments. Every instruction rounds; nothing is fused.

They use scoreboards 0 and 1 and leave both pending. What follows must wait on `PENDING` before it
reads a result or overwrites a source, and what comes before must retire any other scoreboard.
"""

from encoder import constructors as op
from encoder.instruction import Instruction
from encoder.operands import R
from reference_kernels.model.refusal import Refused

PENDING = (0, 1)
LAST_PAIR = 252
_CODE = "Float64RegistersNotAdmitted"


def accumulate(destination: R, decay: R, previous: R, gradient: R) -> list[Instruction]:
    """destination = decay * previous + gradient"""
    pairs = {"destination": destination, "decay": decay, "previous": previous, "gradient": gradient}
    _admit(pairs, written="destination", still_needed="gradient")
    return _controlled(
        op.float64("multiply", destination, decay, previous),
        op.float64("add", destination, destination, gradient),
    )


def subtract(destination: R, rate: R, parameter: R, update: R, scratch: R) -> list[Instruction]:
    """destination = parameter - rate * update"""
    pairs = {"destination": destination, "rate": rate, "parameter": parameter, "update": update}
    _admit(pairs | {"scratch": scratch}, written="scratch", still_needed="parameter")
    return _controlled(
        op.float64("multiply", scratch, rate, update),
        op.float64("subtract", destination, parameter, scratch),
    )


def _controlled(*code: Instruction) -> list[Instruction]:
    return [instruction.waits(*PENDING).sets(0, read=1) for instruction in code]


def _admit(pairs: dict[str, R], written: str, still_needed: str) -> None:
    """Refuses a register that starts no pair, or a product that lands on an operand still needed.

    Any other overlap is admitted: it may destroy an input, but the result is right.
    """
    for name, pair in pairs.items():
        if pair.index % 2 or not 0 <= pair.index <= LAST_PAIR:
            nearest = R(min(max(pair.index - pair.index % 2, 0), LAST_PAIR))
            reason = f"{name} must be an even register up to R{LAST_PAIR}, and is {pair}"
            raise Refused(_CODE, "pair", reason, value=pair, nearest={name: nearest})
    clash = pairs[written]
    if clash.index == pairs[still_needed].index:
        taken = {pair.index for pair in pairs.values()}
        free = (index for index in range(0, LAST_PAIR + 1, 2) if index not in taken)
        nearest = R(min(free, key=lambda index: abs(index - clash.index)))
        reason = (
            f"{written} is {clash}, so the product would overwrite {still_needed} before its use"
        )
        raise Refused(_CODE, "disjoint", reason, value=clash, nearest={written: nearest})
