"""The packing conversions that the corpus cannot reach, since nvcc 13.0 does not emit them."""

import numpy as np
import pytest

from conformance import KernelFault
from conformance.suite.corpus.ieee import BFLOAT, bfloat_bits, bfloat_values
from conformance.suite.corpus.products import float_type
from tests.support.fragments import A, run_on_warp

ONE = 0x3F800000


def test_a_pack_keeps_apart_the_bytes_of_its_sources():
    pack = "F2FP.SATFINITE.E4M3.F32.PACK_AB_MERGE_C R24, R8, R9, R10; LOP3.LUT R24, R24, {}"
    sources, options = {A: [ONE, ONE, 0x12345678]}, {"results": 1, "unloaded": [(A, 0)]}
    kept = run_on_warp(pack.format("0xffff00ff, RZ, 0xc0, !PT"), "sm_89", sources, **options)
    assert (kept == 0x56780038).all()
    with pytest.raises(KernelFault, match=r"^undefined"):
        run_on_warp(pack.format("0x100, RZ, 0xc0, !PT"), "sm_89", sources, **options)


def test_f2ip_can_rectify_and_keep_the_high_half():
    sources = {A: [*np.float32([-3, 300]).view(np.uint32), 0x12345678]}
    packed = run_on_warp("F2IP.S8.F32.NTZ.RELU R24, R8, R9, R10.H1", "sm_86", sources, results=1)
    assert (packed == 0x1234007F).all()


def widened(opcode, operands, sources):
    words = run_on_warp(f"F2FP.{opcode}.UNPACK_B R24, {operands}", "sm_120", {A: sources}, 1)
    return bfloat_values(words.view(np.uint16)).reshape(32, 2)


@pytest.mark.parametrize("saturates", [False, True])
def test_widening_to_bf16_scales_each_number_and_rounds_once(saturates):
    codes, scales = np.random.default_rng().integers(0, 256, (2, 32, 4), np.uint8)
    codes[:3, 2:], scales[:3, :2] = [0x7E, 0x8F], [[254, 0], [255, 127], [3, 254]]
    exact = codes[:, 2:].view(float_type("e4m3")).astype(float)
    wanted = BFLOAT.convert(exact * scales[:, :2].view(float_type("ue8m0")).astype(float))
    opcode = "SATFINITE.BF16.E4M3" if saturates else "BF16.E4M3"
    got = widened(
        opcode, "R8.H1, R9.H0", [each.view(np.uint32).ravel() for each in (codes, scales)]
    )
    largest = BFLOAT.largest if saturates else np.inf
    np.testing.assert_array_equal(got, wanted.clip(-largest, largest))


def test_an_immediate_can_hold_scales_of_one():
    nibbles = np.arange(64, dtype=np.uint8).reshape(32, 2) % 16
    words = (nibbles @ [1, 16]) << 8
    got = widened("BF16.E2M1", "R8.B1, 4.5736980577097704378e-41.H0", [words])
    assert (got == nibbles.view(float_type("e2m1")).astype(float)).all()


def test_bf16_narrows_directly():
    values = BFLOAT.convert(np.random.default_rng().normal(0, 200, 64))
    body = "F2FP.SATFINITE.E4M3.BF16.UNPACK_B_MERGE_C R24, R8, RZ"
    words = run_on_warp(body, "sm_120", {A: [bfloat_bits(values).view(np.uint32)]}, 1)
    wanted = values.clip(-448, 448).astype(float_type("e4m3"))
    assert (words == wanted.view(np.uint16)).all()
