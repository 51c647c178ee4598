"""Instruction counts, byte lengths and digests of the named kernels."""

import pytest

from conformance.suite.parameters import each_named_kernel
from reference_kernels.catalogue import NAMED, named_kernel
from reference_kernels.freezing import difference_of

structure, digest = pytest.mark.gate("structure"), pytest.mark.gate("digest")


@structure
@each_named_kernel
def test_the_manifest_is_right_but_for_the_known_errata(name, evidence):
    kernel = named_kernel(name)
    if not kernel.manifest:
        pytest.skip("its builder declares no manifest to hold it to")
    declared, observed = kernel.manifest.declared(), kernel.telemetry.observed
    wrong = {figure: (value, observed[figure]) for figure, value in declared.items()}
    wrong = {figure: pair for figure, pair in wrong.items() if pair[0] != pair[1]}
    if observed["registers"] < declared["registers"]:
        del wrong["registers"]
    assert wrong == NAMED[name].member.errata
    assert len(kernel.image) == 16 * len(kernel.instructions) == declared["bytes"]
    evidence.notes += [f"known erratum: it {erratum}" for erratum in kernel.telemetry.errata]


@digest
@each_named_kernel
def test_the_image_is_the_frozen_one(name, evidence):
    kernel = named_kernel(name)
    evidence.digests[name] = kernel.sha256
    if specified := getattr(kernel.manifest, "specified_sha256", None):
        state = "matched" if kernel.sha256 == specified else "unmatched"
        evidence.notes.append(f"the specification's own digest {specified[:12]} is {state}")
    if difference := difference_of(name):
        pytest.fail(
            f"{difference}\nIf the change is meant, `sassgate freeze` accepts it.", pytrace=False
        )
