"""The expression fuzzer's oracle, and the faults that the fuzzer must find."""

import math
from fractions import Fraction
from functools import cache
from random import Random

import numpy as np
import pytest
from hypothesis import find, settings

from conformance import KernelFault
from conformance.emulator.semantics import SEMANTICS
from conformance.suite import test_expressions as gate
from conformance.suite.harness.pinnable import CHECKS, PlainCase
from encoder import vendor
from strategies.expressions.datatypes import F16, F32, F64, PRED, U32
from strategies.expressions.drawing import trial_from
from strategies.expressions.exact import MODES, rounded
from strategies.expressions.inputs import edge_column, sample
from strategies.expressions.table import GROUPS, OPERATIONS
from strategies.expressions.tree import Apply, Branch, Immediate, Index, Loop, evaluate

BY_TEXT = {each.text: each for each in OPERATIONS}
NAN, INF = math.nan, math.inf

KNOWN = [
    ("add.sat.s32", (2**31 - 1, 1), 2**31 - 1),
    ("mul.hi.s64", (-(2**63), 3), -2),
    ("mul24.hi.s32", (0xFF800000, 0x01000002), -256),
    ("sad.u16", (1, 65535, 3), 1),
    ("div.s32", (-7, 2), -3),
    ("rem.s32", (-7, 2), -1),
    ("div.u32", (1, 0), None),
    ("rem.s16", (-32768, -1), None),
    ("dp4a.s32.u32", (0x01FF0280, 0xFF010203, 1000), 1000 + 255 - 1 + 4 - 384),
    ("dp2a.hi.u32.s32", (0x00020003, 0xFF050000, 0), 13),
    ("sub.cc.u32 %t32, $a, $b; subc.u32 $d, $c, $e", (1, 2, 9, 4), 4),
    ("shr.s32", (-5, 200), -1),
    ("shl.b16", (1, 16), 0),
    ("shf.l.wrap.b32", (0x80000000, 1, 33), 3),
    ("shf.r.clamp.b32", (1, 2, 99), 2),
    ("bmsk.wrap.b32", (1, 2), 6),
    ("bmsk.clamp.b32", (4, 40), 0xFFFFFFF0),
    ("szext.wrap.s32", (0x80, 40), -128),
    ("bfind.s32", (-1,), -1),
    ("bfind.shiftamt.u64", (1,), 63),
    ("bfe.s32", (0x80000000, 40, 1), -1),
    ("bfe.s32", (-1, 4, 0), 0),
    ("bfi.b32", (0xFF, 0x01234567, 28, 8), 0xF1234567),
    ("prmt.b32", (0x33221180, 0x77665544, 0x8704), 0xFF778044),
    ("prmt.b32.b4e", (0x33221100, 0x77665544, 0), 0x55667700),
    ("lop3.b32 $d, $a, $b, $c, 0x1b", (0xF0, 0xCC, 0xAA), 0xFFFFFF1B),
    ("fma.rn.f32", (1 + 2**-12, 1 + 2**-12, 2**-60), 1 + 2**-11 + 2**-23),
    ("fma.rn.f64", (2.0**1000, 2.0**1000, -INF), -INF),
    ("fma.rn.relu.bf16", (2.0, -3.0, 1.0), 0.0),
    ("sub.rm.f32", (1.0, 1.0), -0.0),
    ("mul.rz.f32", (2.0**100, -(2.0**100)), -F32.largest),
    ("mul.rp.f64", (5e-324, 5e-324), 5e-324),
    ("mul.rn.ftz.f32", (-(2.0**-126), 0.5), -0.0),
    ("add.rn.sat.f16x2", ((INF, 0.25), (-INF, 2.0)), (0.0, 1.0)),
    ("sqrt.rm.f64", (2.0,), 1.414213562373095),
    ("min.f32", (0.0, -0.0), -0.0),
    ("max.f32", (NAN, -1.0), -1.0),
    ("max.NaN.f32", (NAN, -1.0), NAN),
    ("min.xorsign.abs.f32", (-3.0, 2.0), -2.0),
    ("copysign.f32", (-1.0, 2.0), -2.0),
    ("copysign.f32", (NAN, 2.0), None),
    ("setp.ne.f32 $d, $a, $b", (NAN, 1.0), False),
    ("setp.ltu.f64 $d, $a, $b", (NAN, 1.0), True),
    ("cvt.rni.s32.f32", (-2.5,), -2),
    ("cvt.rzi.u8.f32", (300.0,), 255),
    ("cvt.rzi.s32.f32", (NAN,), 0),
    ("cvt.rzi.s32.f64", (NAN,), -(2**31)),
    ("cvt.rpi.f32.f32", (-0.5,), -0.0),
    ("cvt.rn.f32.u64", (2**63 + 2**39 + 1,), 2.0**63 + 2.0**40),
    ("cvt.rn.f16.f32", (65520.0,), INF),
    ("cvt.rn.bf16x2.f32", (1 + 2**-8, 1 + 3 * 2**-8), (1 + 2**-6, 1.0)),
    ("cvt.pack.sat.s8.s32.b32", (-200, 5, 0x1234), 0x12348005),
]


@pytest.mark.parametrize(("text", "sources", "value"), KNOWN, ids=[row[0] for row in KNOWN])
def test_a_known_value(text, sources, value):
    operation = BY_TEXT[text]
    got = operation.over(*([t.encode(x)] for t, x in zip(operation.sources, sources, strict=True)))
    assert got == [None if value is None else operation.result.encode(value)]


IN_NUMPY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "sqrt": np.sqrt,
}


@pytest.mark.parametrize(
    "text",
    [text for name in IN_NUMPY for t in (F16, F32, F64) if (text := f"{name}.rn.{t}") in BY_TEXT],
)
def test_rounding_to_nearest_agrees_with_numpy(text):
    operation = BY_TEXT[text]
    t, size = operation.result, operation.result.bits // 8
    columns = [edge_column(t, slot, 2000) for slot in range(len(operation.sources))]
    with np.errstate(all="ignore"):
        values = IN_NUMPY[text.split(".")[0]](*np.array(columns, f"u{size}").view(f"f{size}"))
    assert operation.over(*columns) == [*map(t.encode, values.tolist())]


@pytest.mark.parametrize(
    ("to", "dtype"), [(F16, np.float16), (F32, np.float32)], ids=["f16", "f32"]
)
def test_directed_roundings_are_the_neighbours(to, dtype):
    random = Random(0)
    values = [F64.decode(sample(F64, random)) for _ in range(3000)]
    for value in filter(math.isfinite, values):
        _, inward, below, above = (rounded(Fraction(value), to, mode) for mode in MODES)
        assert below <= value <= above
        with np.errstate(over="ignore"):
            assert above == (value if below == value else np.nextafter(dtype(below), dtype(INF)))
        assert inward == min(below, above, key=abs)


@pytest.mark.parametrize("group", GROUPS)
def test_few_results_are_left_open(group):
    """An open result is not compared, so an operation with many would pass untested."""
    for operation in GROUPS[group]:
        columns = [edge_column(of, slot, 128) for slot, of in enumerate(operation.sources)]
        assert operation.over(*columns).count(None) < 64, operation


def test_a_branch_and_a_loop():
    tid, two = Index("tid"), Immediate(U32, 2)
    doubled = Loop(tid, Apply(BY_TEXT["mul.lo.u32"], (two, two)))
    assert evaluate(doubled, 5, None) == [2, 4, 8, 16, 2]
    quotient = Apply(BY_TEXT["div.u32"], (two, tid))
    assert evaluate(Branch(Immediate(PRED, 1), quotient, two), 3, None) == [None, 2, 1]
    assert evaluate(Branch(Immediate(PRED, 0), quotient, two), 3, None) == [2, 2, 2]


def plant(monkeypatch, mnemonic):
    """Flips the lowest bit of the instruction's result."""
    right = SEMANTICS[mnemonic]

    def wrong(step):
        right(step)
        step.write("d", step.read("d") ^ 1)

    monkeypatch.setitem(SEMANTICS, mnemonic, wrong)


def test_the_table_finds_a_planted_fault_and_names_one_operation(monkeypatch, tmp_path):
    batch = [gate.on_loads(BY_TEXT[f"{name}.rn.f32"]) for name in ("add", "mul", "fma", "sub")]
    with monkeypatch.context() as patch:
        plant(patch, "FMUL")
        with pytest.raises(AssertionError, match="out 0 is wrong") as caught:
            gate.assert_all_compute(batch, level=3)
        (listing,) = caught.value.__notes__
        assert "mul.rn.f32" in listing
        assert "FMUL" in listing
        assert "add.rn.f32" not in listing

        case = PlainCase.load(caught.value.plain_case.save_in(tmp_path))
        with pytest.raises(AssertionError, match="out 0 is wrong"):
            CHECKS[case.check](**case.arguments())
    CHECKS[case.check](**case.arguments())


def test_the_property_finds_a_planted_fault_and_shrinks_it(monkeypatch):
    @cache  # Many steps of shrinking give the same expressions.
    def is_wrong(drawn):
        try:
            gate.assert_computes(3, **trial_from(drawn, seed=0))
        except (AssertionError, KernelFault) as error:
            return isinstance(error, AssertionError)
        return False

    vendor.find_tool("ptxas")
    monkeypatch.setattr(gate, "sass_of", lambda cubin: "")
    with monkeypatch.context() as patch:
        plant(patch, "LOP3")
        search = settings(max_examples=500, database=None)
        (found,) = find(gate.batches(86).map(tuple), is_wrong, settings=search, random=Random(0))
    gate.assert_computes(3, **trial_from([found], seed=0))
    assert repr(found).count("Apply") <= 2, found
