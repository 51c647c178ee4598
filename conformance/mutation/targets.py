"""The kernels that are mutated, and the behavioural gates that each mutant must get past."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import reference_kernels as rk
from conformance.judge.last_block import assert_last_block_is_right
from conformance.judge.verification import verify
from conformance.mutation.equivalence import equivalences
from encoder import find_hazards
from reference_kernels import catalogue
from reference_kernels.model.family import Options
from reference_kernels.model.mutation import Equivalence
from strategies.data import KINDS, make_arguments

PLANS = {name: plan for name, each in catalogue.SUBJECTS.items() if (plan := each.member.mutation)}
_STEP_BUDGET = 50_000
"""Far more than any of these builds needs, and it ends a mutant's endless loop sooner."""
_SEEDS = {"special": 9, "subnormal": 9, "offset": 2}


@dataclass(frozen=True)
class Probe:
    """One build of the kernel, and a check that raises if a mutant of it misbehaves."""

    gate: str
    kernel: rk.Kernel
    check: Callable[[rk.Kernel], object]


@dataclass(frozen=True)
class Target:
    """A subject made ready for mutation. `kernel` is the build on which equivalence is decided."""

    kernel: rk.Kernel
    probes: Sequence[Probe]
    slow_probes: Sequence[Probe] = ()
    """Run only on mutants that are not shown to be equivalent."""
    equivalences: Sequence[Equivalence] = ()


def _numerics(kernel: rk.Kernel, kinds: Sequence[str] = KINDS) -> Iterator[Probe]:
    """The suite's own data, at fixed seeds."""
    assert kernel.contract
    for kind in kinds:
        for seed in range(_SEEDS.get(kind, 1)):
            planted = (
                [(7 * seed + 257 * step, seed) for step in range(3)] if kind == "special" else []
            )
            arguments = make_arguments(kernel.contract, kind, seed, planted=planted)
            yield Probe("numerics", kernel, partial(_verify, arguments))


def _verify(arguments: Sequence[object], kernel: rk.Kernel) -> None:
    verify(kernel, *arguments, strict=True, schedule=None, step_budget=_STEP_BUDGET)


def _hazards(kernel: rk.Kernel) -> Probe:
    def check(mutant: rk.Kernel) -> None:
        if findings := find_hazards(mutant):
            raise AssertionError(findings[0])

    return Probe("hazards", kernel, check)


@cache
def target(subject: str) -> Target:
    plan = PLANS[subject]

    def build(options: Options) -> rk.Kernel:
        kernel = catalogue.SUBJECTS[subject](**options)
        return replace(kernel, registers=plan.registers) if plan.registers else kernel

    quick = build(plan.quick)
    bounds = [Probe("bounds", build(each), assert_last_block_is_right) for each in plan.huge]
    slow = [] if plan.slow is None else [*_numerics(build(plan.slow), plan.slow_kinds)]
    compared = quick if plan.compared is None else build(plan.compared)
    return Target(
        compared,
        probes=[_hazards(quick), *_numerics(quick, ["normal"]), *bounds],
        slow_probes=[*_numerics(quick), *slow],
        equivalences=equivalences(compared, plan),
    )
