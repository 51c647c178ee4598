"""Single instructions on the emulator, against Python's integers and fractions."""

import re
import struct
from fractions import Fraction

import numpy as np
import pytest

from conformance.emulator.semantics import CONTROL_FLOW, SEMANTICS
from encoder.arch import ARCHS
from encoder.table import forms
from tests.support.programs import compute, run_body

EDGES = [0, 1, 5, 31, 32, 33, 2**31 - 1, 2**31, 2**32 - 1]
WORDS = np.hstack(
    [
        np.array(np.meshgrid(EDGES, EDGES, EDGES)).reshape(3, -1),
        np.random.default_rng(0).integers(0, 2**32, (3, 200)),
    ]
).astype(np.uint32)
NAN = 0x7FFFFFFF
AS_WORD = "\nSEL R24, RZ, 0x1, !P0"


def signed(x):
    return x - (x >> 31 << 32)


def bits(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def test_every_form_has_a_meaning():
    mnemonics = {form.mnemonic for arch in ARCHS.values() for form in forms(arch)}
    assert mnemonics == {*SEMANTICS, *CONTROL_FLOW}


@pytest.mark.parametrize(
    ("body", "model"),
    [
        ("IADD3 R24, R8, -R9, R10", lambda a, b, c: a - b + c),
        (
            "IADD3 RZ, P0, R8, R9, RZ\nIADD3.X R24, R10, RZ, RZ, P0, !PT",
            lambda a, b, c: c + (a + b >> 32),
        ),
        (
            "IADD3 RZ, P0, R8, -R9, RZ\nIADD3.X R24, R10, ~RZ, RZ, P0, !PT",
            lambda a, b, c: (c << 32) + a - b >> 32,
        ),
        (
            "IADD3 RZ, P0, P1, R8, R9, R10\nIADD3.X R24, RZ, RZ, RZ, P0, P1",
            lambda a, b, c: a + b + c >> 32,
        ),
        ("IMAD R24, R8, R9, -R10", lambda a, b, c: a * b - c),
        ("IMAD.X R24, R8, 0x3, R10, PT", lambda a, b, c: 3 * a + c + 1),
        ("IMAD.WIDE R22, R8, R9, RZ\nMOV R24, R23", lambda a, b, c: signed(a) * signed(b) >> 32),
        (
            "IMAD.WIDE.U32 R22, R10, R10, R8\nMOV R24, R23",
            lambda a, b, c: c * c + a + (b << 32) >> 32,
        ),
        ("LEA R24, R8, R9, 0x3", lambda a, b, c: 8 * a + b),
        (
            "LEA RZ, P0, R8, R9, 0x2\nLEA.HI.X R24, R8, RZ, R10, 0x2, P0",
            lambda a, b, c: 4 * (c << 32 | a) + b >> 32,
        ),
        ("SHF.R.U32.HI R24, RZ, R9, R8", lambda a, b, c: a >> min(b, 32)),
        ("SHF.R.S32.HI R24, RZ, R9, R8", lambda a, b, c: signed(a) >> min(b, 32)),
        ("SHF.L.U32 R24, R8, R9, RZ", lambda a, b, c: a << min(b, 32)),
        ("SHF.L.W.U32.HI R24, R8, R9, R10", lambda a, b, c: (c << 32 | a) << b % 32 >> 32),
        ("SHF.R.S64 R24, R8, R9, R10", lambda a, b, c: (signed(c) << 32 | a) >> min(b, 64)),
        ("LOP3.LUT R24, R8, R9, R10, 0xca, !PT", lambda a, b, c: a & b | ~a & c),
        ("LOP3.LUT P0, RZ, R8, R9, RZ, 0xc0, !PT" + AS_WORD, lambda a, b, c: a & b != 0),
        ("PRMT R24, R8, 0x1044, RZ", lambda a, b, c: a << 16),
        ("PRMT R24, R8, 0xbb76, R10", lambda a, b, c: c >> 16 | (a >> 31) * 0xFFFF0000),
        ("ISETP.GT.AND P0, PT, R8, R9, PT" + AS_WORD, lambda a, b, c: signed(a) > signed(b)),
        ("ISETP.LE.U32.XOR PT, P0, R8, R9, PT" + AS_WORD, lambda a, b, c: a <= b),
        (
            "ISETP.LT.U32.AND P1, PT, R8, R9, PT\nISETP.LT.AND.EX P0, PT, R10, 0x5, PT, P1"
            + AS_WORD,
            lambda a, b, c: (signed(c), a) < (5, b),
        ),
        ("I2FP.F32.S32 R24, R8", lambda a, b, c: bits(signed(a))),
        ("I2FP.F32.U32 R24, R8", lambda a, b, c: bits(a)),
        ("MOV R24, R8\nCS2R R24, SRZ", lambda a, b, c: 0),
        ("ULDC UR7, c[0x0][0x0]\nIADD3 R24, R8, UR7, RZ", lambda a, b, c: a + WORDS.shape[1]),
        ("LDC R24, c[0x0][R1+0x8]", lambda a, b, c: 1),
    ],
)
def test_integers(body, model):
    assert compute(body, *WORDS).tolist() == [model(*row) % 2**32 for row in WORDS.T.tolist()]


@pytest.mark.parametrize(
    ("body", "sources", "wanted"),
    [
        ("FFMA R24, R8, R9, R10", (1 + 2**-12, 1 + 2**-12, 2**-60), 0x3F801001),
        ("FADD R24, R8, R9", (np.inf, -np.inf), NAN),
        ("FADD R24, R8, R9", (1e-45, 1e-45), 2),
        ("FADD.FTZ R24, R8, R9", (-1e-45, -1e-45), 0x80000000),
        ("FADD R24, -R8, -RZ", (0,), 0x80000000),
        ("FMUL R24, -|R8|, 0.5", (-3,), bits(-1.5)),
        ("FMNMX R24, R8, R9, !PT", (0.0, -0.0), 0),
        ("FMNMX R24, R8, R9, PT", (0.0, -0.0), 0x80000000),
        ("FMNMX R24, R8, R9, !PT", (np.nan, -2), bits(-2)),
        ("FMNMX R24, R8, R9, PT", (2, np.nan), bits(2)),
        ("FMNMX R24, R8, R9, !PT", (np.nan, np.nan), NAN),
        ("FMNMX.NAN R24, R8, R9, !PT", (2, np.nan), NAN),
        ("FSETP.GEU.AND P0, PT, R8, R9, PT" + AS_WORD, (np.nan, 1), 1),
        ("FSETP.NE.AND P0, PT, R8, R9, PT" + AS_WORD, (np.nan, 1), 0),
        ("FSEL R24, R8, -R9, !PT", (1, 2), bits(-2)),
        ("MUFU.EX2 R24, R8", (-126,), 0x00800000),
        ("MUFU.EX2 R24, R8", (-126.01,), 0),
        ("MUFU.EX2 R24, R8", (128,), bits(np.inf)),
        ("MUFU.RCP R24, R8", (-1e-40,), bits(-np.inf)),
        ("MUFU.RCP R24, R8", (-3e38,), 0x80000000),
        ("MUFU.RSQ R24, R8", (4,), bits(0.5)),
        ("MUFU.LG2 R24, R8", (-1,), NAN),
        ("MUFU.SIN R24, R8", (0.25,), bits(1)),
        ("MUFU.COS R24, R8", (0.5,), bits(-1)),
        ("F2FP.PACK_AB R24, R8, R9", (65520, 2**-24), 0x7C000001),
        ("F2FP.PACK_AB R24, R8, R9", (np.nan, 1 + 2**-11), 0x7FFF3C00),
        ("F2FP.BF16.PACK_AB R24, R8, R9", (1 + 3 * 2**-8, 1 + 2**-8), 0x3F823F80),
        ("HADD2.F32 R24, -RZ, R8.H1_H1", (-2,), bits(-2)),
        ("HADD2.F32 R24, -RZ, R8.H0_H0", (1e-45,), bits(2**-24)),
    ],
)
def test_floating_point_edges(body, sources, wanted):
    assert compute(body, *np.array(sources, np.float32)[:, None]).tolist() == [wanted]


def test_ffma_is_never_further_than_either_neighbour():
    rng = np.random.default_rng(1)
    a, b = (1 + rng.integers(0, 2**12, (2, 1024)) * 2.0**-12).astype(np.float32)
    c = np.ldexp(rng.choice([-1.0, 1.0], 1024), rng.integers(-70, 2, 1024)).astype(np.float32)
    for x, y, z, got in zip(
        a, b, c, compute("FFMA R24, R8, R9, R10", a, b, c).view("f4"), strict=True
    ):
        exact = Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z))
        candidates = got, np.nextafter(got, np.float32(9)), np.nextafter(got, np.float32(-9))
        distances = [abs(Fraction(float(each)) - exact) for each in candidates]
        assert distances[0] == min(distances)


@pytest.mark.parametrize(
    ("shuffle", "source"),
    [
        ("BFLY PT, R24, R0, 0x5, 0x1f", lambda lane: lane ^ 5),
        ("UP PT, R24, R0, 0x3, RZ", lambda lane: lane - 3 if lane >= 3 else lane),
        ("DOWN PT, R24, R0, 0x3, 0x181f", lambda lane: lane + 3 if lane % 8 < 5 else lane),
        ("IDX PT, R24, R0, R1, 0x101f", lambda lane: lane // 16 * 16 + 4),
    ],
)
def test_shuffles(shuffle, source):
    got = run_body(f"SHFL.{shuffle}\nSTG.E [R2], R24\nEXIT", threads=64)
    assert got.tolist() == [thread // 32 * 32 + source(thread % 32) for thread in range(64)]


def test_an_asynchronous_copy_arrives():
    body = """
        ULDC.64 UR4, c[0x0][0x118]
        LDGSTS.E [R6], desc[UR4][R4.64]
        LDGDEPBAR
        DEPBAR.LE SB0, 0x0
        LDS R7, [R0.X4]
        STG.E [R2.64], R7
        EXIT
    """
    words = np.arange(32, dtype=np.uint32) * 3
    assert (run_body("IMAD R6, R0, 0x4, RZ" + body, words, shared_bytes=128) == words).all()


@pytest.mark.parametrize(
    "body",
    [
        "LEA.HI R24, R8, R9, R10, 0x5",
        "BMSK R24, R10, R10",
        "SGXT R24, R8, R10",
        "SHF.L.W.U32.HI R24, R8, R10, R9",
        "ISETP.LT.AND P0, PT, R8, R9, PT\nSEL R24, R8, R9, P0",
        "PLOP3.LUT P0, PT, R8.SIGN, R9.SIGN, R10.SIGN, 0x24, 0x0\nSEL R24, R8, R9, P0",
        "R2P PR, R8.B1, 0x7e\nP2R.B2 R24, PR, R9, 0x3c",
    ],
)
def test_a_uniform_twin_computes_the_same_for_each_warp(body):
    sources = np.repeat(np.uint32([[0x80001234, 0x7F00], [77, 0xFFFFFFF0], [9, 3]]), 32, axis=1)
    twin = re.sub(r"\b(?=[RP](\d+|[ZTR])\b)", "U", re.sub(r"(?m)^", "U", body))
    loads = "".join(f"[B-12345:R-:W1:Y:S15] R2UR UR{at}, R{at}\n" for at in (8, 9, 10))
    twin = twin.replace("UR2P", "UR2UP").replace("UP2R", "UP2UR")
    assert (compute(f"{loads}{twin}\nMOV R24, UR24", *sources) == compute(body, *sources)).all()


@pytest.mark.parametrize(
    ("body", "sources", "wanted"),
    [
        ("FMUL.D4 R24, R8, R9", (bits(3), bits(6)), bits(4.5)),
        ("FMUL.M8 R24, R8, R9", (bits(2.0**127), bits(2.0**-10)), bits(2.0**120)),
        ("HSETP2.GT.H_AND.AND P0, PT, R8, R9, PT" + AS_WORD, (0x40004000, 0x3C003C00), 1),
        ("HSETP2.GT.H_AND.AND P0, PT, R8, R9, PT" + AS_WORD, (0x3C004000, 0x3C003C00), 0),
        ("HFMA2 R24, R8, R9.H0_NH1, RZ", (0x3C003C00, 0x42004000), 0x4000C200),
        ("MUFU.EX2.F16 R24, R8.H1", (0x4200_0000, 0), 0x4800),
        ("R2P PR, R8.B1, 0x7e\nP2R.B2 R24, PR, R9, 0x3c", (0xA500, 0xFFFFFFFF), 0xFFE7FFFF),
    ],
)
def test_what_the_corpus_does_not_reach(body, sources, wanted):
    assert compute(body, *np.uint32(sources)[:, None]) == wanted
