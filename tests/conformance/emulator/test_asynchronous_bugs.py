"""Bugs of bulk copies, mbarriers, clusters and wgmma, each beside its mended twin."""

import re

import numpy as np
import pytest

from conformance import KernelFault, Trace, launch
from conformance.suite.corpus import CASES
from conformance.suite.harness.matrix import sampled
from encoder import disassemble
from encoder.cubin import read_cubin
from tests.support.nvcc import SOURCES, cubin_of, line_of, nvcc

SOURCE = "asynchronous.cu"
_EXIT = "cluster: .*(may have exited by then|which has exited)"
_READS_TOO_SOON = "copy-in-flight: this thread reads .*may still be writing it; "
_NOT_SET_UP = "barrier: .* has not been initialised"
_REFILLS = "race: this copy writes .*readers are done"
_UNWRITTEN = "undefined: .* shared word that nothing wrote"
# By kernel, what is said of its bug. Which of its effects shows first may go by the order of warps.
FAULTS = {
    "expects_half_a_copy": "barrier: the copies .* bring 128 bytes more than its phase expects",
    "expects_a_whole_tile": "deadlock: .*waits for the mbarrier .*of its 1 arrivals and 256 bytes",
    "reads_before_the_wait": _READS_TOO_SOON + "wait first for the phase that counts it",
    "expects_one_of_two_copies": "barrier: this copy's bytes count in phase 1 .* too few bytes",
    "expects_after_a_copy_too_little": "barrier: .* bring 192 bytes more",
    "expects_with_no_arrival_after": "barrier: .*(may end before thread|in phase 1)|" + _UNWRITTEN,
    "parity_never_flips": "deadlock: .*parity 0, lacks 1 of|barrier: .*ends phase 1|" + _REFILLS,
    "waits_for_the_phase_before": f"barrier: .*parity is wrong|deadlock|{_UNWRITTEN}|{_REFILLS}",
    "skips_two_phases": "barrier: .*(may pass before phase 1 has ended|wait for ever)|race",
    "waiter_left_behind": "barrier: .* ends phase 1 .*would then wait for ever|deadlock",
    "hangs_in_a_back_off": "deadlock: .*lacks 0 of its 64 arrivals and 256 bytes",
    "set_up_unseen": f"race: .*a barrier that follows its init|{_NOT_SET_UP}",
    "used_after_invalidation": "barrier: the mbarrier .* was invalidated at",
    "releases_before_reading": f"{_REFILLS}|{_READS_TOO_SOON}",
    "loads_over_a_load": "copy-in-flight: this copy writes byte 240 .* still be writing it",
    "writes_the_source_of_a_load": "copy-in-flight: this thread writes .* of xs .*still be reading",
    "lets_one_group_too_many_fly": r"copy-in-flight: .*still be reading it; .*wait_group\.read",
    "only_the_issuer_knows": "copy-in-flight: .*a barrier must come after that|race: this copy",
    "reads_the_target_of_a_store": _READS_TOO_SOON + r".*wait_group, with no \.read",
    "fences_in_place_of_a_wait": _READS_TOO_SOON + r".*wait_group, with no \.read",
    "two_stores_to_one_place": "copy-in-flight: this copy writes byte 112 of out",
    "exits_before_its_store": "copy-in-flight: block .* may exit while this copy still reads",
    "stores_before_the_barrier": "race: this copy reads|copy-in-flight|undefined",
    "stores_what_nothing_wrote": "undefined: the value stored to out .* shared word that nothing",
    "loads_past_the_buffer": "out-of-bounds: a 256-byte access at byte 784 of xs, which has 1024",
    "loads_from_an_odd_address": "misaligned: an address of this copy lies 8 bytes past",
    "writes_before_the_other_starts": "cluster: .*which may not have started",
    "reads_after_a_relaxed_barrier": "race: .*a fence is missing on the writer's side",
    "overwrites_what_the_other_reads": "race: .*neither a cluster barrier nor an mbarrier",
    "reads_between_arrival_and_wait": _EXIT,
    "arrives_before_the_other_sets_up": f"race: .*a cluster barrier that follows|{_NOT_SET_UP}",
    "arrives_where_no_one_waits": _EXIT,
    "releases_to_its_own_block_only": "race: .*needs a wider scope than one block",
    "waits_at_the_others_mbarrier": "barrier: .* is another block's",
    "names_a_third_block": "out-of-bounds: .*in the block of rank 2, and the cluster has 2",
    "one_block_misses_the_barrier": "deadlock: .*waits for 2 more warps of its cluster",
    "multicasts_beyond_the_cluster": "cluster: the mask 0x7 must name some of the cluster's 2",
    "reads_the_other_counted_word": _READS_TOO_SOON,
    "exits_while_copying_across": "copy-in-flight: .*may exit while this copy still reads",
    "multiplies_before_the_load_lands": "copy-in-flight: this product reads|product-in-flight",
    "overwrites_the_other_warpgroups_operand": "product-in-flight: |race: this product reads",
    "multiplies_what_nothing_wrote": _UNWRITTEN + ", read at .*HGMMA",
    "one_warp_skips_the_product": "deadlock: .*waits for the rest of its warpgroup",
    "asks_for_more_than_was_freed": "deadlock: .*32 more registers a thread, where the pool has 24",
}
WARNINGS = {
    "exits_before_its_load": "copy-in-flight: block .* may exit while this copy still writes",
    "only_the_issuer_fences_and_too_soon": "proxy-fence: .* no fence.proxy.async.shared::cta lies",
    "multiplies_with_no_proxy_fence": "proxy-fence: this product reads",
    "fences_the_wrong_memory": "proxy-fence: .* of xs, .* no fence.proxy.async.global lies",
}
KINDS = {
    name: kind
    for kind, name in re.findall(r"(?m)^([A-Z]+)\((\w+)\) {", (SOURCES / SOURCE).read_text())
}
SIZES = {"TWINS": (1, 64), "PAIR": (4, 64), "PRODUCTS": (1, 256)}
SCHEDULES = None, *sampled([*range(8)], 2, "asynchronous schedules")


def cells(names):
    return [
        (name, arch)
        for name in names
        for arch in ("sm_90a", "sm_120a")
        if arch == "sm_90a" or KINDS[name] != "PRODUCTS"
    ]


def run(name, arch, mended, cubin=None, **options):
    args = {
        "out": np.zeros(256, np.uint32),
        "xs": np.arange(256, dtype=np.uint32),
        "mended": mended,
    }
    grid, block = SIZES[KINDS[name]]
    return launch(
        cubin or cubin_of(SOURCE, arch), name, grid=grid, block=block, args=args, **options
    )


def test_every_kernel_is_tried():
    assert KINDS.keys() == FAULTS.keys() | WARNINGS.keys()


@pytest.mark.parametrize(("name", "arch"), cells(FAULTS))
def test_a_bug_is_a_fault_in_any_order_of_warps(name, arch):
    for schedule in SCHEDULES:
        with pytest.raises(KernelFault, match=f"(?s)^({FAULTS[name]})"):
            run(name, arch, 0, schedule=schedule)


@pytest.mark.parametrize(("name", "arch"), cells(WARNINGS))
def test_a_bug_that_the_binary_may_survive_is_a_warning(name, arch):
    for schedule in SCHEDULES:
        (warning,) = run(name, arch, 0, schedule=schedule).warnings
        assert re.match(WARNINGS[name], str(warning))


@pytest.mark.parametrize(("name", "arch"), cells(KINDS))
def test_its_mended_twin_is_clean(name, arch):
    for schedule in SCHEDULES:
        assert run(name, arch, 1, schedule=schedule, strict=True).warnings == ()


@pytest.mark.parametrize("name", ["parity_never_flips", "waits_for_the_phase_before"])
def test_a_wrong_parity_is_named_whatever_it_leads_to(name):
    for schedule in (None, *range(8)):
        with pytest.raises(KernelFault, match="parity"):
            run(name, "sm_90a", 0, schedule=schedule)


def test_a_producers_first_wait_is_not_blamed():
    with pytest.raises(KernelFault) as caught:
        run("releases_before_reading", "sm_90a", 0)
    assert "parity" not in str(caught.value)


def run_testing_once(way, **options):
    args = [np.zeros(64, np.uint32), np.arange(64, dtype=np.uint32), way]
    launch(cubin_of(SOURCE, "sm_90a"), "tests_once", grid=1, block=64, args=args, **options)
    np.testing.assert_array_equal(*args[:2])


@pytest.mark.parametrize(("way", "said"), [(0, _READS_TOO_SOON), (1, "deadlock")])
def test_what_follows_a_failed_test_of_a_phase_is_run(way, said):
    with pytest.raises(KernelFault, match=f"^{said}"):
        run_testing_once(way)


@pytest.mark.parametrize("way", [2, 3])
def test_a_test_fails_only_where_it_could(way):
    for schedule in SCHEDULES:
        run_testing_once(way, schedule=schedule, strict=True)


def test_a_bulk_clear_and_a_mask_of_bytes():
    options = {"grid": 1, "block": 64, "args": [out := np.full(64, 0x12345678, np.uint32)]}
    launch(cubin_of(SOURCE, "sm_120a"), "clears_and_masks", **options, strict=True)
    assert out.tolist() == [0x12FFFF78] * 16 + [0x12000078] * 16 + [0x12FFFF78] * 32


def test_an_atomic_and_a_bulk_reduction_need_no_fence_between_them():
    options = {"grid": 2, "block": 64, "args": [out := np.zeros(64, np.uint32)], "strict": True}
    launch(cubin_of(SOURCE, "sm_90a"), "adds_in_both_proxies", **options)
    assert (out == 2).all()


@pytest.mark.parametrize(
    ("name", "arch"),
    [("used_after_invalidation", "sm_120a"), ("multiplies_what_nothing_wrote", "sm_90a")],
)
def test_a_debug_build_sets_up_mbarriers_and_commits_products_in_its_own_way(name, arch):
    cubin = nvcc(SOURCE, "-cubin", "-G", f"-arch={arch}")
    assert run(name, arch, 1, cubin, strict=True).warnings == ()
    with pytest.raises(KernelFault, match=f"(?s)^({FAULTS[name]})"):
        run(name, arch, 0, cubin)


def test_a_wrapper_is_named_with_its_caller():
    with pytest.raises(KernelFault) as caught:
        run("loads_over_a_load", "sm_90a", 0)
    wrapper = line_of(SOURCE, '"r"(bytes), "r"(landed.address())')
    assert f"from {wrapper}, inlined at {line_of(SOURCE, 'tile + 60')}" in str(caught.value)


def test_the_fence_for_all_memory_covers_global_memory():
    assert run("fences_the_wrong_memory", "sm_90a", 2).warnings == ()


@pytest.mark.parametrize("name", FAULTS)
def test_a_launch_can_go_on_past_it_and_be_traced(name):
    trace = Trace(SIZES[KINDS[name]][0] - 1, 0)
    with pytest.raises(KernelFault) as caught:
        run(name, "sm_90a", 0, find_all=True, trace=trace)
    assert not caught.value.is_inconclusive
    assert str(trace)


def test_a_fault_names_both_lines():
    with pytest.raises(KernelFault) as caught:
        run("only_the_issuer_knows", "sm_90a", 0)
    assert str(caught.value.source) == line_of(SOURCE, "if (t >= 32) ((volatile u32*)tile)[t] = 0")
    assert "UBLKCP.G.S" in str(caught.value.code.instructions[caught.value.related])


def test_a_hang_is_told_without_the_checks_too():
    with pytest.raises(
        KernelFault, match="lacks 0 of its 1 arrivals and has had 128 bytes too many"
    ):
        run("expects_half_a_copy", "sm_90a", 0, checks=False)


PIPELINE = CASES["specialised_product"]
PLANTED = {
    "a wrong byte count": ("expect(sizeof stage)", "expect(sizeof stage - 16)", "barrier: .*bytes"),
    "a count that leaves a copy out": ("(sizeof stage)", "(sizeof stage.b)", "barrier: .*few"),
    "a parity that never flips": ("].wait(turn / STAGES % 2);", "].wait(0);", "product-in-flight"),
    "a stage released in flight": (
        "if (along) release(shared, turn - 1);",
        "if (along + DEPTH < k) release(shared, turn);",
        "product-in-flight: this copy writes",
    ),
    "one warpgroup's release": (
        "set_up(2 * cluster_size())",
        "set_up(cluster_size())",
        "barrier|product-in-flight",
    ),
    "no wait for the last store": (
        'if (lane == 0) PTX("cp.async.bulk.wait_group.read 0;");',
        "",
        "copy-in-flight: this thread writes",
    ),
    "no proxy fence": ("        proxy_fence();\n", "", "proxy-fence"),
    "no barrier before the exit": ("cluster_sync();  //", "//", "cluster: .*exited"),
    "too many registers": ("u32 232;", "u32 240;", "deadlock: .*72 more registers"),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_a_bug_planted_in_our_own_product_is_found(bug, tmp_path):
    right, wrong, said = PLANTED[bug]
    text = PIPELINE.source.read_text()
    assert text.count(right) == 1
    (source := tmp_path / "planted.cu").write_text(text.replace(right, wrong))
    built = {"arch": "sm_90a", "include": [PIPELINE.source.parent], "strict": True}
    with pytest.raises(KernelFault, match=f"(?s)^({said})"):
        PIPELINE.check(lambda *args, **sizes: launch(source, args=args, **built, **sizes))


def product_as_text():
    code = read_cubin(cubin_of(SOURCE, "sm_90a"), "multiplies_what_nothing_wrote")
    return disassemble(code.image, "sm_90")


def run_text(text):
    args = [np.zeros(256, np.uint32), np.arange(256, dtype=np.uint32), 1]
    return launch(text, grid=1, block=256, args=args, shared_bytes=1024, arch="sm_90a")


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        (r"gsb0, 0x0", "gsb0, 0x1", "product-in-flight: .*read-in-flight"),
        (r"WARPGROUP\.ARRIVE", "NOP", "product-in-flight: .*unfenced-product"),
    ],
)
def test_written_sass_that_touches_an_accumulator_in_flight(right, wrong, said):
    text = product_as_text()
    assert run_text(text).warnings == ()
    with pytest.raises(KernelFault, match=f"(?s)^{said}"):
        run_text(re.sub(right, wrong, text))


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("DEALLOC.CTAPOOL 0x18\nMOV R40, RZ", "registers: .*R40 needs 43 registers"),
        ("DEALLOC.CTAPOOL 0x40", "registers: a thread has 8 registers, .* cannot lower that to 64"),
    ],
)
def test_written_sass_that_misuses_setmaxnreg(body, said):
    with pytest.raises(KernelFault, match=f"(?s)^{said}"):
        launch(f"[B------:R-:W-:Y:S15] USETMAXREG.{body}\nEXIT\n", grid=1, block=128, arch="sm_90a")
