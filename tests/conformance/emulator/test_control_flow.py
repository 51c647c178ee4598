"""Divergence, reconvergence, calls and waiting, in hand-written code."""

import pytest

from conformance import KernelFault
from encoder import find_hazards
from tests.support.programs import kernel_of, run_body

UPPER = "ISETP.GE.AND P0, PT, R0, 0x10, PT; LOP3.LUT R9, R0, 0x10, RZ, 0x3c, !PT;"
BALLOT = "VOTE.ANY R8, PT, PT; STG.E [R2], R8; EXIT"
ALL = 0xFFFFFFFF


def lines(body):
    return body.replace(";", "\n")


def launch(body, **options):
    return run_body(lines(UPPER + body), shared_bytes=128, **options)


def fault_of(body, **options):
    with pytest.raises(KernelFault) as caught:
        launch(body, **options)
    return caught.value.kind


@pytest.mark.parametrize(
    ("body", "lower", "upper"),
    [
        ("BSSY B0, j; @P0 BRA far; back:; BSYNC B0; j:; {}; far:; BRA back", ALL, ALL),
        ("@P0 BRA far; back:; {}; far:; BRA back", 0xFFFF, 0xFFFF0000),
        (
            "BSSY B0, j; @P0 BREAK B0; @P0 BRA far; BSYNC B0; j:; {}; far:; BRA j",
            0xFFFF,
            0xFFFF0000,
        ),
        ("@P0 BRA j; WARPSYNC 0xffff; j:; WARPSYNC 0xffffffff; {}", ALL, ALL),
        (
            "BSSY B0, j; BMOV.32.CLEAR R20, B0; BMOV.32 B0, R20; @P0 BRA far; back:; BSYNC B0; j:;"
            "{}; far:; BRA back",
            ALL,
            ALL,
        ),
        ("MOV R7, 0xffff; @P0 MOV R7, 0xffff0000; WARPSYNC.EXCLUSIVE R7; {}", 0xFFFF, 0xFFFF0000),
    ],
    ids=["BSYNC", "no BSYNC", "BREAK", "nested WARPSYNC", "BMOV", "EXCLUSIVE"],
)
def test_which_lanes_run_together(body, lower, upper):
    assert launch(body.format(BALLOT), checks=False).tolist() == [lower] * 16 + [upper] * 16


EXCHANGE = "STS [R0.X4], RZ; {}; STS [R0.X4], R1; {}; LDS R8, [R9.X4]; STG.E [R2], R8; EXIT"


@pytest.mark.parametrize("split", ["@P0 NANOSLEEP 0x10", "@P0 YIELD", "@P0 WARPSYNC 0xffff0000"])
def test_a_guarded_wait_parts_a_warp(split):
    assert fault_of(EXCHANGE.format(split, "NOP")) == "race"
    assert (launch(EXCHANGE.format(split, "WARPSYNC 0xffffffff")) == 4).all()


def test_meeting_orders_only_what_came_before():
    meet = "WARPSYNC 0xffffffff"
    body = "STS [R0.X4], RZ; @P0 BRA k; {}; LDS R8, [R9.X4]; STG.E [R2], R8; EXIT; k:; {}; {}; EXIT"
    launch(body.format(meet, "STS [R0.X4], R1", meet))
    assert fault_of(body.format(meet, meet, "STS [R0.X4], R1")) == "race"


def test_a_spinning_warp_lets_a_slow_one_finish():
    body = """
        ISETP.GE.AND P0, PT, R0, 0x20, PT; IMAD.WIDE.U32 R6, RZ, R1, c[0x0][0x160]; @P0 BRA slow
        spin:; LDG.E.STRONG.GPU R8, [R6]; ISETP.EQ.AND P1, PT, R8, RZ, PT; @P1 BRA spin; EXIT
        slow:; MOV R8, 0x200
        count:; IADD3 R8, R8, -0x1, RZ; ISETP.NE.AND P1, PT, R8, RZ, PT; @P1 BRA count
        STG.E.STRONG.GPU [R6], R1; EXIT
    """
    assert launch(body, threads=64, step_budget=10_000)[0] == 4


@pytest.mark.parametrize(
    ("address", "origin"),
    [("MOV R20, 0x30", "0x0"), ("IADD3 R20, RZ, 0x30, RZ", "0x0"), ("MOV R20, RZ", "back")],
)
def test_hazards_are_followed_through_a_call(address, origin):
    text = f"""
        {address}; MOV R21, RZ; CALL.REL.NOINC f; back:; MOV R1, R0; EXIT
        f:; [B------:R-:W0:Y:S15] S2R R0, SR_TID.X; RET.REL.NODEC R20 {origin}
    """
    assert [each.kind for each in find_hazards(lines(text))] == ["read-before-wait"]


@pytest.mark.parametrize("jump", ["BRX R20 0x0", "RET.REL.NODEC R20 next"])
def test_an_unknown_target_is_unchecked_and_hides_nothing(jump):
    body = (
        f"CS2R R20, SRZ; {jump}; next:; [B------:R-:W-:Y:S15] LDG.E R8, [R4]; STG.E [R2], R8; EXIT"
    )
    assert [each.kind for each in find_hazards(kernel_of(lines(body)))] == [
        "unchecked",
        "read-before-wait",
    ]
    assert fault_of(body) == "hazard"


def test_undefined_values_pass_from_atomic_to_atomic():
    first = "ISETP.EQ.AND P1, PT, R0, RZ, PT;"
    swapped = first + "[B------:R-:W1:Y:S15] ATOMS.EXCH R8, [RZ], R0; @!P1 STG.E [R2], R8; EXIT"
    assert launch(swapped).tolist() == [0, *range(31)]
    spoiled = "STS [RZ], RZ; @!P1 MOV R30, R1; [B-12345:R-:W1:Y:S15] ATOMS.ADD R8, [RZ], R30;"
    assert fault_of(first + spoiled + "@!P1 STG.E [R2], R8; EXIT") == "undefined"
