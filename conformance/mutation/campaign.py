"""Running the mutants. Digests, counts and listings play no part, so only behaviour can kill."""

import multiprocessing
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

from conformance.fault import KernelFault
from conformance.mutation.operators import Mutation, mutations
from conformance.mutation.targets import PLANS, Probe, target
from encoder import EncodingError
from encoder.errors import BadInput
from encoder.image import encode_program
from reference_kernels import Kernel
from reference_kernels.model.mutation import Mutant
from reports.mutation import Campaign, MutantResult


@cache
def mutations_of(subject: str) -> list[Mutation]:
    return list(mutations(target(subject).kernel.instructions))


def mutated(kernel: Kernel, mutation: Mutation) -> Kernel:
    return replace(kernel, image=encode_program(mutation.apply(kernel.instructions)))


def first_gate_to_fail(probes: Sequence[Probe], mutation: Mutation) -> str | None:
    """The first gate to object. A fault that the emulator names counts as its own gate."""
    built, mutant = None, None
    for probe in probes:
        try:
            if mutant is None or probe.kernel is not built:
                built, mutant = probe.kernel, mutated(probe.kernel, mutation)
        except EncodingError:
            continue  # This build's immediate is at the edge of its field.
        try:
            probe.check(mutant)
        except KernelFault as fault:
            return fault.kind
        except AssertionError:
            return probe.gate
    return None


def judge(job: tuple[str, int]) -> MutantResult:
    subject, number = job
    of, mutation = target(subject), mutations_of(subject)[number]
    facts = subject, mutation.kind, mutation.index, mutation.describe(of.kernel.instructions)
    if gate := first_gate_to_fail(of.probes, mutation):
        return MutantResult(*facts, "killed", gate)
    mutant = Mutant(mutation.kind, mutation.index, of.kernel, mutated(of.kernel, mutation))
    if rule := next((rule for rule in of.equivalences if rule.applies(mutant)), None):
        return MutantResult(*facts, "equivalent", rule.name)
    gate = first_gate_to_fail(of.slow_probes, mutation)
    return MutantResult(*facts, "killed", gate) if gate else MutantResult(*facts, "survived")


def run_campaign(
    select: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Campaign:
    """Judges the mutants of each subject whose name contains `select`, or a `sample` of them."""
    subjects = [subject for subject in PLANS if (select or "") in subject]
    if not subjects:
        raise BadInput(f"no kernel matches {select!r}; the subjects are {', '.join(PLANS)}")
    for subject in subjects:
        # A gate that objects to the kernel itself would seem to kill every mutant.
        of = target(subject)
        if gate := first_gate_to_fail(
            [*of.probes, *of.slow_probes], Mutation("none", 0, lambda same: same)
        ):
            raise BadInput(f"{subject} fails without any mutation ({gate}); run `sassgate check`")
    work = [
        (subject, number) for subject in subjects for number in range(len(mutations_of(subject)))
    ]
    possible = len(work)
    if sample is not None and sample < possible:
        work = [work[at] for at in sorted(random.Random(seed).sample(range(possible), sample))]

    results = []
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for result in pool.map(judge, work, chunksize=16):
            results.append(result)
            if len(results) % 500 == 0:
                progress(len(results), len(work))
    rules = {rule.name: rule.statement for each in subjects for rule in target(each).equivalences}
    return Campaign(possible, rules, results)
