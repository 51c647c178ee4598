"""The forms of wgmma, bulk copies and clusters, against all that ptxas makes of their PTX."""

from itertools import product

import pytest

from encoder import EncodingError, assemble, find_hazards, vendor
from encoder.arch import SM90, SM120, get_arch
from encoder.control import CONTROL_MASK
from encoder.cubin import read_code, read_cubin
from encoder.image import words
from encoder.table import forms
from encoder.traits import Bulk
from tests.encoder.test_table import parsed
from tests.support.ptx_probes import COMMIT, FENCE, cubin_around, listed, loaded, stored, wait

COUNTED = ".mbarrier::complete_tx::bytes"


def compiled(bodies, target):
    """Each body's kernel, which must be clean, and have the bits that nvdisasm's text gives."""
    cubin = cubin_around(bodies, target)
    kernels = [read_code(cubin, f"k{at}") for at in range(len(bodies))]
    assert [str(found) for kernel in kernels for found in find_hazards(kernel)] == []
    distinct = {
        word & ~CONTROL_MASK: word
        for kernel in kernels
        for word, each in zip(words(kernel.image), kernel.instructions, strict=True)
        if not each.form.has_target
    }
    image = b"".join(word.to_bytes(16, "little") for word in distinct.values())
    again = assemble("\n".join(vendor.nvdisasm_words(image, get_arch(target))), target)
    assert [word & ~CONTROL_MASK for word in words(again)] == [*distinct]
    return kernels


def only(kernel, trait):
    (found,) = (each for each in kernel.instructions if getattr(each.traits, trait))
    return found


# By PTX's types: k, the operands after the scale of D, and the choices that the form must have.
PRODUCTS = {
    "f32.f16.f16": (16, ", 1, -1, 1", {"accumulator": "F32", "type": "F16"}),
    "f16.f16.f16": (16, ", -1, 1, 0", {"accumulator": "F16", "type": "F16"}),
    "f32.bf16.bf16": (16, ", 1, 1, 0", {"accumulator": "F32", "type": "BF16"}),
    "f32.tf32.tf32": (8, ", -1, -1", {"accumulator": "F32", "type": "TF32"}),
    "f32.e4m3.e5m2": (32, ", 1, -1", {"accumulator": "F32", "a_type": "E4M3", "b_type": "E5M2"}),
    "f16.e5m2.e4m3": (32, ", -1, 1", {"accumulator": "F16", "a_type": "E5M2", "b_type": "E4M3"}),
    "s32.s8.u8": (32, "", {"accumulator": "S32", "a_type": "S8", "b_type": "U8", "SAT": ""}),
    "satfinite.s32.u8.s8": (32, "", {"a_type": "U8", "b_type": "S8", "SAT": "SAT"}),
    "s32.b1.b1.and.popc": (256, "", {"accumulator": "S32", "logic": "AND"}),
}


def test_every_kind_of_product_has_its_shape_types_and_registers():
    bodies, expected = [], []
    for types, is_sparse, in_registers in product(PRODUCTS, (False, True), (False, True)):
        depth, rest, choices = PRODUCTS[types]
        if is_sparse and depth == 256:
            continue
        n = (8, 24, 48, 16, 112, 32, 256)[len(bodies) % 7]
        sums = range(n // 4 if types.startswith("f16") else n // 2)
        shape = f"64x{n}x{depth * (1 + is_sparse)}"
        rest += ", 1" if depth == 16 and not in_registers else ""
        bodies.append(
            f"{loaded('d', sums)} {loaded('a', range(4))} {FENCE} wgmma.mma_async"
            f"{'.sp' if is_sparse else ''}.sync.aligned.m64n{n}k{depth * (1 + is_sparse)}.{types} "
            f"{listed('d', sums)}, {listed('a', range(4)) if in_registers else 'g'}, m, "
            f"{'t, 0, ' if is_sparse else ''}p{rest}; {COMMIT} {wait(0)} {stored('d', sums)}"
        )
        read = len(sums) + (4 + 2 if in_registers else 4) + is_sparse + 1
        expected.append((choices | {"shape": shape}, len(sums), read))
    for kernel, (choices, written, read) in zip(compiled(bodies, "sm_90a"), expected, strict=True):
        each = only(kernel, "multiplies_async")
        assert {name: each.modifier(name) for name in choices} == choices
        assert (len(each.writes), len(each.reads)) == (written, read), str(each)
        assert each.traits.commits_products


def tensor_copies(target):
    """Each with its direction, and how many uniform registers nvdisasm shows it to read."""
    for n, (hint, policy) in product(range(1, 6), (("", ""), (".L2::cache_hint", ", policy"))):
        box, more = f"[m, {listed('c', range(n))}]", n + (4 if hint else 2)
        offsets, copy = listed("h", range(1, n - 1)), f"cp.async.bulk.tensor.{n}d"
        load, prefetch = f"{copy}.shared::cta.global", f"cp.async.bulk.prefetch.tensor.{n}d.L2"
        yield f"{load}{COUNTED}{hint} [s], {box}, [bar]{policy};", Bulk.LOAD, more + 2
        yield f"{prefetch}.global{hint} {box}{policy};", Bulk.PREFETCH, more
        for store, mode in product(
            (f"{copy}.global.shared::cta", f"cp.reduce{copy[2:]}.global.shared::cta.xor"),
            ("", ".im2col_no_offs") if n > 2 else ("",),
        ):
            yield f"{store}{mode}.bulk_group{hint} {box}, [s]{policy};", Bulk.STORE, more + 1
        if n > 2:
            text = f"{load}.im2col{COUNTED}{hint} [s], {box}, [bar], {offsets}{policy};"
            yield text, Bulk.LOAD, more + 3
            text = f"{prefetch}.global.im2col{hint} {box}, {offsets}{policy};"
            yield text, Bulk.PREFETCH, more + 1
        if target == "sm_90a":
            text = f"{copy}.shared::cluster.global{COUNTED}.multicast::cluster{hint}"
            yield f"{text} [s], {box}, [bar], h0{policy};", Bulk.LOAD, more + 3


def plain_copies():
    yield f"cp.async.bulk.shared::cta.global{COUNTED} [s], [g], c0, [bar];", Bulk.LOAD, 5
    yield "cp.async.bulk.global.shared::cta.bulk_group [g], [s], c0;", Bulk.STORE, 4
    across = f"async.bulk.shared::cluster.shared::cta{COUNTED}"
    yield f"cp.{across} [s], [c1], c0, [bar];", Bulk.ACROSS, 4
    yield f"cp.reduce.{across}.add.u64 [s], [c1], c0, [bar];", Bulk.ACROSS, 4
    yield "cp.async.bulk.prefetch.L2.global.L2::cache_hint [g], c0, policy;", Bulk.PREFETCH, 5


@pytest.mark.parametrize("target", ["sm_90a", "sm_120a"])
def test_a_bulk_copy_has_its_direction_and_registers(target):
    bodies, ways, counts = zip(*tensor_copies(target), *plain_copies(), strict=True)
    copies = [only(kernel, "bulk") for kernel in compiled(bodies, target)]
    assert [(each.traits.bulk, len(each.reads)) for each in copies] == [
        *zip(ways, counts, strict=True)
    ]


def test_a_bulk_reduction_has_its_operation_and_type():
    kinds = {
        "add.u32": "U32", "add.f32": "F32.RN", "add.f64": "F64.RN", "add.noftz.bf16": "BF16.RN",
        "min.s64": "S64", "max.f16": "F16.RN", "max.s32": "S32", "inc.u32": "U32",
        "dec.u32": "U32", "and.b64": "U64", "or.b32": "U32", "xor.b64": "U64",
    }  # fmt: skip
    reduce = "cp.reduce.async.bulk.global.shared::cta.bulk_group.{} [g], [s], c0;"
    found = [only(each, "reduces") for each in compiled([*map(reduce.format, kinds)], "sm_90a")]
    assert [(each.modifier("operation"), each.modifier("type")) for each in found] == [
        (kind.split(".")[0].upper(), type_) for kind, type_ in kinds.items()
    ]


OTHERS = {
    f"st.async.weak.shared::cluster{COUNTED}.v4.b32 [s], {{t, t, c0, c1}}, [bar];": "counts_bytes",
    f"red.async.relaxed.cluster.shared::cluster{COUNTED}.add.u64 [s], g, [bar];": "counts_bytes",
    f"red.async.relaxed.cluster.shared::cluster{COUNTED}.min.s32 [s], t, [bar];": "counts_bytes",
    "barrier.cluster.arrive.aligned;": "arrives_in_cluster",
    "barrier.cluster.wait.aligned;": "waits_for_cluster",
    "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 1;": "commits_bulk_stores",
    "prefetch.tensormap [m];": "uses_tensor_map",
    "fence.proxy.tensormap::generic.acquire.gpu [m], 128;": "uses_tensor_map",
    "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
    " [g], [s], 128;": "atomic",
    "mbarrier.arrive.expect_tx.relaxed.cluster.shared::cluster.b64 _, [s], t;": "mbarrier",
}
OF_SM120 = {
    "st.bulk.weak.shared::cta [s+64], g, 0;": "clears_shared",
    "red.async.release.gpu.global.add.u32 [g], t;": "atomic",
    "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [g], [s], c0, h0;": "bulk",
    f"cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4{COUNTED}"
    " [s], [m, {c0, c1, c2, c3, c4}], [bar];": "bulk",
    f"cp.async.bulk.tensor.3d.shared::cta.global.im2col::w{COUNTED}"
    " [s], [m, {c0, c1, c2}], [bar], {h0, h1};": "bulk",
}


@pytest.mark.parametrize(("target", "traits"), [("sm_90a", OTHERS), ("sm_120a", OTHERS | OF_SM120)])
def test_the_rest_of_what_clusters_and_tensor_maps_need(target, traits):
    for kernel, (body, trait) in zip(compiled([*traits], target), traits.items(), strict=True):
        assert any(getattr(each.traits, trait) for each in kernel.instructions), body


def test_a_load_that_may_call_the_driver_can_be_read():
    body = f"cp.async.bulk.tensor.2d.shared::cluster.global{COUNTED} [s], [m, {{c0, c1}}], [bar];"
    cubin = cubin_around([body], "sm_120a")
    assert b"__cuda_syscall" in cubin
    assert find_hazards(read_cubin(cubin)) == []


def test_with_a_in_registers_only_the_descriptor_of_b_is_read():
    each = parsed("HGMMA.64x8x16.F16 R24, -R4, gdesc[UR8].tnspB, RZ, !UPT", SM90)
    assert (each.reads, each.writes) == (("R4", "R5", "R6", "R7", "UR10", "UR11"), ("R24", "R25"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("HGMMA.64x8x8.F32.TF32 R24, gdesc[UR8].tnspB, R24", "cannot take .tnspB here"),
        ("HGMMA.64x8x16.F32 R24, R4, gdesc[UR8].tnspA, R24", "it takes .negB, .tnspB"),
        ("HGMMA.64x256x16.F32 R128, gdesc[UR8], RZ", "outside R0..R124"),
        ("HGMMA.64x24x16.F32 R26, gdesc[UR8], RZ", "multiple of 4"),
        ("IGMMA.64x40x32.S8.S8 R24, gdesc[UR8], R24", "modifiers that are unknown"),
        ("UBLKRED.S.S.ADD.F32.RN [UR6], [UR5], UR4", "modifiers that are unknown"),
        ("UTMALDG.5D [UR60], [UR4]", "outside UR0..UR56"),
        ("STAS [R2.64+0x10], R4", r"not of the form \[Ra.64\]"),
        ("[B0-----:R-:W-:Y:S02] WARPGROUP.DEPBAR.LE gsb0, 0x0", "cannot wait on a scoreboard"),
    ],
)
def test_what_the_hardware_lacks_is_refused(text, complaint):
    with pytest.raises(EncodingError, match=complaint):
        assemble(text, "sm_90a")


def test_only_wgmma_and_setmaxnreg_need_a_specific_build():
    def specific(arch):
        return {form.mnemonic for form in forms(arch) if form.available.specific}

    assert specific(SM90) == {"HGMMA", "QGMMA", "IGMMA", "BGMMA", "WARPGROUP", "USETMAXREG"}
    assert specific(SM120) == {"USETMAXREG"}
