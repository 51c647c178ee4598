"""A path is no hazard if no thread that ran the load can take it."""

import pytest

from encoder import find_hazards

LOAD = "[B------:R-:W0:Y:S15] @P3 LDS R4, [R0]"
CLEAR, SET = "@!P1 R2P PR, RZ, 0x78", "@P1 R2P PR, R7, 0x78"
ANEW = "ISETP.EQ.AND P{}, PT, R0, R1, PT"


def is_hazard(*lines):
    """The lines end in a branch to code that does not wait. What follows it does."""
    rest = "[B0-----:R-:W-:Y:S15] EXIT", "unsafe:", "MOV R8, R4", "EXIT"
    return bool(find_hazards("\n".join([*lines, *rest]), "sm_90"))


@pytest.mark.parametrize(
    "lines",
    [
        (LOAD, "@!P3 BRA.U unsafe"),
        (LOAD, "@P3 BRA.U safe", "BRA unsafe", "safe:"),
        (CLEAR, SET, LOAD, "@!P1 BRA.U unsafe"),
        (CLEAR, SET, SET, LOAD, ANEW.format(3), "@!P1 BRA.U unsafe"),
    ],
)
def test_a_thread_that_loaded_goes_the_other_way(lines):
    assert not is_hazard(*lines)


@pytest.mark.parametrize(
    "lines",
    [
        (LOAD, "@P3 BRA.U unsafe"),
        (LOAD, "@!P3 BRA unsafe"),
        (LOAD, "@!P2 BRA.U unsafe"),
        (LOAD, ANEW.format(3), "@!P3 BRA.U unsafe"),
        (LOAD, "@!P3 BRA.U.ANY unsafe"),
        (LOAD, "@P3 BRA.U P2, safe", "BRA unsafe", "safe:"),
        (LOAD, "@P3 BRA.DIV safe", "BRA unsafe", "safe:"),
        (SET, LOAD, "@!P1 BRA.U unsafe"),
        (CLEAR, SET, LOAD, "@P1 BRA.U unsafe"),
        (CLEAR, "@P2 R2P PR, R7, 0x78", LOAD, "@!P1 BRA.U unsafe"),
        (CLEAR, ANEW.format(3), LOAD, "@!P1 BRA.U unsafe"),
        (CLEAR, ANEW.format(1), SET, LOAD, "@!P1 BRA.U unsafe"),
        (CLEAR, SET, LOAD, ANEW.format(1), "@!P1 BRA.U unsafe"),
        ("@P2 BRA past", CLEAR, "past:", SET, LOAD, "@!P1 BRA.U unsafe"),
        (CLEAR, SET, LOAD.replace("@", "@!"), "@!P1 BRA.U unsafe"),
    ],
)
def test_otherwise_the_path_counts(lines):
    assert is_hazard(*lines)


def test_an_unguarded_uniform_branch_is_always_taken():
    assert not is_hazard(LOAD, "BRA.U safe", "BRA unsafe", "safe:")
