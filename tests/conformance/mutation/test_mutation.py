"""The mutation run itself. CI runs a seeded sample of it through the command line."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from conformance.mutation import campaign
from conformance.mutation.targets import PLANS, Probe, target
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


@pytest.mark.parametrize("subject", ["matmul AtB", "softmax forward", "softmax backward", "update"])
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
