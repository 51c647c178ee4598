"""The mutation run itself. CI runs a seeded sample of it through the command line."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from conformance.mutation import campaign
from conformance.mutation.operators import Mutation
from conformance.mutation.targets import PLANS, Probe, target
from conformance.suite.harness.matrix import sampled
from encoder import assemble
from encoder.image import branch_target, decode_program
from reference_kernels.model.mutation import Mutant


def test_every_kind_of_change_is_made():
    kinds = Counter(each.kind for subject in PLANS for each in campaign.mutations_of(subject))
    assert {*kinds} == {
        "register",
        "immediate",
        "modifier",
        "wait",
        "stall",
        "guard",
        "delete",
        "swap",
    }
    assert kinds.total() >= 2000


@pytest.mark.parametrize(
    "subject",
    sampled(
        [
            "matmul AtB",
            "softmax forward",
            "softmax backward",
            "update",
            "tuned matmul",
            "tuned scatter",
        ],
        2,
        "equivalences",
    ),
)
def test_no_rule_excuses_what_a_gate_would_kill(subject):
    """A campaign skips the slow probes once a rule applies, so this holds the rules to them."""
    of, excused = target(subject), 0
    for mutation in random.Random(1).sample(campaign.mutations_of(subject), 60):
        if campaign.first_gate_to_fail(of.probes, mutation):
            continue
        changed = campaign.mutated(of.kernel, mutation)
        mutant = Mutant(mutation.kind, mutation.index, of.kernel, changed)
        if any(rule.applies(mutant) for rule in of.equivalences):
            assert not campaign.first_gate_to_fail(of.slow_probes, mutation), mutation.describe(
                of.kernel.instructions
            )
            excused += 1
    assert excused


def test_a_suite_that_checks_nothing_leaves_survivors(monkeypatch):
    of = target("scatter")
    blind = replace(of, probes=[Probe("numerics", of.kernel, lambda mutant: None)], slow_probes=[])
    monkeypatch.setattr(campaign, "target", lambda subject: blind)
    fates = Counter(
        campaign.judge(("scatter", at)).fate for at in range(len(campaign.mutations_of("scatter")))
    )
    assert fates["survived"] > 4 * fates["equivalent"] > 0 == fates["killed"]


@pytest.mark.parametrize("subject", PLANS)
def test_the_builds_of_a_subject_differ_only_in_their_operands(subject):
    """Else one mutation would be different changes in them."""
    of = target(subject)
    builds = {each.kernel.image: each.kernel for each in (*of.probes, *of.slow_probes)}.values()
    assert {tuple(each.mnemonic for each in kernel.instructions) for kernel in builds} == {
        tuple(each.mnemonic for each in of.kernel.instructions)
    }


def test_a_branch_keeps_its_target_when_an_instruction_goes():
    program = decode_program(assemble("NOP\nback:\nMOV R0, 0x1\nMOV R1, 0x2\n@P0 BRA back\nEXIT"))
    assert branch_target(Mutation("delete", 2).apply(program)[2], 2) == 1
    assert branch_target(Mutation("swap", 2).apply(program)[2], 2) == 1
