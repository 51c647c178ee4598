"""Admission, against the specification's vectors and an independent statement of its rules."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, fields, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance.subjects.implementations.errors import Declined
from conformance.suite import DATA
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.harness.profiles import examples
from conformance.suite.matmul import build_for, each_orientation
from conformance.suite.matmul.verdicts import assert_decided_rightly, stated_verdicts
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.rules import RULES, RuleGroup
from reference_kernels.matmul.shape import Shape
from reference_kernels.matmul.strategies import LIMITS

pytestmark = pytest.mark.gate("admission")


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


def vectors(orientation):
    cases = json.loads((DATA / "admission.json").read_text())
    assert len(cases) == 300
    return [case for case in cases if case["orientation"] == orientation]


def noting(evidence, note):
    if note and note not in evidence.notes:
        evidence.notes.append(note)


@each_orientation
def test_the_specifications_vectors(orientation):
    for case in vectors(orientation):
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
def test_the_vectors_are_decided_rightly(orientation, implementation, evidence):
    for case in vectors(orientation):
        shape = Shape(**{field.name: case[field.name] for field in fields(Shape)})
        with suppress(Declined):
            noting(evidence, assert_decided_rightly(implementation, shape))


BETWEEN = [
    # The specification's builder admits these, and its program gets them wrong.
    Shape(32, 262144, 32, "AB"),
    Shape(1398112, 32, 32, "AtB"),
    Shape(32, 2097152, 32, "AB"),
    Shape(134217760, 32, 32),
    Shape(65568, 65536, 32),
    Shape(32, 32, 4194336),
    # Its stride rule refuses these, and its program gets them right.
    Shape(32, 32, 32, "AtB", strides=(34, 32, 32)),
    Shape(32, 32, 32, strides=(1398104, 32, 32)),
    Shape(1024, 1024, 32, groups=4096),
]


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(each, id=each.name, marks=pytest.mark.subject(build_for(each).subject))
        for each in BETWEEN
    ],
)
def test_an_unsafe_shape_is_refused_or_right(shape, implementation, evidence):
    noting(evidence, assert_decided_rightly(implementation, shape))


@pytest.mark.subject("matmul ABt")
def test_a_long_product_is_admitted(implementation):
    """The drawn shapes ask a builder only for short ones."""
    assert_decided_rightly(implementation, Shape(32, 32, 2**16 + 32), most_stages=2**12)


@each_orientation
@given(data=st.data())
def test_admitted_shapes_are_admitted(orientation, implementation, data):
    assert_admitted(implementation, data.draw(strategies.admitted_matmul_shapes([orientation])))


@pinnable("admitted-shape")
def assert_admitted(implementation, shape: Shape):
    assert admit(shape).safe, shape
    assert_verdicts_as_stated(shape)
    assert_decided_rightly(implementation, shape)


@pytest.mark.subject("matmul rules")
@pytest.mark.parametrize("limit", LIMITS)
@settings(max_examples=examples(0.6))
@given(data=st.data())
def test_a_shape_at_a_limit_keeps_it(limit, implementation, evidence, decisions, data):
    shape = data.draw(strategies.matmul_shapes_at(limit))
    count_decision(decisions, shape)
    noting(evidence, assert_keeps(implementation, limit, shape))


@pinnable("shape-at-limit")
def assert_keeps(implementation, limit, shape: Shape):
    assert limit not in [rule.name for rule in admit(shape).broken], shape
    assert_verdicts_as_stated(shape)
    return assert_decided_rightly(implementation, shape)


@pytest.mark.subject("matmul rules")
@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
@settings(max_examples=examples(0.6))
@given(data=st.data())
def test_one_broken_rule_is_refused_by_name(rule, implementation, evidence, decisions, data):
    shape = data.draw(strategies.matmul_shapes_breaking(rule))
    count_decision(decisions, shape)
    noting(evidence, assert_refused_by(implementation, rule, shape))


@pinnable("refused-shape")
def assert_refused_by(implementation, rule, shape: Shape):
    if implementation.is_reference:
        assert_refusal_is_explained(rule, shape)
    return assert_decided_rightly(implementation, shape)


def assert_refusal_is_explained(rule, shape):
    """Ours also names the rule, and the nearest shape that it would admit."""
    assert_verdicts_as_stated(shape)
    order, verdict = list(RuleGroup).index, {each.name: each.verdict for each in RULES}[rule]
    broken = [each.name for each in admit(shape).broken if order(each.verdict) <= order(verdict)]
    assert broken == [rule], shape

    # A refusal searches downward for an admitted shape, and needs one at the bottom to stop at.
    smallest = Shape(32, 32, 32, shape.orientation, groups=1)
    assert admit(smallest).safe, smallest
    assert_verdicts_as_stated(smallest)
    with pytest.raises(rk.Refused) as refusal:
        rk.build_matmul(**asdict(shape))
    assert (refusal.value.rule, refusal.value.code) == (rule, verdict.value)
    assert refusal.value.telemetry.observed["bytes"] == 0
    assert stated_verdicts(replace(shape, **refusal.value.nearest))[-1], refusal.value
