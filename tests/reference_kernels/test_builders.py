"""Refusals, failure codes, errata and the frozen file."""

import json
from dataclasses import replace

import pytest

import reference_kernels as rk
from encoder import constructors as op
from reference_kernels import frozen
from reference_kernels.catalogue import NAMED
from reference_kernels.matmul import build as matmul
from reference_kernels.matmul import program
from reference_kernels.matmul.bootstrap import build_bootstrap
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.audit import audit
from reference_kernels.model.telemetry import Erratum
from reference_kernels.scatter import build as scatter
from reference_kernels.softmax import build as softmax
from reference_kernels.softmax import reduction


@pytest.mark.parametrize(
    ("sizes", "options", "rule", "nearest"),
    [
        ((33, 32, 32), {}, "m-multiple", {"m": 32}),
        ((32, 262144, 32), {}, "output-displacement", {"n": 262112}),
        ((1398112, 32, 32), {"orientation": "AtB"}, "left-displacement", {"m": 1398080}),
        ((1024, 1024, 32), {"groups": 4096}, "output-plane-fits", {"groups": 4095}),
        (
            (32, 32, 32),
            {"strides": (34, 32, 32), "orientation": "AtB"},
            "left-stride-multiple",
            {"strides": (32, 32, 32)},
        ),
        ((32, 32, 2**20), {"orientation": "AtB"}, "code-size", {"k": 838784}),
        ((32, 32, 2**32 - 32), {}, "left-displacement", {"k": 1398080}),
        ((32, 32, 64), {"stages": 1}, "stages", {"stages": 2}),
        ((32, 32, 32), {"orientation": "abt"}, "orientation-known", {"orientation": "ABt"}),
        ((32.0, 32, 32), {}, "m-integer", {}),
        ((32, 32, 32), {"strides": (32, 32)}, "strides-three", {}),
    ],
)
def test_a_refusal_comes_before_any_work(monkeypatch, sizes, options, rule, nearest):
    monkeypatch.delattr(program, "generate")
    with pytest.raises(rk.Refused) as refusal:
        rk.build_matmul(*sizes, **options)
    assert (refusal.value.rule, refusal.value.nearest) == (rule, nearest)
    assert str(refusal.value.value) in str(refusal.value)


def test_the_unchecked_builder_stops_only_at_the_encoder():
    with pytest.raises(rk.Refused, match="offset 0x800000 is outside") as refusal:
        matmul.build_unchecked(Shape(32, 262144, 32))
    assert refusal.value.code == "HMMAProductionEncodingFailed"
    assert (
        refusal.value.telemetry.observed["bytes"],
        refusal.value.telemetry.encoding.instructions,
    ) == (0, 86)


@pytest.mark.parametrize(
    ("change", "number"),
    [
        ({"instructions": 86, "bytes": 0}, "001"),
        ({"bytes": 0}, "002"),
        ({"registers": 32}, "003"),
        ({"shared_bytes": 0}, "004"),
        ({"blocks_per_row": 2}, "005"),
        ({"block": 128}, "006"),
        ({"sections": (9, 34, 6, 34, 4)}, "007"),
        ({"global_loads": 2}, "008"),
        ({"global_stores": 4}, "009"),
        ({"host_fallbacks": 1}, "010"),
    ],
)
def test_the_softmax_resource_gate(change, number):
    with pytest.raises(rk.Refused) as refusal:
        softmax.build_unfrozen(replace(softmax.manifest_for("forward", 1), **change))
    assert refusal.value.code == f"ALPHA-SM86-SOFTMAX-{number}"


def test_a_changed_softmax_is_refused_with_a_diff(monkeypatch):
    monkeypatch.setattr(reduction, "WARPS", 7)
    with pytest.raises(rk.Refused) as refusal:
        rk.build_softmax("backward")
    assert refusal.value.code == "ALPHA-SM86-SOFTMAX-014"
    assert "\n+[B------:R-:W-:Y:S15] IADD3 R7, R8, -0x7, RZ ;" in str(refusal.value)


def test_the_audit_counts_the_program_and_allows_only_the_listed_errata():
    manifest, code = rk.build_scatter(1, 1).manifest, list(scatter.generate(1))

    def refusal(program, errata=(), **changes):
        with pytest.raises(rk.Refused) as caught:
            audit(program, replace(manifest, **changes), scatter.CODES, errata=errata)
        return caught.value

    assert refusal(code[1:]).code.endswith("005")
    assert refusal(code, bytes=191).code.endswith("006")
    assert refusal([code[0].stalls(16), *code[1:]]).code.endswith("007")
    assert refusal(code, registers=17).rule == "declared-registers"
    without_atomic = [*code[:-2], op.exit_thread(), op.exit_thread()]
    assert refusal(without_atomic).rule == "declared-atomics"
    assert audit(without_atomic, manifest, scatter.CODES, errata=[Erratum("atomics", 1, 0)])
    assert "known erratum" in str(refusal(code, [Erratum("atomics", 1, 0)]))


def test_named_scatters_carry_their_obligation():
    manifest = rk.build_scatter(rows=1024, width=512).manifest
    assert (manifest.name, manifest.obligation) == (
        "TokenEmbeddingGradientRows512x1024",
        "NativeEmbeddingScatter512",
    )
    assert manifest.extents == (1024, 512, 1024, 12288, 512)


def test_the_bootstrap_keeps_both_counts():
    kernel = build_bootstrap("RoutedReverseWeight")
    assert (kernel.manifest.instructions, len(kernel.instructions)) == (237, 184)


def test_the_reduction_changes_only_its_own_registers():
    for code in (reduction.block_maximum(), reduction.block_sum()):
        assert len(code) == 34
        assert {name for each in code for name in each.writes} == {"R6", "R7", "R8", "P0"}


def test_every_named_kernel_is_frozen_and_nothing_else():
    assert {*frozen.load()} == {*NAMED}


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda stored: stored.update(format=2), "format 2"),
        (
            lambda stored: stored["kernels"]["update_1"].update(sha256="0" * 64),
            "digest of update_1",
        ),
        (lambda stored: stored.pop("kernels"), "kernels"),
    ],
)
def test_a_damaged_frozen_file_is_named(tmp_path, damage, complaint):
    stored = json.loads(frozen.PATH.read_text())
    damage(stored)
    (tmp_path / "frozen.json").write_text(json.dumps(stored))
    with pytest.raises(frozen.FrozenFileError, match=complaint):
        frozen.load(tmp_path / "frozen.json")


def test_another_image_is_counted_anew():
    product = rk.build_matmul(32, 32, 64)
    shorter = replace(product, image=rk.build_matmul(32, 32, 32).image)
    counted = shorter.telemetry.observed
    assert (counted["instructions"], counted["bytes"], counted["hmmas"]) == (90, 1440, 4)
    assert (shorter.telemetry.encoding.instructions, "stages" in counted) == (90, False)
    assert shorter.manifest == product.manifest
    assert replace(product, name="other").telemetry == product.telemetry
    unknown = replace(product, image=b"\xff" * 32)
    assert unknown.telemetry.observed == {"instructions": 2, "bytes": 32}
