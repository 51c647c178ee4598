"""The distances and the scoreboards that differ between architectures."""

import pytest

from encoder import find_hazards

WIDE = "IADD.64 R2, R4, R6"
IMMA = "IMMA.16832.S8.S8 R8, R0.ROW, R4.COL, R8"


def kinds(arch, *lines):
    return [each.kind for each in find_hazards("\n".join([*lines, "EXIT"]), arch)]


@pytest.mark.parametrize(
    ("arch", "first", "second", "cycles"),
    [
        ("sm_90", "R2UR UR4, R2", "MOV R0, UR4", 13),
        ("sm_90", "R2UR P0, UR4, R2", "SEL R0, R1, R2, P0", 8),
        ("sm_90", "ISETP.EQ.AND P0, PT, R0, R1, PT", "R2UR.OR P0, UR4, R2", 2),
        ("sm_90", "ELECT P0, URZ, PT", "@P0 MOV R0, R1", 13),
        ("sm_90", "ELECT P0, URZ, PT", "SEL R0, R1, R2, P0", 4),
        ("sm_90", "VIADD R0, R1, 0x1", "LOP3.LUT R2, R0, R1, RZ, 0xc0, !PT", 5),
        ("sm_90", "IMAD.HI.U32 R2, R4, R5, RZ", "IMAD.WIDE.U32 R2, R4, R6, R2", 4),
        ("sm_90", "IMAD.HI.U32 R4, R4, R5, RZ", "IMAD.WIDE.U32 R2, R4, R6, R2", 6),
        ("sm_86", "UISETP.EQ.AND UP0, UPT, UR4, URZ, UPT", "BRA.U UP0, 0x20", 9),
        ("sm_120", IMMA, "MOV R0, R1", 8),
        ("sm_120", WIDE, "IADD.64 R8, R2, R6", 4),
        ("sm_120", WIDE, "MOV R0, R3", 5),
        ("sm_120", WIDE, "FADD R0, R2, R2", 6),
        ("sm_120", "MOV R4, R0", WIDE, 5),
        ("sm_120", "ISETP.EQ.U64.AND P0, PT, R2, R4, PT", "@P0 MOV R0, R1", 14),
        ("sm_120", "VIMNMX.S32 R0, R1, R2, PT", "MOV R3, R0", 5),
        ("sm_120", "UFADD UR4, UR5, UR6", "MOV R0, UR4", 6),
        ("sm_120", "ISETP.EQ.AND P0, PT, R0, R1, PT", "HSETP2.EQ.AND P1, PT, R0, R1, P0", 5),
        ("sm_90", "ISETP.EQ.AND P0, PT, R0, R1, PT", "HSETP2.EQ.AND P1, PT, R0, R1, P0", 13),
    ],
)
def test_a_result_needs_exactly_so_many_cycles(arch, first, second, cycles):
    assert kinds(arch, f"[B------:R-:W-:Y:S{cycles:02}] {first}", second) == []
    (kind,) = kinds(arch, f"[B------:R-:W-:Y:S{cycles - 1:02}] {first}", second)
    assert kind.endswith("too-soon")


@pytest.mark.parametrize(
    ("arch", "board", "first", "second"),
    [
        ("sm_90", "R-:W0", "SYNCS.PHASECHK.TRANS64 P0, [UR4], R2", "@P0 MOV R0, R1"),
        ("sm_90", "R0:W-", "SYNCS.ARRIVE.TRANS64.ART0 RZ, [UR4], R2", "MOV R2, R1"),
        ("sm_90", "R0:W-", "UBLKCP.S.G [UR8], [UR4], UR6", "UMOV UR9, 0x0"),
        ("sm_90", "R0:W-", "UTMALDG.3D [UR8], [UR4]", "UMOV UR12, 0x0"),
        ("sm_90", "R0:W-", "UTMASTG.2D [UR8], [UR4], desc[UR6]", "UMOV UR7, 0x0"),
        ("sm_90", "R0:W-", "STAS.64 [R2.64], R4", "MOV R3, R1"),
        ("sm_90", "R-:W0", "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8", "@UP0 UMOV UR4, 0x0"),
        ("sm_90", "R0:W-", "STSM.16.M88.4 [R0], R4", "MOV R7, R1"),
        ("sm_90", "R0:W-", "ATOM.E.ADD.F32.FTZ.RN.STRONG.GPU P0, RZ, [R2], R4", "@P0 MOV R0, R1"),
        ("sm_90", "R-:W0", "ATOMG.E.ADD.F32x4.FTZ.RN.STRONG.GPU PT, R8, [R2], R4", "MOV R0, R11"),
        ("sm_120", "R-:W0", "LDG.E.ENL2.256 R6, R4, desc[UR4][R2.64], 0xa9", "MOV R0, R7"),
        ("sm_120", "R-:W0", "LDCU.128 UR8, c[0x0][0x380]", "MOV R0, UR11"),
    ],
)
def test_a_wait_is_needed_and_is_enough(arch, board, first, second):
    counted = f"[B------:{board}:Y:S15] {first}"
    assert kinds(arch, counted, f"[B0-----:R-:W-:Y:S15] {second}") == []
    (kind,) = kinds(arch, counted, second)
    assert kind.endswith("before-wait")


def test_a_masked_load_leaves_the_registers_past_its_words_alone():
    load = "[B------:R-:W0:Y:S15] LDG.E.ENL2.256 R8, R4, desc[UR4][R2.64], 0xa9"
    assert kinds("sm_120", load, "MOV R6, R10") == []


@pytest.mark.parametrize(("arch", "found"), [("sm_86", ["read-before-wait"]), ("sm_90", [])])
def test_special_registers_reach_uniform_ones_in_order_from_sm90_on(arch, found):
    lines = "S2UR UR4, SR_CTAID.X", "[B------:R-:W0:Y:S15] S2UR UR5, SR_CTAID.Y"
    assert kinds(arch, *lines, "[B0-----:R-:W-:Y:S15] MOV R0, UR4") == found


def stalled(cycles):
    whole, rest = divmod(cycles, 15)
    return [f"[B------:R-:W-:Y:S{each:02}] NOP" for each in [15] * whole + [rest] * bool(rest)]


@pytest.mark.parametrize(
    ("arch", "second", "cycles"),
    [
        ("sm_86", "MOV R12, R8", 24),
        ("sm_120", "MOV R12, R8", 26),
        ("sm_120", IMMA, 27),
        ("sm_120", "MOV R8, R12", 19),
    ],
)
def test_an_integer_product_needs_exactly_so_many_cycles(arch, second, cycles):
    first = f"[B------:R-:W-:Y:S01] {IMMA}"
    assert kinds(arch, first, *stalled(cycles - 1), second) == []
    assert len(kinds(arch, first, *stalled(cycles - 2), second)) == 1


def test_mbarrier_operations_read_their_registers_in_order():
    arrive = "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [R{}+URZ], RZ"
    lines = arrive.format(3), f"[B------:R0:W-:Y:S15] {arrive.format(2)}"
    assert kinds("sm_90", *lines, "[B0-----:R-:W-:Y:S15] MOV R3, R1") == []
    assert kinds("sm_90", *lines, "MOV R3, R1") == ["overwrite-before-wait"]


@pytest.mark.parametrize(
    ("arch", "wait", "cycles", "is_safe"),
    [("sm_90", "0", 128, True), ("sm_90", "0", 127, False), ("sm_90", "-", 300, False),
     ("sm_120", "0", 300, False)],
)  # fmt: skip
def test_a_full_rate_fp64_product_ends_soon_after_it_has_read(arch, wait, cycles, is_safe):
    lines = "[B------:R0:W1:Y:S15] DMMA.8x8x4 R4, R0, R2, R4", f"[B{wait}-----:R-:W-:Y:S01] NOP"
    found = kinds(arch, *lines, *stalled(cycles - 1), "MOV R8, R4")
    assert found == ([] if is_safe else ["read-before-wait"])


@pytest.mark.parametrize(
    ("arch", "barrier", "branches", "cycles", "is_safe"),
    [
        ("sm_80", "BAR.SYNC.DEFER_BLOCKING 0x0", 3, 60, True),
        ("sm_80", "BAR.SYNC.DEFER_BLOCKING 0x0", 3, 59, False),
        ("sm_80", "BAR.SYNC.DEFER_BLOCKING 0x0", 2, 90, False),
        ("sm_80", "@P1 BAR.SYNC.DEFER_BLOCKING 0x0", 3, 90, False),
        ("sm_80", "BAR.ARV 0x1, 0x40", 3, 90, False),
        ("sm_80", "NOP", 3, 90, False),
        ("sm_86", "BAR.SYNC.DEFER_BLOCKING 0x0", 3, 90, False),
    ],
)
def test_a_shared_load_is_done_long_after_a_barrier(arch, barrier, branches, cycles, is_safe):
    lines = "[B------:R-:W0:Y:S02] LDS R4, [R0]", f"[B------:R-:W-:Y:S06] {barrier}"
    skips = [f"[B------:R-:W-:Y:S05] @P0 BRA on{at}\non{at}:" for at in range(branches)]
    found = kinds(arch, *lines, *skips, *stalled(cycles - 6 - 5 * branches), "MOV R8, R4")
    assert found == ([] if is_safe else ["read-before-wait"])
