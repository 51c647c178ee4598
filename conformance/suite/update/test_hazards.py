"""What the FP64 fragments ask of the code around them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.judge.failures import assert_clean
from encoder import constructors as op
from encoder import find_hazards
from encoder.image import encode_program
from encoder.operands import R
from reference_kernels.update import fragments

pytestmark = pytest.mark.gate("hazards")


@pytest.mark.subject("update")
@given(st.lists(st.integers(1, 6).map(lambda pair: R(2 * pair)), min_size=7, max_size=7))
def test_the_fragments_are_clean_only_if_their_continuation_waits(pairs):
    """Whatever the registers, aliased or not."""
    gradient, parameter, pointer = R(20), R(22), R(30)
    code = [
        *fragments.accumulate(*pairs[:3], gradient),
        *fragments.subtract(*pairs[3:5], parameter, *pairs[5:]),
    ]
    store = op.stg64(pointer, pairs[3])
    assert_clean(encode_program([*code, store.waits(*fragments.PENDING), op.exit_thread()]))
    (finding,) = find_hazards(encode_program([*code, store, op.exit_thread()]))
    assert (finding.kind, finding.cause.index, finding.at.index) == ("read-before-wait", 3, 4)
