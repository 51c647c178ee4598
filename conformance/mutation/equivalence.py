"""The reasons, for any kernel, why a mutant that no gate kills is no bug."""

from collections.abc import Sequence
from functools import cache

from conformance.fault import KernelFault
from conformance.mutation.algebra import fingerprint
from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import PT
from reference_kernels import Kernel
from reference_kernels.model.mutation import Equivalence, Mutant, MutationPlan

_IN_ORDER = (Unit.SHARED, Unit.MUFU, Unit.FP64)


def _results_are_awaited(program: Sequence[Instruction]) -> bool:
    """Whether every slow result is waited for before its use.

    A plain scan of straight-line code, written apart from the hazard check that it excuses.
    """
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
            touched = {*each.registers_read, *(() if queued else each.registers_written)}
            if not touched.isdisjoint(earlier.registers_written):
                return False
        if each.form.unit in (*_IN_ORDER, Unit.GLOBAL, Unit.SPECIAL) and each.guard != ~PT:
            pending.append(each)
    return True


def _redundant_wait(mutant: Mutant) -> bool:
    return mutant.kind == "wait" and _results_are_awaited(mutant.kernel.instructions)


def _same_expression(mutant: Mutant, original: bytes) -> bool:
    if mutant.kind in ("wait", "stall") or not _results_are_awaited(mutant.kernel.instructions):
        return False
    try:
        return fingerprint(mutant.kernel) == original
    except KernelFault:
        return False


def equivalences(kernel: Kernel, plan: MutationPlan) -> tuple[Equivalence, ...]:
    """All that may excuse a mutant of this kernel, with the slowest to decide last."""
    original = cache(lambda: fingerprint(kernel))
    return (
        Equivalence(
            "redundant wait",
            "Every result is still waited for before its first use, through another wait or "
            "through a later result of the same in-order unit.",
            _redundant_wait,
        ),
        *plan.equivalences,
        Equivalence(
            "same expression",
            "Every output is the same expression of the inputs, up to the order of sums and "
            "maxima: the change is to dead or repeated work, swaps independent instructions or "
            "keeps an index.",
            lambda mutant: _same_expression(mutant, original()),
        ),
    )
