"""Control flow, faults and undefined values."""

from dataclasses import replace

import numpy as np
import pytest

import conformance
import reference_kernels as rk
from conformance import KernelFault
from conformance.emulator import execute
from tests.support.programs import kernel_of, run_body

STORE = "\nSTG.E [R2], R8\nEXIT"


def test_each_thread_takes_its_own_path_through_a_loop():
    collatz = """
        IADD3 R6, R0, 0x1, RZ
        MOV R8, RZ
    again:
        ISETP.EQ.AND P0, PT, R6, 0x1, PT
        @P0 BRA done
        LOP3.LUT P1, RZ, R6, 0x1, RZ, 0xc0, !PT
        IADD3 R8, R8, 0x1, RZ
        @P1 BRA odd
        SHF.R.U32.HI R6, RZ, 0x1, R6
        BRA again
    odd:
        IMAD R6, R6, 0x3, RZ
        IADD3 R6, R6, 0x1, RZ
        BRA again
    done:
    """

    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    assert run_body(collatz + STORE, threads=50).tolist() == [steps(n + 1) for n in range(50)]


def test_a_barrier_holds_threads_that_come_by_different_paths():
    body = """
        ISETP.GE.AND P0, PT, R0, 0x20, PT
        @P0 BRA producer
        BAR.SYNC.DEFER_BLOCKING 0x0
        LDS R8, [R0.X4+0x80]
        STG.E [R2], R8
        EXIT
    producer:
        STS [R0.X4], R0
        BAR.SYNC.DEFER_BLOCKING 0x0
        EXIT
    """
    assert run_body(body, threads=64, shared_bytes=256)[:32].tolist() == [*range(32, 64)]


def test_threads_and_blocks_have_three_coordinates():
    names = [f"SR_{kind}.{axis}" for kind in ("CTAID", "TID") for axis in "ZYX"]
    sizes = [2, 3, 2, 2, 3, 5]
    digits = [
        f"S2R R9, {name}\nIMAD R8, R8, {size}, R9" for name, size in zip(names, sizes, strict=True)
    ]
    body = "\n".join(["MOV R8, RZ", *digits, "IMAD.WIDE.U32 R2, R8, R1, c[0x0][0x160]"]) + STORE
    out = np.zeros(360, np.uint32)
    conformance.run(replace(kernel_of(body), grid=(2, 3, 2), block=(5, 3, 2)), out, out[:0].copy())
    assert out.tolist() == [*range(360)]


@pytest.mark.parametrize(
    ("body", "kind", "thread", "buffer", "detail"),
    [
        ("STG.E [R2+0x4], R0", "out-of-bounds", 31, "out", "byte 128 of out, which has 128"),
        ("LDG.E R8, [R4-0x4]", "out-of-bounds", 0, "in", "byte -4"),
        ("LDG.E R8, [RZ]", "out-of-bounds", 0, None, "none of the kernel's buffers"),
        ("LDS R8, [R0.X4+0x10]", "out-of-bounds", 28, "shared memory", "which has 128"),
        ("LDS.64 R8, [R0]", "misaligned", 1, "shared memory", "multiple of 8"),
        (
            "IMAD.WIDE.U32 R4, R0, 0x2, R4\nISETP.EQ.AND P0, PT, R0, 0x3, PT\n@P0 LDG.E R8, [R4]",
            "misaligned",
            3,
            "in",
            "2 bytes past",
        ),
        (
            "IADD3 R8, R9, 0x1, RZ\nSTG.E [R2], R8",
            "undefined",
            0,
            "out",
            "R9, which this thread never wrote",
        ),
        (
            "LDS R8, [R0.X4]\nSTG.E [R2], R8",
            "undefined",
            0,
            "out",
            "a shared word that nothing wrote",
        ),
        ("STS [R0.X4], R9\nLDS R8, [R0.X4]\nSTG.E [R2], R8", "undefined", 0, "out", "R9"),
        (
            "ISETP.LT.AND P0, PT, R0, 0x7, PT\n@P0 MOV R8, RZ\nSTG.E [R2], R8",
            "undefined",
            7,
            "out",
            "R8",
        ),
        ("MOV R8, RZ\n@P3 MOV R8, 0x1\nSTG.E [R2], R8", "undefined", 0, "out", "P3"),
        ("MOV R8, c[0x0][0x60]\nSTG.E [R2], R8", "undefined", 0, "out", "c[0x0][0x60]"),
        ("LDG.E R8, [R10]", "undefined", 0, None, "a global address"),
        ("LDG.E R8, [R4.64]", "undefined", 0, None, "UR"),
        ("@P0 EXIT", "undefined", 0, None, "whether this EXIT is taken"),
        (
            "ISETP.EQ.AND P0, PT, R0, 0x9, PT\n@P0 EXIT\n"
            "SHFL.BFLY PT, R8, R0, 0x1, 0x1f\nSTG.E [R2], R8",
            "undefined",
            8,
            "out",
            "did not run the SHFL",
        ),
        (
            "ISETP.EQ.AND P0, PT, R0, RZ, PT\n@P0 EXIT\nLDSM.16.M88 R8, [RZ]",
            "partial-warp",
            1,
            None,
            "all 32 lanes",
        ),
        ("spin:\nBRA spin", "step-budget", 0, None, "after 500 instructions"),
    ],
)
def test_a_fault_names_instruction_block_thread_and_buffer(body, kind, thread, buffer, detail):
    with pytest.raises(KernelFault) as caught:
        run_body(body + "\nEXIT", shared_bytes=128, blocks=3, step_budget=500, checks=False)
    fault = caught.value
    assert (fault.kind, fault.block, fault.thread, fault.buffer) == (
        kind,
        (0, 0, 0),
        (thread, 0, 0),
        buffer,
    )
    assert fault.instruction == len(kernel_of(body).instructions) - 1
    assert detail in str(fault)


@pytest.mark.parametrize(
    "body",
    [
        "FADD R9, R10, R11\nLDS R12, [R0.X4]\nSTS [R0.X4], R13\nMOV R8, R0",
        "SEL R8, R0, R20, PT",
        "LOP3.LUT R8, R0, R20, R21, 0xf0, !PT",
        "PRMT R8, R0, 0x3210, R20",
        "SHF.R.U32.HI R8, R20, RZ, R0",
        "ISETP.LT.AND P0, PT, R0, 0x7, PT\n@P0 MOV R8, R0\n@!P0 MOV R8, R0",
    ],
)
def test_an_undefined_value_that_is_discarded_is_no_fault(body):
    assert run_body(body + STORE, shared_bytes=128).tolist() == [*range(32)]


def test_an_address_that_drops_its_carry_faults():
    with pytest.raises(KernelFault, match="out-of-bounds"):
        run_body("IADD3 R2, R2, 0x100, RZ\nMOV R8, RZ" + STORE, outputs=128)


@pytest.mark.parametrize(
    ("image", "kind"),
    [(b"", "off-the-end"), (None, "off-the-end"), (bytes(16), "unknown-instruction")],
)
def test_bytes_that_are_no_kernel(image, kind):
    kernel = kernel_of("NOP")
    with pytest.raises(KernelFault) as fault:
        execute(
            kernel if image is None else replace(kernel, image=image), [np.zeros(1), np.zeros(1)]
        )
    assert fault.value.kind == kind


def test_only_the_chosen_blocks_run():
    kernel, output = rk.build_softmax(rows=4), np.zeros((4, 256), np.float32)
    execution = conformance.run(kernel, output, output.copy(), blocks=[2])
    assert output.any(axis=1).tolist() == [False, False, True, False]
    assert execution.thread_instructions == 256 * 87
    with pytest.raises(ValueError, match="outside the grid"):
        conformance.run(kernel, output, output.copy(), blocks=[4])


def test_a_misaligned_base_faults_when_the_launch_check_is_skipped():
    left = np.zeros(1028, np.float16)[4:]
    with pytest.raises(KernelFault, match="misaligned"):
        execute(rk.build_matmul(32, 32, 32), [np.zeros(1024, np.float32), left, left.copy()])


def test_without_log2_e_a_softmax_is_silently_uniform():
    output, scores = np.zeros(256, np.float32), np.arange(256, dtype=np.float32)
    execute(rk.build_softmax(rows=1), [output, scores, np.float32(0)])
    assert (output == 1 / 256).all()
    with pytest.raises(ValueError, match="log2_e must be positive"):
        conformance.run(rk.build_softmax(rows=1), output, scores, 0)


def test_a_wrapped_scatter_id_lands_in_bounds_so_ids_are_checked_first():
    destination, source = np.zeros(8 * 256, np.float32), np.ones(256, np.float32)
    execute(rk.build_scatter(1, 256, 8), [destination, source, np.array([2**24 + 5], np.int32)])
    assert destination.reshape(8, 256)[5].all()
