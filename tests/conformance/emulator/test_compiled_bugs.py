"""Bugs planted in CUDA kernels, which the checks must find in the compiled code, and no more."""

import numpy as np
import pytest

from conformance import KernelFault, Trace, launch
from encoder import vendor
from tests.support.nvcc import cubin_of, each_compiler, line_of

BUGS = {
    "missing_syncwarp": ("race", {"block": 32}),
    "neighbouring_bytes": ("race", {"block": 64}),
    "missing_fence": ("race", {"grid": 300}),
    "unread_flag": ("race", {"grid": 2}),
    "read_beside_atomics": ("race", {"block": 64}),
    "narrow_scope": ("race", {"grid": 2}),
    "early_reset": ("race", {"grid": 2}),
    "stack_overrun": ("out-of-bounds", {}),
    "unwritten_stack": ("undefined", {}),
    "unwritten_half": ("undefined", {}),
    "short_dynamic_shared": ("out-of-bounds", {"block": 32, "shared_bytes": 128}),
    "absent_lane": ("undefined", {"block": 32}),
    "crossed_waits": ("deadlock", {"block": 32}),
    "trapped": ("trap", {"block": 32}),
}


def run(name, mended, compiler=cubin_of, sizes=None, **options):
    sizes = sizes or {"grid": 1, "block": 1} | BUGS[name][1]
    launch(compiler("bugs.cu"), name, args=[np.zeros(512, np.int32), mended], **sizes, **options)


@each_compiler("bugs")
@pytest.mark.parametrize("name", BUGS)
def test_the_bug_is_found_and_its_fix_is_enough(name, compiler):
    run(name, 1, compiler)
    with pytest.raises(KernelFault) as caught:
        run(name, 0, compiler)
    assert caught.value.kind == BUGS[name][0]


def test_a_race_names_both_source_lines():
    with pytest.raises(KernelFault) as caught:
        run("missing_syncwarp", 0)
    for text in ("the exchange", "the neighbour's word"):
        assert line_of("bugs.cu", text) in str(caught.value)


def test_padding_can_be_allowed_and_is_then_garbage():
    points = np.zeros((2, 4), np.float32)
    options = {"grid": 1, "block": 2, "args": [points, 0]}
    with pytest.raises(KernelFault, match=r"nothing wrote, read at .*bugs\.cu.*allow 'undefined'"):
        launch(cubin_of("bugs.cu"), "padded_copy", **options)
    launch(cubin_of("bugs.cu"), "padded_copy", **options, allow=["undefined"])
    np.testing.assert_array_equal(points, [[1, 1, 1, np.nan]] * 2)
    with pytest.raises(ValueError, match="allow must be one of undefined, same-value"):
        launch(cubin_of("bugs.cu"), "padded_copy", **options, allow=["race"])


@pytest.mark.parametrize("grid", [2, 17])
def test_only_stores_of_the_same_value_can_be_allowed_to_race(grid):
    def flag(step, **options):
        args = [np.zeros(1, np.int32), step]
        cubin = cubin_of("bugs.cu")
        return launch(cubin, "raised_flag", grid=grid, block=1024, args=args, **options)

    assert [each.kind for each in flag(0).warnings] == ["same-value"]
    with pytest.raises(KernelFault, match="allow 'same-value'"):
        flag(0, strict=True)
    assert flag(0, allow=["same-value"], strict=True).warnings == ()
    with pytest.raises(KernelFault, match=r"(?s)^race(?!.*same value)"):
        flag(1, allow=["same-value"])


def test_a_trace_follows_one_thread_up_to_the_fault():
    trace = Trace(0, 5)
    with pytest.raises(KernelFault):
        run("trapped", 0, trace=trace)
    (index,) = (step for step in trace.steps if "SR_TID.X" in step.text)
    assert [*index.results.values()] == [5]
    assert "BPT.TRAP" in trace.steps[-1].text
    assert str(trace.steps[-1].source).endswith(line_of("bugs.cu", "the trap"))
    with pytest.raises(ValueError, match=r"thread \(32,\) is outside the block"):
        run("trapped", 1, trace=Trace(0, 32))


@pytest.mark.parametrize("place", [(0, 40), (2, 0)], ids=["a later warp", "a later block"])
@pytest.mark.parametrize("checks", [True, False])
def test_a_fault_elsewhere_does_not_leave_a_trace_empty(place, checks):
    trace = Trace(*place)
    with pytest.raises(KernelFault, match="trap"):
        run("trapped", 0, trace=trace, checks=checks, sizes={"grid": 3, "block": 64})
    assert "EXIT" in trace.steps[-1].text


def test_one_array_passed_twice_is_one_buffer():
    text = """
        [B------:R-:W0:Y:S15] S2R R0, SR_CTAID.X
        [B0-----:R-:W-:Y:S15] MOV R1, 0x4
        IMAD.WIDE R2, R0, R1, c[0x0][0x160]
        IMAD.WIDE R4, R0, R1, c[0x0][0x168]
        [B------:R-:W0:Y:S15] LDG.E R6, [R4+0x4]
        [B0-----:R-:W-:Y:S15] STG.E [R2], R6
        EXIT
    """
    x, y = np.zeros((2, 4), np.int32)
    launch(text, grid=2, block=1, args=[x, y])
    with pytest.raises(KernelFault, match="race"):
        launch(text, grid=2, block=1, args=[x, x])


def test_a_miscompilation_by_ptxas_is_caught():
    """Above -O0, ptxas 13.0 drops the load here, and shifts by a register that nothing wrote."""
    ptx = """
        .version 8.0
        .target sm_86
        .address_size 64
        .visible .entry shift(.param .u64 data, .param .b16 value) {
            .reg .b64 %at;  .reg .b32 %amount;  .reg .b16 %value;
            ld.param.u64 %at, [data];  ld.param.b16 %value, [value];
            ld.global.b32 %amount, [%at];
            cnot.b32 %amount, %amount;
            shr.u16 %value, %value, %amount;
            st.global.b16 [%at], %value;
        }
    """
    data = np.zeros(1, np.uint32)
    launch(vendor.ptxas(ptx, "sm_86", ["-O0"]), grid=1, block=1, args=[data, np.uint16(256)])
    assert data[0] == 128
    optimised = vendor.ptxas(ptx, "sm_86")
    assert "LDG" not in vendor.nvdisasm(optimised)
    with pytest.raises(KernelFault, match="which this thread never wrote"):
        launch(optimised, grid=1, block=1, args=[data, np.uint16(256)])
