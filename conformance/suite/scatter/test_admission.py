"""The sizes that the scatter admits, and the specification's index functions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.harness.profiles import examples
from conformance.suite.rules import assert_built_only_if
from reference_kernels.model.drawing import near_limits
from reference_kernels.scatter.geometry import NAMED

pytestmark = pytest.mark.gate("admission")


@pytest.mark.subject("scatter")
@settings(max_examples=examples(4))
@given(data=st.data(), width=near_limits(0, 1025, also=(2, 256)))
def test_scatter_sizes(implementation, data, width):
    sizes = near_limits(0, 2**33, also=(2**31 - 1, 2**32 // max(width, 1)))
    rows, destination_rows = data.draw(st.tuples(sizes, st.just(1)) | st.tuples(st.just(1), sizes))
    assert_scatter_verdict(implementation, rows, width, destination_rows)


@pytest.mark.subject("scatter")
def test_the_scatter_at_each_limit(implementation):
    for width in (0, 1, 3, 1024, 1025):
        most = 2**32 // max(width, 1)
        for size in (0, 1, 2**31 - 1, 2**31, most, most + 1):
            assert_scatter_verdict(implementation, size, width, 1)
            assert_scatter_verdict(implementation, 1, width, size)


@pinnable("scatter-size")
def assert_scatter_verdict(implementation, rows, width, destination_rows):
    indexable = all(1 <= count * width <= 2**32 for count in (rows, destination_rows))
    admitted = width <= 1024 and indexable and rows < 2**31
    sizes = {"rows": rows, "width": width, "destination_rows": destination_rows}
    assert_built_only_if(implementation, "scatter", sizes, safe=admitted)


@pytest.mark.subject("scatter")
@settings(max_examples=examples(4))
@given(
    name=st.sampled_from([*NAMED]),
    major=near_limits(-1, 13000, also=(1024, 4096, 6144, 12288)),
    component=near_limits(-1, 1100, also=(256, 512, 1024)),
)
@pinnable("scatter-index")
def test_scatter_index_functions(name, major, component):
    geometry, _ = NAMED[name]
    functions = (geometry.source_index, geometry.rows, 1), (geometry.destination_index, 12288, 3)
    for index, rows, first_code in functions:
        if 0 <= major < rows and 0 <= component < geometry.width:
            assert index(major, component) == major * geometry.width + component
            continue
        with pytest.raises(rk.Refused) as refusal:
            index(major, component)
        assert refusal.value.code == f"ALPHA-SM86-IDXSCAT-00{first_code + (0 <= major < rows)}"
        assert refusal.value.value == (major, component)
