"""What a product makes of its metadata, its selectors, its predicate and undefined values."""

import numpy as np
import pytest

from conformance import KernelFault
from encoder import EncodingError, assemble, disassemble, find_hazards
from encoder.arch import get_arch
from encoder.image import decode_program
from tests.support.fragments import EXTRA, A, B, C, fragments, result, run_on_warp

HALVES = "HMMA.SP.16816.F32 R24, R8, R12, R16, R20, {}"
TF32 = "HMMA.SP.1688.F32.TF32 R24, R8, R12, R16, R20, {}"
BYTES = "IMMA.SP.16864.U8.S8.SAT R24, R8.ROW, R12.COL, R16, R20, {}"
FP4 = "OMMA.SF.16864.F32.E2M1.E2M1.E8 R24, R8, R12, R16, R20, R21, UR4"
FP8 = "QMMA.16832.F32.E4M3.E5M2 R24, R8.ROW, R12.COL, R16"
VALID, ONE = 0x44444444, 0x3F800000
ZEROS = {A: [0] * 4, B: [0] * 4, C: [0] * 4}


def fault_of(*arguments, **options):
    with pytest.raises(KernelFault) as raised:
        run_on_warp(*arguments, **options)
    return raised.value


def in_lane(lane, word):
    return np.where(np.arange(32) == lane, word, VALID)


@pytest.mark.parametrize(
    ("body", "arch", "word", "rule"),
    [
        (HALVES.format(2), "sm_86", 0x45444444, "differ"),
        (TF32.format(2), "sm_86", 0x44444449, "0x4 or 0xe"),
        (BYTES.format(0), "sm_86", 0x4444F444, "differ"),
        (HALVES.format(2), "sm_120", 0x44414444, "rising order"),
    ],
)
def test_invalid_metadata_is_a_fault_of_the_lane_that_holds_it(body, arch, word, rule):
    fault = fault_of(body, arch, ZEROS | {EXTRA: [in_lane(22, word)]})
    assert (fault.kind, fault.thread[0]) == ("matrix-operand", 22)
    assert rule in str(fault)


def test_metadata_that_is_not_selected_may_be_anything():
    sources = ZEROS | {EXTRA: [in_lane(21, 0)]}
    assert not run_on_warp(HALVES.format(2), "sm_86", sources, unloaded=[(EXTRA, 3)]).any()


def test_a_selector_that_names_no_lanes_is_a_fault():
    assert fault_of(BYTES.format(1), "sm_86", ZEROS | {EXTRA: [VALID]}).kind == "matrix-operand"


@pytest.mark.parametrize("selectors", [0x1, 0x18, 0x80])
def test_scale_selectors_that_ptx_leaves_undefined_are_a_fault(selectors):
    fault = fault_of(f"UMOV UR4, {selectors:#x}; {FP4}", "sm_120", ZEROS | {EXTRA: [0, 0]})
    assert fault.kind == "matrix-operand"


def test_what_a_sparse_product_skips_may_be_infinite():
    bt = np.tile(np.float16([1, 2, np.inf, np.nan]), (8, 4))
    sources = ZEROS | {A: [0x3C003C00] * 2, B: fragments(bt), EXTRA: [VALID]}
    assert (result(run_on_warp(HALVES.format(2), "sm_86", sources), np.float32) == 12).all()


ROW_5, COLUMN_5 = 0xF << 20, 0x44444444
"""The lanes that hold them."""


@pytest.mark.parametrize(
    ("body", "arch", "register", "lane", "spoiled"),
    [
        (HALVES.format(2), "sm_86", EXTRA, 22, ROW_5),
        (BYTES.format(0), "sm_86", A + 2, 21, ROW_5),
        (BYTES.format(0), "sm_86", B + 3, 21, COLUMN_5),
        (f"UMOV UR4, 0x24; {FP4}", "sm_120", EXTRA, 23, ROW_5),
        (f"UMOV UR4, 0x24; {FP4}", "sm_120", EXTRA + 1, 21, COLUMN_5),
        ("MOVM.U4TO8.M832 R24, R8; MOV R26, RZ; MOV R27, RZ", "sm_120", A, 21, 0xC << 20),
    ],
)
def test_an_undefined_operand_spoils_only_what_depends_on_it(body, arch, register, lane, spoiled):
    given = body, arch, ZEROS | {EXTRA: [VALID, VALID]}
    run_on_warp(*given, unloaded=[(register, lane)], stored=2**32 - 1 - spoiled)
    for one in (spoiled & -spoiled, 1 << spoiled.bit_length() - 1):
        assert fault_of(*given, unloaded=[(register, lane)], stored=one).kind == "undefined"


def test_a_false_predicate_drops_c_even_if_that_is_undefined():
    ones = {A: [0x38383838] * 4, B: [0x3C3C3C3C] * 2, C: [ONE] * 4}
    body = f"UISETP.EQ.AND UP2, UPT, URZ, URZ, UPT; {FP8}, "
    assert (run_on_warp(body + "UP2", "sm_89", ones).view(np.float32) == 33).all()
    dropped = run_on_warp(body + "!UP2", "sm_89", ones, unloaded=[(C, 0)])
    assert (dropped.view(np.float32) == 32).all()
    assert fault_of(body + "UP2", "sm_89", ones, unloaded=[(C, 0)]).kind == "undefined"
    assert fault_of(body + "UP3", "sm_89", ones).kind == "undefined"


def test_the_scales_of_a_sparse_product_lie_after_its_metadata():
    text = "OMMA.SF.SP.168128.F32.E2M1.E2M1.E8 R24, R8, R12, RZ, R20, R3, UR41, 0x0"
    (product,) = decode_program(assemble(text, "sm_120"), get_arch("sm_120"))
    assert product.reads[8:] == ("R20", "R21", "R3", "UR41")


@pytest.mark.parametrize(("arch", "bit"), [("sm_86", 50), ("sm_90", 125)])
def test_reused_metadata_has_its_own_bit_and_can_go_stale(arch, bit):
    def program(flag):
        first = f"[B------:R-:W-:-:S11] HMMA.SP.16816.F32 R24, R8, R12, RZ, R20{flag}, 0x0"
        rest = "[B------:R-:W-:-:S11] MOV R20, RZ", "HMMA.SP.16816.F32 R28, R8, R12, RZ, R20, 0x0"
        return assemble("\n".join([first, *rest, "EXIT"]), arch)

    plain, reusing = program(""), program(".reuse")
    assert int.from_bytes(plain, "little") ^ int.from_bytes(reusing, "little") == 1 << bit
    assert "R20.reuse" in disassemble(reusing, arch)
    assert (len(find_hazards(plain, arch)), len(find_hazards(reusing, arch))) == (0, 1)


def test_a_moved_reuse_flag_is_refused_in_its_usual_place():
    word = int.from_bytes(assemble(HALVES.format(0)), "little") | 1 << 125
    with pytest.raises(EncodingError, match="bits 125"):
        decode_program(word.to_bytes(16, "little"))
