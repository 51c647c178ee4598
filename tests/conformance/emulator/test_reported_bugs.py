"""Bugs of the kinds that people report, each beside its mended twin, under both compilers."""

import re

import numpy as np
import pytest

from conformance import BadInput, KernelFault, launch
from encoder import vendor
from tests.support.nvcc import cubin_of, cuda_12_cubin_of, line_of, nvcc, other_targets

SOURCE = "reported.cu"
# By kernel: its threads, and what is said of its bug.
FAULTS = {
    "counts_differ": (96, r"barrier: barrier 1 is given \d+ threads here, and \d+ by warp"),
    "count_of_lanes": (64, "barrier: barrier 1 is given 48 threads, not a multiple of 32"),
    "count_too_high": (96, "deadlock: .*barrier 1 has 64 of its 96 threads"),
    "pairs_share_a_barrier": (128, "barrier: nothing keeps this warp from coming .* a phase early"),
    "arrives_twice": (64, "barrier: (this warp arrives at barrier 1 again|.* a phase early)"),
    "arrival_is_no_wait": (64, "race: .* of shared memory"),
    "third_warp_left_out": (96, "race: .* of shared memory"),
    "never_set_up": (64, "barrier: the mbarrier .* has not been initialised"),
    "set_up_unseen": (64, "race: .*only after a barrier that follows its initialisation"),
    "expects_none": (64, "barrier: the mbarrier .* has a count of 0, which must be from 1"),
    "expects_too_few": (64, "barrier: .* in a new phase, before any thread has waited"),
    "expects_too_many": (64, "deadlock: .*waits for the mbarrier at byte .*lacks 1 of its 65"),
    "waits_for_the_wrong_phase": (64, "race: .* of shared memory"),
    "copy_not_awaited": (64, "copy-in-flight: .*wait for the phase of the mbarrier"),
    "half_a_pair": (32, "undefined: .* a shared word that nothing wrote"),
    "bit_fields": (32, "undefined: .* a shared word that nothing wrote"),
    "unwritten_byte": (32, "undefined: .* a shared word that nothing wrote"),
    "absent_lanes": (8, "undefined: .* a lane that did not run the SHFL"),
    "reads_own_write": (64, "non-coherent: .*so it may find what was there before"),
    "store_into_next_array": (32, "out-of-bounds: .* byte 128 of the shared array counts, which"),
    "load_from_array_before": (32, "out-of-bounds: .* byte -4 of the shared array second, which"),
    "static_into_dynamic": (32, "out-of-bounds: .* of the shared array fixed, which has 128"),
}
WARNINGS = {
    "padded_struct": (32, "padding: the bits 0xffff0000 of a word that is copied to out"),
    "read_only_then_written": (32, "non-coherent: .*which was loaded as read-only"),
    "no_syncwarp": (64, r"syncwarp: this thread reads .*no __syncwarp\(\)"),
    "overwrites_what_was_read": (32, r"syncwarp: this thread writes .*no __syncwarp\(\)"),
    "volatile_row": (32, "syncwarp: this thread reads .* of shared memory"),
    "syncwarp_of_the_others": (32, r"syncwarp: this thread reads"),
    "mask_of_another_group": (32, "mask: lane 4 takes part, though its mask 0x0000000f"),
    "syncthreads_in_each_arm": (64, "syncthreads: other threads wait at another"),
    "returns_before_syncthreads": (64, "syncthreads: 24 threads of the block exit without"),
    "volatile_counter": (64, "lost-update: .*use an atomic"),
    "volatile_beside_an_atomic": (64, "lost-update: this thread writes .*atomically updates"),
    "volatile_exchange": (32, r"syncwarp: this thread reads .* of in"),
}
RIGHT = {
    "counted_meets_whole": 64,
    "generic_mbarrier": 64,
    "either_array": 32,
    "all_store_then_load": 32,
    "volatile_neighbours": 96,
    "volatile_turns": 64,
    "volatile_under_a_lock": 96,
}
BUILDS = {"13": (cubin_of, None), "drawn": (cubin_of, 3), "12": (cuda_12_cubin_of, None)}
BUILDS |= {name: (build, None) for name, build in other_targets("reported").items()}
each_build = pytest.mark.parametrize(("build", "schedule"), BUILDS.values(), ids=BUILDS)


def run(name, threads, build=cubin_of, *, grid=1, outputs=None, **options):
    """Every kernel that is right copies `in`, which counts up, to `out`."""
    args = {"in": np.arange(128, dtype=np.int32), "out": np.zeros(outputs or threads, np.int32)}
    result = launch(
        build(SOURCE), name, grid=grid, block=threads, args=args, shared_bytes=128, **options
    )
    return result, args["out"].tolist()


def says(finding, pattern):
    return re.match(pattern, str(finding), re.DOTALL)


@each_build
@pytest.mark.parametrize("name", [*FAULTS, *WARNINGS, *RIGHT])
def test_a_right_kernel_is_clean_even_when_strict(name, build, schedule):
    threads = RIGHT.get(name) or (FAULTS | WARNINGS)[name][0]
    kernel = name if name in RIGHT else f"{name}<0>"
    assert run(kernel, threads, build, schedule=schedule, strict=True)[1] == [*range(threads)]


@each_build
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_named(name, build, schedule):
    threads, pattern = FAULTS[name]
    if schedule and name == "set_up_unseen":
        pattern += "|barrier: .* has not been initialised"
    with pytest.raises(KernelFault) as raised:
        run(f"{name}<1>", threads, build, schedule=schedule)
    assert says(raised.value, pattern), raised.value
    assert raised.value.source.file == SOURCE


@each_build
@pytest.mark.parametrize("name", WARNINGS)
def test_a_warning_is_returned_and_is_a_fault_when_strict(name, build, schedule):
    threads, pattern = WARNINGS[name]
    result, out = run(f"{name}<1>", threads, build, schedule=schedule)
    (warning,) = result.warnings
    assert says(warning, pattern), warning
    assert [each & 0xFFFF for each in out] == [*range(threads)]
    with pytest.raises(KernelFault) as raised:
        run(f"{name}<1>", threads, build, schedule=schedule, strict=True)
    assert says(raised.value, pattern)


def test_a_debug_build_has_the_same_warning_of_volatile_shared_memory():
    def build(source):
        return nvcc(source, "-cubin", "-arch=sm_86", "-G")

    assert run("volatile_row<0>", 32, build, strict=True)[1] == [*range(32)]
    assert [each.kind for each in run("volatile_row<1>", 32, build)[0].warnings] == ["syncwarp"]


def test_padding_can_be_allowed():
    assert run("padded_struct<1>", 32, allow="undefined", strict=True)[0].warnings == ()


@pytest.mark.parametrize("name", ["absent_lanes", "half_a_pair", "unwritten_byte"])
def test_to_allow_undefined_values_is_never_to_be_wrong_in_silence(name):
    threads, pattern = FAULTS[name]
    result, out = run(f"{name}<1>", threads, allow="undefined")
    assert out != [*range(threads)]
    assert says(result.warnings[0], pattern)
    assert run(f"{name}<0>", threads, allow="undefined")[0].warnings == ()


def test_printf_is_in_the_result():
    result, _ = run("prints", 30)
    assert (
        result.printed == "lane 0: even  0.00 -1099511627776|\nlane 1: odd  0.25 -1099511627776|\n"
    )


def test_a_failed_assert_has_its_text_its_line_and_what_was_printed():
    with pytest.raises(KernelFault) as raised:
        run("prints", 32)
    fault, line = raised.value, line_of(SOURCE, "assert(in[T] < 30)")
    assert says(fault, rf"assert: `in\[T\] < 30` is false at .*{line}, in void prints")
    assert (str(fault.source), fault.thread, fault.printed[:6]) == (line, (30, 0, 0), "lane 0")


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("prints_garbage", "undefined: what is printed depends on a shared word"),
        ("calls_null", "off-the-end: .*null pointer"),
        ("allocates", "unsupported: a kernel's own malloc"),
    ],
)
def test_a_bad_call_is_named(name, pattern):
    with pytest.raises(KernelFault, match=pattern):
        run(name, 2, outputs=4)


def test_all_faults_are_found_once_each():
    with pytest.raises(KernelFault) as raised:
        run("many_faults", 64, outputs=192, find_all=True)
    found = {str(each.source): each.kind for each in (raised.value, *raised.value.others)}
    marks = {"A race.": "race", "Out of bounds.": "out-of-bounds", "Undefined.": "undefined"}
    marks["assert(T != 5)"] = "assert"
    assert len(raised.value.others) == 3
    assert sorted(found.values()) == sorted(marks.values())
    assert all(found[line_of(SOURCE, text)] == marks[text] for text in [*marks][1:])


def test_a_launch_must_keep_to_reqntid():
    ptx = ".version 8.0\n.target sm_86\n.address_size 64\n.entry k() .reqntid 32, 2 { ret; }"
    cubin = vendor.ptxas(ptx, "sm_86")
    launch(cubin, grid=1, block=(32, 2))
    for block in (64, (32, 1), (32, 2, 2)):
        with pytest.raises(BadInput, match=r"a block of \(32, 2, 1\) \(.reqntid\)"):
            launch(cubin, grid=1, block=block)


@pytest.mark.parametrize("option", ["-lineinfo", "-G"])
def test_each_shared_array_has_its_own_bounds(option):
    cubin, out = nvcc("shared_layout.cu", "-cubin", "-arch=sm_86", option), np.zeros(7, np.int32)
    last = {"bytes": 2, "halves": 6, "wide": 4}
    for indices in (last.values(), (0, 0, 0)):
        launch(cubin, grid=1, block=7, args=[out, *indices])
        assert out.tolist() == [7] * 7
    for name, index in last.items():
        with pytest.raises(KernelFault, match=f"^out-of-bounds: .*shared (array {name}|memory)"):
            launch(cubin, grid=1, block=7, args=[out, *(last | {name: index + 1}).values()])
