"""Instructions that only some architectures have, or that only NVIDIA's own libraries use."""

import re

import numpy as np
import pytest

from conformance import BadInput, KernelFault, launch
from encoder import EncodingError, assemble, find_hazards, vendor
from encoder.cubin import elf, read_cubin
from tests.conformance.emulator.test_semantics import AS_WORD, WORDS, signed
from tests.support.nvcc import cubin_of, nvcc
from tests.support.programs import compute, run_body

LANES = np.arange(32, dtype=np.uint32)
HIGH_WORD = "\nMOV R24, R23"
SOURCE = "later.cu"


def pair(low, high):
    return signed(high) << 32 | low


@pytest.mark.parametrize(
    ("target", "body", "model"),
    [
        ("sm_120", "IADD R24, R8, -R9", lambda a, b, c: a - b),
        ("sm_120", "UMOV UR9, 0x7\nSEL.64 R22, R8, UR8, !PT" + HIGH_WORD, lambda a, b, c: 7),
        (
            "sm_120",
            "IADD RZ, P0, R8, R9\nIADD.X R24, R10, RZ, P0",
            lambda a, b, c: c + (a + b >> 32),
        ),
        ("sm_120", "IADD.64 R22, -R8, -0x5" + HIGH_WORD, lambda a, b, c: -pair(a, b) - 5 >> 32),
        ("sm_120", "IADD.64 RZ, P0, R8, 0x7" + AS_WORD, lambda a, b, c: (b << 32 | a) + 7 >> 64),
        ("sm_120", "SEL.64 R22, R8, 0xfffffffe, !PT" + HIGH_WORD, lambda a, b, c: 0),
        ("sm_120", "SEL.64 R22, R8, -0x2, !PT" + HIGH_WORD, lambda a, b, c: -1),
        (
            "sm_120",
            "ISETP.LT.S64.AND P0, PT, R8, -0x1, PT" + AS_WORD,
            lambda a, b, c: pair(a, b) < -1,
        ),
        (
            "sm_120",
            "IMNMX.U32 PT, PT, R24, R8, R9, !PT, !PT",
            lambda a, b, c: max(a, b),
        ),
        (
            "sm_120",
            "UMOV.64 UR200, 0x1ffffffff\nUIADD3.64 UR70, UPT, UPT, UR200, UR200, UR200\n"
            "IADD3 R24, PT, PT, R8, UR71, RZ",
            lambda a, b, c: a + 5,
        ),
        (
            "sm_90",
            "VIADDMNMX R24, R8, -R9, R10, PT",
            lambda a, b, c: min(signed((a - b) % 2**32), signed(c)),
        ),
        (
            "sm_90",
            "RPCMOV.32 Rpc.HI, R8\nRPCMOV.32 Rpc.LO, R9\nRPCMOV.32 R24, Rpc.HI",
            lambda a, b, c: a,
        ),
        ("sm_86", "[B-12345:R-:W1:Y:S15] I2F.S64 R24, 0x40010000", lambda a, b, c: 0x5E800200),
    ],
)
def test_integers(target, body, model):
    wanted = [model(*row) % 2**32 for row in WORDS.T.tolist()]
    assert compute(body, *WORDS, target=target).tolist() == wanted


def stored(body, target, **options):
    """What the body leaves in R24. `in` counts up from 100."""
    text = f"{body}\nSTG.E [R2], R24\nEXIT"
    return run_body(text, np.arange(100, 164, dtype=np.uint32), target=target, **options)


def test_a_load_gives_zero_where_its_predicate_is_false_and_reads_nothing_there():
    body = """
        ISETP.LT.AND P3, PT, R0, 0x4, PT
        MOV R24, 0x7
        LDG.E R24, [R4+0xf0], P3
    """
    np.testing.assert_array_equal(stored(body, "sm_80"), np.where(LANES < 4, 160 + LANES, 0))


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_120"])
def test_a_global_address_adds_a_uniform_pair(target):
    first = "[B-12345:R-:W1:Y:S15] R2UR" if target == "sm_80" else "R2UR"
    body = f"""
        {first} UR6, R4
        {first} UR7, R5
        IMAD.SHL.U32 R8, R0, 0x8, RZ
        MOV R9, 0xdead
        LDG.E R10, [R8.U32+UR6+0x4]
        MOV R9, RZ
        LDG.E R11, [R8.64+UR6]
        IMAD R24, R10, 0x1000, R11
    """
    np.testing.assert_array_equal(stored(body, target), 4096 * (101 + 2 * LANES) + 100 + 2 * LANES)


@pytest.mark.parametrize(
    ("copy", "first"),
    [
        ("LDGSTS.E.CONSTANT [R8+UR6], [R4.64]", 100),
        ("LDGSTS.E [R8+UR6], desc(UR7)[R4.64]", 100),
        ("LDGSTS.E [R8+0x10], [R4.64+UR6]", 104),
    ],
)
def test_a_copy_adds_a_uniform_register_to_either_address(copy, first):
    body = f"""
        UMOV UR6, 0x10
        UMOV UR7, URZ
        IMAD.SHL.U32 R8, R0, 0x4, RZ
        {copy}
        LDGDEPBAR
        DEPBAR.LE SB0, 0x0
        LDS R24, [R8+0x10]
    """
    np.testing.assert_array_equal(stored(body, "sm_80", shared_bytes=256), first + LANES)


def test_a_call_by_lepc_returns_and_is_followed_by_the_hazard_check():
    body = """
        MOV R24, R0
        LEPC R20
        CALL.REL `(twice)
        LEPC R20
        CALL.REL `(twice)
        BRA `(end)
    twice:
        IADD3 R24, R24, 0x1, R24
        RET.ABS R20 0x20
    end:
    """
    np.testing.assert_array_equal(stored(body, "sm_80"), 4 * LANES + 3)
    callee = "[B------:R-:W0:Y:S15] S2R R0, SR_TID.X\nRET.ABS R20 0x20"
    late = f"LEPC R20\nCALL.REL 0x40\nMOV R1, R0\nEXIT\n{callee}"
    assert [each.kind for each in find_hazards(late, "sm_80")] == ["read-before-wait"]


@pytest.mark.parametrize(
    ("branch", "taken"),
    [("BRA.U", [False, False, True]), ("BRA.U.ANY", [False, True, True])],
)
def test_a_uniform_branch_takes_all_the_lanes_or_none(branch, taken):
    for willing, is_taken in zip((0, 5, 32), taken, strict=True):
        body = f"""
            ISETP.LT.AND P0, PT, R0, {willing:#x}, PT
            MOV R24, 0x1
            @P0 {branch} `(end)
            MOV R24, RZ
        end:
        """
        assert stored(body, "sm_90").tolist() == [is_taken] * 32


def test_eight_words_must_lie_at_a_multiple_of_32_bytes():
    body = """
        [B-12345:R-:W1:Y:S15] LDCU.64 UR4, c[0x0][0x358]
        LDC.64 R4, c[0x0][0x388]
        IADD.64 R4, R4, {:#x}
        LDG.E.ENL2.256 R24, R28, desc[UR4][R4.64]
    """
    assert stored(body.format(32), "sm_120").tolist() == [112] * 32
    with pytest.raises(KernelFault, match=r"misaligned: .*not a multiple of 32"):
        stored(body.format(16), "sm_120")


def run(name, arch, flaw, threads=64):
    out = np.zeros(64, np.int32)
    args = {"out": out, "in": np.arange(64, dtype=np.int32), "flaw": flaw}
    launch(cubin_of(SOURCE, arch), name, grid=1, block=threads, args=args, strict=True)
    return out


@pytest.mark.parametrize("arch", ["sm_90", "sm_120"])
@pytest.mark.parametrize(
    ("name", "flaw", "fault"),
    [
        ("bulk_copies", 1, "copy-in-flight: .*wait first for the phase that counts it"),
        ("bulk_copies", 2, "deadlock: .*lacks 0 of its 1 arrivals and 128 bytes"),
        ("bulk_copies", 3, "out-of-bounds: .*of in, which has 256"),
        ("counted_arrival", 1, "barrier: .*waits for 64 more arrivals in this phase, and gets 65"),
        ("counted_arrival", 2, "race: .* of shared memory"),
        ("stored_matrices", 1, "race: .* of shared memory"),
    ],
)
def test_a_bug_is_found_and_its_fix_is_enough(name, flaw, fault, arch):
    np.testing.assert_array_equal(run(name, arch, 0), np.arange(64))
    with pytest.raises(KernelFault, match=f"(?s){fault}"):
        run(name, arch, flaw)


@pytest.mark.parametrize("arch", ["sm_90", "sm_120"])
def test_a_texture_is_refused_by_name(arch):
    with pytest.raises(KernelFault, match=r"unknown-instruction: .*TLD, .*usually a texture"):
        run("textured", arch, 0)


def test_sm_100_is_refused_by_name():
    cubin = vendor.ptxas(
        ".version 8.7\n.target sm_100\n.address_size 64\n.entry k(){ret;}", "sm_100"
    )
    with pytest.raises(
        EncodingError, match="this cubin is for sm_100; compile it for one of sm_80"
    ):
        read_cubin(cubin)
    with pytest.raises(EncodingError, match="unknown architecture 'sm_100'"):
        assemble("NOP", "sm_100")


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", "sm_120f"])
def test_a_relocatable_cubin_is_linked_and_run(arch):
    out = np.zeros(32, np.int32)
    cubin = nvcc("relocatable.cu", "-cubin", "-rdc=true", f"-arch={arch}")
    launch(cubin, "reversed", grid=1, block=32, args=[out])
    np.testing.assert_array_equal(out, (31 - LANES) * (LANES % 4 + 1) + 6)


def test_a_relocatable_cubin_that_needs_another_is_refused_with_the_name():
    cubin = nvcc("unlinked.cu", "-cubin", "-rdc=true", "-lineinfo", "-arch=sm_80")
    with pytest.raises(BadInput, match=r"(?s)cannot be linked alone.*elsewhere"):
        launch(cubin, grid=1, block=32, args=[np.zeros(32, np.float32)])


def test_a_change_that_the_linker_would_drop_is_not_passed_over():
    cubin = bytearray(nvcc("relocatable.cu", "-cubin", "-rdc=true", "-arch=sm_120f"))
    start = elf.parse(bytes(cubin)).section(".text.reversed").offset
    cubin[start + 16 : start + 32] = assemble("EXIT", "sm_120")
    out = np.zeros(32, np.int32)
    with pytest.raises(BadInput, match=r"nvlink gives \.text\.reversed other instructions"):
        launch(bytes(cubin), "reversed", grid=1, block=32, args=[out])
    launch(bytes(cubin), "ones", grid=1, block=32, args=[out])
    assert out.all()


@pytest.mark.parametrize("target", ["sm_90", "sm_120"])
def test_a_debug_builds_shared_arrays_have_their_own_bounds(target, tmp_path):
    source = tmp_path / "two.cu"
    source.write_text("""__global__ void two(int *out, int shift) {
      __shared__ int a[32], b[32];
      a[threadIdx.x] = 1, b[threadIdx.x] = 2;
      __syncthreads();
      out[threadIdx.x] = a[threadIdx.x + shift] + b[threadIdx.x];
    }""")
    cubin, out = nvcc(source, "-cubin", f"-arch={target}", "-G"), np.zeros(32, np.int32)
    launch(cubin, grid=1, block=32, args=[out, 0])
    assert (out == 3).all()
    with pytest.raises(KernelFault, match="byte 128 of the shared array a, which has 128"):
        launch(cubin, grid=1, block=32, args=[out, 1])


@pytest.mark.parametrize(
    "line",
    [
        "IABS R24, R8",
        "FADD.RM R24, R8, -R9",
        "FMNMX R24, R8, R9, !PT",
        "FSET.BF.LT.AND R24, R8, R9, PT",
        "FHADD R24, R8.H1, R9",
        "FHFMA R24, R8, R9.H1, R10",
        "I2I.S8.S32.SAT R24, R8",
        "I2IP.U8.S32.SAT R24, R8, R9, R10",
        "F2IP.U8.F32.NTZ R24, R8, R9, R10",
        "F2I.FLOOR.NTZ R24, R8",
        "FRND.CEIL R24, R8",
        "F2F.F32.F16 R24, R8",
        "F2FP.TF32.F32.PACK_B R24, R8",
    ],
)
def test_a_uniform_form_computes_what_the_lanes_form_does(line):
    """The expressions hold the lanes' forms to PTX, but seldom compile to these."""
    moves = [f"R2UR UR{at}, R{at}" for at in (8, 9, 10)]
    uniform = "U" + re.sub(r"\b(R\d|PT)", r"U\1", line)
    waited = f"[B-12345:R-:W{1 if line.startswith(('F2I.', 'FRND', 'F2F.')) else '-'}:Y:S15] {line}"
    body = "\n".join([*moves, uniform, waited, "MOV R25, UR24"])
    results = set()
    for values in ([-2.7, 1e-9, 0.1], [200.3, 31.7, -5.1], [1e-43, 9e-44, 3.3]):
        columns = [np.full(32, each, np.float32) for each in values]
        of_lanes, of_warp = compute(body, *columns, results=2, target="sm_120")
        assert (of_lanes == of_warp).all()
        results.add(of_warp[0])
    assert len(results) > 1
