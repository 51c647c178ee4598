"""The product's listings, instruction counts and entry points."""

import hashlib
from collections import Counter
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance.emulator.engine import require_known_instructions
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.listings import assert_as_listed, listings_of
from conformance.suite.matmul import build_for, each_orientation
from conformance.suite.matmul.verdicts import stated_instructions
from conformance.suite.parameters import for_each
from conformance.suite.rules import assert_counted
from reference_kernels import frozen
from reference_kernels.matmul import build as matmul
from reference_kernels.matmul.bootstrap import build_bootstrap
from reference_kernels.matmul.shape import ORIENTATIONS, Shape

structure, digest = pytest.mark.gate("structure"), pytest.mark.gate("digest")


def listed_builds():
    """Each listing's name, with its orientation and what builds it."""
    for orientation in ORIENTATIONS:
        name = f"gemm_{orientation}_64x96x64"
        build = partial(rk.build_matmul, 64, 96, 64, orientation=orientation)
        variant = next(each for each, its in matmul.VARIANTS.items() if its == orientation)
        yield name, (orientation, build)
        yield f"{name}_groups16", (orientation, partial(build, groups=16))
        yield f"{name}_strided", (orientation, partial(build, strides=(72, 112, 130)))
        yield f"bootstrap_{orientation}", (orientation, partial(build_bootstrap, variant))


LISTED = dict(listed_builds())


@structure
@for_each("listing", listings_of("gemm", "bootstrap"), lambda name: f"matmul {LISTED[name][0]}")
def test_the_matmul_program_is_the_specifications(listing):
    _, build = LISTED[listing]
    assert_as_listed(build().image, listing)


@structure
@each_orientation
@given(data=st.data())
def test_matmul_counts_follow_the_formulas(orientation, implementation, data):
    shape = data.draw(strategies.matmul_shapes([orientation], max_tiles=4096 // 32, max_stages=24))
    assert_counts_follow(implementation, shape)


@pinnable("matmul-counts")
def assert_counts_follow(implementation, shape: Shape):
    build, stages = build_for(shape), shape.k // 32
    kernel = implementation.program(build)
    length = stated_instructions(shape, stages)
    assert_counted(kernel, build, {"bytes": len(kernel.image)}, {"bytes": 16 * length})
    assert kernel.manifest.bytes == 16 * length
    assert kernel.sha256 == hashlib.sha256(kernel.image).hexdigest()
    assert (kernel.grid, kernel.block) == (
        (shape.m // 32, shape.n // 32, shape.groups or 1),
        (128, 1, 1),
    )

    require_known_instructions(kernel)
    per_stage = {
        "LDG": 5 if shape.orientation == "AtB" else 2,
        "STS": 8,
        "LDSM": 6,
        "HMMA": 4,
        "BAR": 1,
    }
    wanted = {name: count * stages for name, count in per_stage.items()} | {"STG": 4}
    assert_counted(kernel, build, Counter(each.mnemonic for each in kernel.instructions), wanted)
    assert kernel.telemetry.observed["global_stores"] == 4


@structure
@for_each("variant", matmul.VARIANTS, lambda variant: f"matmul {matmul.VARIANTS[variant]}")
def test_a_variant_is_only_a_label(variant):
    labelled = rk.build_matmul(64, 32, 64, orientation=matmul.VARIANTS[variant], variant=variant)
    assert labelled.manifest.variant == variant
    assert labelled.image == rk.build_matmul(64, 32, 64, orientation=matmul.VARIANTS[variant]).image


ENTRY_ORIENTATIONS = {"Forward": "ABt", "InputGradient": "AB", "WeightGradient": "AtB"}


@digest
@pytest.mark.parametrize("kind", ["Dense", "Routed"])
@for_each("entry", ENTRY_ORIENTATIONS, lambda entry: f"matmul {ENTRY_ORIENTATIONS[entry]}")
def test_entry_points_build_frozen_images(kind, entry):
    kernel = matmul.build_entry_point(kind + entry, 64, 96, 64)
    name = f"matmul_{ENTRY_ORIENTATIONS[entry]}_64x96x64"
    assert kernel.image == frozen.load()[f"{name}_groups16" if kind == "Routed" else name]
    assert kernel.manifest.variant.startswith(kind)
