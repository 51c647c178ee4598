"""The stated reasons for which a mutant that no gate kills is no bug.

Each is decided from the two programs, and never from the fact that the gates let the mutant pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from conformance.fault import KernelFault
from conformance.mutation.algebra import fingerprint
from conformance.mutation.operators import Mutation
from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import PT, RZ
from reference_kernels import Kernel
from reference_kernels.softmax.contract import SoftmaxContract
from reference_kernels.softmax.reduction import NEGATIVE_INFINITY, thread, value


@dataclass(frozen=True)
class Mutant:
    mutation: Mutation
    original: Kernel
    kernel: Kernel

    @property
    def old(self) -> Instruction:
        return self.original.instructions[self.mutation.index]

    @property
    def new(self) -> Instruction:
        return self.kernel.instructions[self.mutation.index]


@dataclass(frozen=True)
class Rule:
    name: str
    statement: str
    applies: Callable[[Mutant], bool]


def _results_are_awaited(program: Sequence[Instruction]) -> bool:
    """A plain scan of straight-line code, written apart from the hazard check that it excuses."""
    pending: list[Instruction] = []
    for each in program:
        arrived = [at for at, p in enumerate(pending) if p.control.write in each.control.waited]
        newest = {pending[at].form.unit: at for at in arrived if pending[at].form.unit in _IN_ORDER}
        pending = [
            p
            for at, p in enumerate(pending)
            if at not in arrived and at > newest.get(p.form.unit, -1)
        ]
        for earlier in pending:
            queued = earlier.form.unit is each.form.unit and each.form.unit in _IN_ORDER
            if {*earlier.writes} & {*each.reads, *(() if queued else each.writes)}:
                return False
        if each.form.unit in (*_IN_ORDER, Unit.GLOBAL, Unit.SPECIAL) and each.guard != ~PT:
            pending.append(each)
    return True


_IN_ORDER = (Unit.SHARED, Unit.MUFU, Unit.FP64)
_fingerprints: dict[str, bytes] = {}


def _redundant_wait(mutant: Mutant) -> bool:
    return mutant.mutation.kind == "wait" and _results_are_awaited(mutant.kernel.instructions)


def _same_expression(mutant: Mutant) -> bool:
    if mutant.mutation.kind in ("wait", "stall") or not _results_are_awaited(
        mutant.kernel.instructions
    ):
        return False
    original = mutant.original
    if original.name not in _fingerprints:
        _fingerprints[original.name] = fingerprint(original)
    try:
        return fingerprint(mutant.kernel) == _fingerprints[original.name]
    except KernelFault:
        return False


def _in_forward_softmax(mutant: Mutant) -> bool:
    return isinstance(mutant.original.contract, SoftmaxContract)


def _gains(mutant: Mutant, modifier: str) -> bool:
    return mutant.mutation.kind == "modifier" and modifier in {*mutant.new.modifiers} - {
        *mutant.old.modifiers
    }


def _identity_as_good(mutant: Mutant) -> bool:
    old = mutant.old
    if mutant.mutation.kind != "immediate" or old.mnemonic != "MOV" or old.operand("d") != value:
        return False
    moved = old.operand("b"), mutant.new.operand("b")
    return moved[0] == NEGATIVE_INFINITY or moved == (0, 1)


def _adds_the_thread_index(mutant: Mutant) -> bool:
    if mutant.mutation.kind != "register" or mutant.old.mnemonic != "FADD":
        return False
    return (mutant.old.operand("c"), mutant.new.operand("c")) == (-RZ, -thread)


RULES = (
    Rule(
        "redundant wait",
        "Every result is still waited for before its first use, through another wait or through a "
        "later result of the same in-order unit.",
        _redundant_wait,
    ),
    Rule(
        "flushing below the floor",
        "Forward softmax with .FTZ on one instruction. A subnormal score or difference leaves EX2 "
        "at 1, and the contract allows an output to be 2^-125 off.",
        lambda mutant: _in_forward_softmax(mutant) and _gains(mutant, "FTZ"),
    ),
    Rule(
        "NaN either way",
        "A maximum with .NAN. A row with a visible NaN is NaN throughout, whatever its maximum.",
        lambda mutant: _in_forward_softmax(mutant) and _gains(mutant, "NAN"),
    ),
    Rule(
        "identity as good",
        "A reduction's identity moves by one step: to NaN or the lowest finite number for a "
        "maximum, which cannot win, or to 2^-149 for a sum, which the contract's floor covers.",
        _identity_as_good,
    ),
    Rule(
        "index below the floor",
        "Softmax's negation subtracts the thread index in place of zero. Read as a float that is "
        "under 2^-141, which the contract's floor covers.",
        _adds_the_thread_index,
    ),
    Rule(
        "same expression",
        "Every output is the same expression of the inputs, up to the order of sums and maxima: "
        "the change is to dead or repeated work, swaps independent instructions or keeps an index.",
        _same_expression,
    ),
)
