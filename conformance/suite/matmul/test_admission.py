"""Admission, against the specification's vectors and an independent statement of its rules."""

import json
from collections import Counter
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance.suite import DATA
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.harness.profiles import examples
from conformance.suite.matmul import each_orientation
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.rules import RULES, RuleGroup
from reference_kernels.matmul.shape import Shape
from reference_kernels.matmul.strategies import LIMITS

pytestmark = pytest.mark.gate("admission")


def stated_verdicts(shape):
    """Geometry valid, grouping valid, row strides admitted and safe, as first stated."""
    m, n, k, orientation = shape.m, shape.n, shape.k, shape.orientation
    stages = k // 32 if shape.stages is None else shape.stages
    count = 1 if shape.groups is None else shape.groups
    contiguous = {"AB": (k, n, n), "ABt": (k, k, n), "AtB": (m, n, n)}[orientation]
    left_rows, right_rows = {"AB": (m, k), "ABt": (m, n), "AtB": (k, k)}[orientation]
    left, right, output = strides = shape.strides or contiguous
    planes = left_rows * left // 2, right_rows * right // 2, m * output

    geometry = (
        all(size > 0 and size % 32 == 0 for size in (m, n, k))
        and stages == k // 32
        and max(m, n, k, 32 * n) < 2**32
    )
    grouping = shape.groups is None or (
        1 <= count <= 65535 and count * max(m * k // 2, k * n // 2, m * n) <= 2**32
    )
    admitted = (
        geometry
        and 1 <= count <= 65535
        and all(least <= stride < 2**32 for least, stride in zip(contiguous, strides, strict=True))
        and left % 8 == right % 8 == output % 2 == 0
        and max(6 * left, 32 * output + 32, 2 * k) < 2**23
        and all(plane > 0 and count * plane <= 2**32 - 1 for plane in planes)
    )
    length = {"AB": 70 + 23 * stages, "ABt": 69 + 21 * stages, "AtB": 70 + 40 * stages}[orientation]
    length += 0 if shape.groups is None else 5
    return geometry, grouping, admitted, grouping and admitted and 16 * length <= 16 * 2**20


@pytest.fixture(scope="session")
def decisions():
    """How often each rule was the first to refuse a shape. Fuzzing reads and empties it.

    One object for the session, since hypothesis objects to narrower fixtures.
    """
    return Counter()


def count_decision(decisions, shape):
    if broken := admit(shape).broken:
        decisions[broken[0].name] += 1


def assert_verdicts_as_stated(shape):
    got = admit(shape)
    verdicts = got.geometry_valid, got.grouping_valid, got.row_strides_admitted, got.safe
    assert verdicts == stated_verdicts(shape), shape


@each_orientation
def test_the_specifications_vectors(orientation):
    cases = json.loads((DATA / "admission.json").read_text())
    assert len(cases) == 300
    for case in (case for case in cases if case["orientation"] == orientation):
        options = {name: case[name] for name in ("orientation", "groups", "strides", "stages")}
        admission = rk.admit_matmul(case["m"], case["n"], case["k"], **options)
        shape, counted = admission.shape, case["counted_instructions"]
        assert case == case | {
            "geometry_valid": admission.geometry_valid,
            "grouping_valid": admission.grouping_valid,
            "row_strides_admitted": admission.row_strides_admitted,
            "effective_strides": list(shape.row_strides),
            "plane_words": list(shape.plane_words),
            "planes_fit": list(admission.planes_fit),
            "failure": admission.failure,
            "instructions": shape.instructions,
            "counted_instructions": None if counted is None else len(generate(shape)),
            "bytes": 16 * shape.instructions,
            "grid": list(shape.grid),
        }


@each_orientation
@given(data=st.data())
def test_admitted_shapes_are_admitted(orientation, data):
    assert_admitted(data.draw(strategies.admitted_matmul_shapes([orientation])))


@pinnable("admitted-shape")
def assert_admitted(shape: Shape):
    assert admit(shape).safe, shape
    assert_verdicts_as_stated(shape)


@pytest.mark.subject("matmul rules")
@pytest.mark.parametrize("limit", LIMITS)
@settings(max_examples=examples(0.6))
@given(data=st.data())
def test_a_shape_at_a_limit_keeps_it(limit, decisions, data):
    shape = data.draw(strategies.matmul_shapes_at(limit))
    count_decision(decisions, shape)
    assert_keeps(limit, shape)


@pinnable("shape-at-limit")
def assert_keeps(limit, shape: Shape):
    assert limit not in [rule.name for rule in admit(shape).broken], shape
    assert_verdicts_as_stated(shape)


@pytest.mark.subject("matmul rules")
@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
@settings(max_examples=examples(0.6))
@given(data=st.data())
def test_one_broken_rule_is_refused_by_name(rule, decisions, data):
    shape = data.draw(strategies.matmul_shapes_breaking(rule))
    count_decision(decisions, shape)
    assert_refused_by(rule, shape)


@pinnable("refused-shape")
def assert_refused_by(rule, shape: Shape):
    assert_verdicts_as_stated(shape)
    order, verdict = list(RuleGroup).index, {each.name: each.verdict for each in RULES}[rule]
    broken = [each.name for each in admit(shape).broken if order(each.verdict) <= order(verdict)]
    assert broken == [rule], shape

    # A refusal searches downward for an admitted shape, and needs one at the bottom to stop at.
    assert_admitted(Shape(32, 32, 32, shape.orientation, groups=1))
    with pytest.raises(rk.Refused) as refusal:
        rk.build_matmul(**asdict(shape))
    assert (refusal.value.rule, refusal.value.code) == (rule, verdict.value)
    assert refusal.value.telemetry.observed["bytes"] == 0
    assert stated_verdicts(replace(shape, **refusal.value.nearest))[-1], refusal.value
