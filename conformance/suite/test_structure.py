"""Instruction counts, byte lengths, listings and digests."""

import hashlib
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance.suite import DATA, for_each
from conformance.suite.listings import read_listing
from encoder import assemble, disassemble
from encoder.image import encode_program
from encoder.operands import R
from reference_kernels import frozen
from reference_kernels.catalogue import CATALOGUE
from reference_kernels.matmul import build as matmul
from reference_kernels.matmul.bootstrap import build_bootstrap
from reference_kernels.matmul.shape import ORIENTATIONS
from reference_kernels.scatter.build import build_named
from reference_kernels.softmax.variants import VARIANTS
from reference_kernels.update import fragments

structure, digest = pytest.mark.gate("structure"), pytest.mark.gate("digest")
each_named_kernel = for_each("name", CATALOGUE, lambda name: CATALOGUE[name].subject)


def listed_programs():
    """Each listing's name, with its subject and what builds it."""
    for orientation in ORIENTATIONS:
        subject = f"matmul {orientation}"
        build = partial(rk.build_matmul, 64, 96, 64, orientation=orientation)
        yield f"gemm_{orientation}_64x96x64", subject, build
        yield f"gemm_{orientation}_64x96x64_groups16", subject, partial(build, groups=16)
        yield (
            f"gemm_{orientation}_64x96x64_strided",
            subject,
            partial(build, strides=(72, 112, 130)),
        )
        variant = next(name for name, its in matmul.VARIANTS.items() if its == orientation)
        yield f"bootstrap_{orientation}", subject, partial(build_bootstrap, variant)
    for variant in VARIANTS:
        name = f"softmax_{variant.replace('-', '_')}"
        yield name, f"softmax {variant}", CATALOGUE[name].build
    for listed, name in {
        "positive_class_gradient_rows": "PositiveClassGradientRows",
        "negative_class_gradient_rows": "NegativeClassGradientRows",
        "token_embedding_gradient_rows": "TokenEmbeddingGradientRows",
        "token_embedding_gradient_rows_512x1024": "TokenEmbeddingGradientRows512x1024",
    }.items():
        yield f"scatter_{listed}", "scatter", partial(build_named, name)
    yield "fp64_accumulate", "update", partial(fragments.accumulate, R(2), R(4), R(6), R(8))
    yield "fp64_subtract", "update", partial(fragments.subtract, R(2), R(4), R(6), R(8), R(10))


LISTED = {name: (subject, build) for name, subject, build in listed_programs()}
LISTINGS = sorted(path.stem for path in (DATA / "listings").glob("*.txt"))


@structure
@for_each("listing", LISTINGS, lambda listing: LISTED[listing][0])
def test_the_program_is_the_specifications(listing):
    built = LISTED[listing][1]()
    ours = disassemble(
        encode_program(built) if isinstance(built, list) else built.image
    ).splitlines()
    specified = [text and disassemble(assemble(text)).strip() for text in read_listing(listing)]
    assert len(ours) == len(specified)
    assert ours == [text or own for text, own in zip(specified, ours, strict=True)]


@structure
@for_each("orientation", ORIENTATIONS, "matmul {}".format)
@given(data=st.data())
def test_matmul_counts_follow_the_formulas(orientation, data):
    shape = data.draw(strategies.matmul_shapes([orientation], max_tiles=4096 // 32, max_stages=24))
    kernel, stages = matmul.build(shape), shape.k // 32
    length = {"AB": 70 + 23 * stages, "ABt": 69 + 21 * stages, "AtB": 70 + 40 * stages}[orientation]
    length += 5 * (shape.groups is not None)
    assert len(kernel.image) == 16 * length == kernel.manifest.bytes
    assert kernel.sha256 == hashlib.sha256(kernel.image).hexdigest()
    assert (kernel.grid, kernel.block) == (
        (shape.m // 32, shape.n // 32, shape.groups or 1),
        (128, 1, 1),
    )

    mnemonics = [each.mnemonic for each in kernel.instructions]
    per_stage = {"LDG": 5 if orientation == "AtB" else 2, "STS": 8, "LDSM": 6, "HMMA": 4, "BAR": 1}
    assert {name: mnemonics.count(name) / stages for name in per_stage} == per_stage
    assert mnemonics.count("STG") == kernel.telemetry.observed["global_stores"] == 4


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
    name = f"matmul_{ENTRY_ORIENTATIONS[entry]}_64x96x64" + "_groups16" * (kind == "Routed")
    assert kernel.image == frozen.load()[name]
    assert kernel.manifest.variant.startswith(kind)


@structure
@each_named_kernel
def test_the_manifest_is_right_but_for_the_known_errata(name, evidence):
    kernel = CATALOGUE[name].build()
    declared, observed = kernel.manifest.declared(), kernel.telemetry.observed
    wrong = {figure: (value, observed[figure]) for figure, value in declared.items()}
    wrong = {figure: pair for figure, pair in wrong.items() if pair[0] != pair[1]}
    if observed["registers"] < declared["registers"]:
        del wrong["registers"]
    assert wrong == {
        "softmax_causal_forward_1024": {"prefix": (30, 31), "global_stores": (1, 4)},
        "softmax_causal_backward_1024": {"registers": (24, 25), "global_stores": (1, 4)},
    }.get(name, {})
    assert len(kernel.image) == 16 * len(kernel.instructions) == declared["bytes"]
    evidence.notes += [f"known erratum: it {erratum}" for erratum in kernel.telemetry.errata]


@digest
@each_named_kernel
def test_the_image_is_the_frozen_one(name, evidence):
    kernel = CATALOGUE[name].build()
    evidence.digests[name] = kernel.sha256
    if specified := getattr(kernel.manifest, "specified_sha256", None):
        state = "matched" if kernel.sha256 == specified else "unmatched"
        evidence.notes.append(f"the specification's own digest {specified[:12]} is {state}")
    if difference := frozen.difference(name, kernel.image, frozen.load()):
        pytest.fail(
            f"{difference}\nIf the change is meant, `sassgate freeze` accepts it.", pytrace=False
        )
