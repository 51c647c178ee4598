"""The one erratum of the specification that the hazard check reports."""

import pytest

import reference_kernels as rk
from encoder import find_hazards

pytestmark = pytest.mark.gate("hazards")


@pytest.mark.subject("softmax causal-backward-1024")
def test_the_wide_gradient_uses_a_register_that_it_does_not_declare():
    findings = find_hazards(rk.build_softmax("causal-backward-1024"))
    assert [(each.kind, each.register) for each in findings] == [("register-count", "R22")]
