"""The changes to a softmax that its contract cannot see, and so are no bug."""

from encoder.constructors import fneg
from encoder.operands import RZ
from reference_kernels.model.mutation import Equivalence, Mutant
from reference_kernels.softmax.contract import SoftmaxContract
from reference_kernels.softmax.reduction import NEGATIVE_INFINITY, thread, value

_NEGATION = fneg(value, value).form


def _is_forward(mutant: Mutant) -> bool:
    return isinstance(mutant.original.contract, SoftmaxContract)


def _gains(mutant: Mutant, modifier: str) -> bool:
    if mutant.kind != "modifier":
        return False
    return mutant.new.has(modifier) and not mutant.old.has(modifier)


def _identity_as_good(mutant: Mutant) -> bool:
    old = mutant.old
    if mutant.kind != "immediate" or not old.traits.moves or old.operand("d") != value:
        return False
    moved = old.operand("b"), mutant.new.operand("b")
    return moved[0] == NEGATIVE_INFINITY or moved == (0, 1)


def _adds_the_thread_index(mutant: Mutant) -> bool:
    if mutant.kind != "register" or mutant.old.form is not _NEGATION:
        return False
    return (mutant.old.operand("c"), mutant.new.operand("c")) == (-RZ, -thread)


EQUIVALENCES = (
    Equivalence(
        "flushing below the floor",
        "Forward softmax with .FTZ on one instruction. A subnormal score or difference leaves EX2 "
        "at 1, and the contract allows an output to be 2^-125 off.",
        lambda mutant: _is_forward(mutant) and _gains(mutant, "FTZ"),
    ),
    Equivalence(
        "NaN either way",
        "A maximum with .NAN. A row with a visible NaN is NaN throughout, whatever its maximum.",
        lambda mutant: _is_forward(mutant) and _gains(mutant, "NAN"),
    ),
    Equivalence(
        "identity as good",
        "A reduction's identity moves by one step: to NaN or the lowest finite number for a "
        "maximum, which cannot win, or to 2^-149 for a sum, which the contract's floor covers.",
        _identity_as_good,
    ),
    Equivalence(
        "index below the floor",
        "Softmax's negation subtracts the thread index in place of zero. Read as a float that is "
        "under 2^-141, which the contract's floor covers.",
        _adds_the_thread_index,
    ),
)
