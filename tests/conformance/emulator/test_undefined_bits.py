"""Undefined bits in registers, judged by what happens when those bits are really changed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import KernelFault
from tests.support.programs import compute

EXACT = [
    "MOV R24, R8",
    "IMAD.MOV.U32 R24, RZ, RZ, R8",
    "LOP3.LUT R24, R8, R9, RZ, 0xc0, !PT",
    "LOP3.LUT R24, R8, 0xff00ff, R9, 0xf8, !PT",
    "SHF.L.U32 R24, R8, 0x5, RZ",
    "SHF.R.S32.HI R24, RZ, 0x9, R8",
    "SHF.R.U64 R24, R8, 0xc, R9",
    "IMAD.SHL.U32 R24, R8, 0x100, RZ",
    "PRMT R24, R8, 0x5b40, R9",
    "SEL R24, R8, R9, !PT",
    "[B-12345:R-:W1:Y:S15] BREV R24, R8",
]
ONLY_SAFE = [
    "IADD3 R24, R8, -R9, RZ",
    "IADD3 R24, R8, R9, R8",
    "IMAD R24, R8, R9, R8",
    "LEA R24, R8, R9, 0x3",
    "SHF.L.U32 R24, R8, R9, RZ",
    "PRMT R24, R8, R9, R8",
    "IMNMX R24, R8, R9, PT",
    "[B-12345:R-:W1:Y:S15] POPC R24, R8",
    "FADD R24, R8, R9",
    "HADD2 R24, R8.H1_H1, R9",
    "ISETP.EQ.AND P0, PT, R8, R9, PT\nSEL R24, RZ, 0x1, P0",
    "ISETP.LT.AND P0, PT, R8, R9, PT\nSEL R24, RZ, 0x1, P0",
    "ISETP.GE.U32.AND P0, PT, R8, R9, PT\nSEL R24, RZ, 0x1, P0",
    "R2P PR, R8, 0x7\nP2R R24, PR, R9, 0x5",
]
words = st.integers(0, 2**32 - 1)
masks = words | st.sampled_from([0, 0xFF, 0xFFFF, 0xFFFF0000, *(1 << at for at in range(32))])


def bits_that_vary(operation, values, unknown):
    """Lane 0 has zeros in the unknown bits, lane 1 ones, and the rest one bit of each or noise."""
    single = [[1 << at, 0] for at in range(32)] + [[0, 1 << at] for at in range(32)]
    fills = np.random.default_rng(values).integers(0, 2**32, (2, 256), np.uint32)
    fills[:, :68] = np.array([[0, 0], [-1, -1], [0, -1], [-1, 0], *single]).T.astype(np.uint32)
    values, unknown = (np.array(each, np.uint32)[:, None] for each in (values, unknown))
    results = compute(operation, *(values & ~unknown | fills & unknown))
    return int(np.bitwise_or.reduce(results ^ results[0]))


def is_reported(operation, values, unknown, stored):
    """R40 and R41 are never written."""
    spoil = "LOP3.LUT R8, R8, R40, R10, 0xd8, !PT\nLOP3.LUT R9, R9, R41, R11, 0xd8, !PT"
    body = f"{spoil}\n{operation}\nLOP3.LUT R24, R24, R12, RZ, 0xc0, !PT"
    try:
        compute(body, *np.array([*values, *unknown, stored], np.uint32)[:, None], strict=True)
    except KernelFault as fault:
        assert fault.kind in ("undefined", "padding")  # noqa: PT017
        return True
    return False


@pytest.mark.parametrize("operation", EXACT + ONLY_SAFE)
@settings(max_examples=25)
@given(st.tuples(words, words), st.tuples(masks, masks), st.data())
def test_a_bit_that_can_vary_is_undefined(operation, values, unknown, data):
    varying = bits_that_vary(operation, values, unknown)
    if places := [at for at in range(32) if varying >> at & 1]:
        assert is_reported(operation, values, unknown, 1 << data.draw(st.sampled_from(places)))
    if operation in EXACT or unknown == (0, 0):
        assert not is_reported(operation, values, unknown, ~varying % 2**32)


def test_packed_halves_are_apart():
    one = 0x3C003C00
    for operation in ("HADD2 R24, R8, R9", "HFMA2 R24, R8, R9, R9", "HMUL2 R24, R8, R9"):
        assert not is_reported(operation, (one, one), (0xFFFF0000, 0), 0xFFFF)
        assert is_reported(operation, (one, one), (0x10000, 0), 0xFFFF0000)
