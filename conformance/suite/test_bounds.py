"""Admitted implies that every address stays in its buffer, up to the largest sizes admitted.

Buffers are sparse and exactly as large as the contract says, and only chosen blocks run. The last
block must end on its output's last byte and get the right answer, which rules out a wrapped index.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import conformance
import reference_kernels as rk
import strategies
from conformance.emulator import sparse_zeros
from conformance.suite import for_each
from encoder.image import encode_program
from reference_kernels.contract import Buffer
from reference_kernels.matmul.build import build
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.softmax.variants import VARIANTS
from strategies.geometries import edgy

pytestmark = pytest.mark.gate("bounds")
each_orientation = for_each("orientation", ORIENTATIONS, "matmul {}".format)


def sparse_buffers(kernel):
    """Each buffer's flat storage, and a view of each as a matrix."""
    buffers = [each for each in kernel.contract.arguments if isinstance(each, Buffer)]
    storage = [sparse_zeros(each.extent, each.dtypes[0]) for each in buffers]
    return storage, [each.matrix(flat) for each, flat in zip(buffers, storage, strict=True)]


def assert_last_tile_is_right(kernel, other_blocks=()):
    storage, (output, left, right) = sparse_buffers(kernel)
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 32, 32))
    orientation = kernel.contract.shape.orientation
    left[-32:, -32:] = a.T if orientation == "AtB" else a
    right[-32:, -32:] = b.T if orientation == "ABt" else b
    last = tuple(size - 1 for size in kernel.grid)

    execution = conformance.run(kernel, *storage, blocks=[(0, 0, 0), *other_blocks, last])

    assert (output[-32:, -32:] == a @ b).all()
    for name, flat in zip(("output", "left", "right"), storage, strict=True):
        assert (execution.reach[name].first, execution.reach[name].end) == (0, flat.nbytes), name


@each_orientation
@given(data=st.data())
def test_matmul_stays_in_its_buffers(orientation, data):
    shape = data.draw(strategies.admitted_matmul_shapes([orientation]))
    # Addresses grow with the stage, so the first and the last two stand for up to 50,000.
    stages = sorted({0, max(shape.stage_count - 2, 0), shape.stage_count - 1})
    image = encode_program(generate(shape, stages))
    template = build(Shape(32, 32, 32, orientation))
    kernel = replace(template, image=image, grid=shape.grid, contract=MatmulContract(shape))
    block = data.draw(st.tuples(*(edgy(0, size - 1) for size in shape.grid)))
    assert_last_tile_is_right(kernel, [block])


@each_orientation
@pytest.mark.parametrize(
    ("m", "n", "k", "groups"),
    [
        (16384, 262112, 64, None),
        (1398080, 3072, 32, None),
        (1024, 1024, 64, 4095),
        (32, 2048, 32, 65535),
    ],
)
def test_the_last_tile_of_the_largest_products(orientation, m, n, k, groups):
    """Each output is within a thousandth of 16 GiB, the most that a word index can reach."""
    assert_last_tile_is_right(rk.build_matmul(m, n, k, orientation=orientation, groups=groups))


@for_each("variant", VARIANTS, "softmax {}".format)
def test_the_last_row_of_the_largest_softmax(variant):
    width, backward = VARIANTS[variant].width, VARIANTS[variant].backward
    kernel = rk.build_softmax(variant, rows=2**32 // width, allow_unmasked_rows=True)
    storage, (output, *inputs) = sparse_buffers(kernel)
    for each in inputs:
        each[-1] = 1

    execution = conformance.run(kernel, *storage, blocks=[0, kernel.grid[0] - 1])

    assert (output[-1] == (1 - width if backward else 1 / width)).all()
    assert {reach.end for reach in execution.reach.values()} == {2**34}


@pytest.mark.subject("scatter")
@given(width=edgy(1, 1024, near=(32, 256)), rows=edgy(1, 2**22))
def test_scatter_reaches_its_last_row(width, rows):
    destination_rows = 2**32 // width
    kernel = rk.build_scatter(rows, width, destination_rows)
    (flat_destination, flat_source, _), (destination, source, _) = sparse_buffers(kernel)
    ids = np.zeros(rows, np.uint32)
    source[-1], ids[-1] = np.arange(width) + 1, destination_rows - 1

    execution = conformance.run(kernel, flat_destination, flat_source, ids, blocks=[rows - 1])

    assert (destination[-1] == source[-1]).all()
    assert execution.reach["destination"].end == flat_destination.nbytes


@pytest.mark.subject("update")
@given(elements=edgy(1, 2**32, near=(256, 2**29, 2**31)))
def test_the_update_stops_at_its_last_element(elements):
    kernel = rk.build_gradient_update(elements)
    (parameters, momentum, gradient), _ = sparse_buffers(kernel)
    parameters[-1], momentum[-1], gradient[-1] = 10, 4, 1

    execution = conformance.run(
        kernel, parameters, momentum, gradient, 0.5, 2, blocks=[kernel.grid[0] - 1]
    )

    assert (parameters[-1], momentum[-1]) == (4, 3)
    assert {reach.end for reach in execution.reach.values()} == {8 * elements}
