"""The answers to vectors.cu. Floats are small integers, so a sum is exact in any order."""

import numpy as np

from conformance.suite.corpus.checking import blank, expect, random_bits, since
from conformance.suite.corpus.ieee import bfloat_bits, bfloat_values


@since(90)
def float_vector_atomics(launch, rng):
    xs, start = rng.integers(1, 99, (2, 64, 4)).astype(np.float32)
    sums, own = np.ones(6, np.float32), np.vstack([start, blank((64, 4), np.float32)])
    launch(sums, own, xs, grid=2, block=32)
    expect(sums, 1 + xs.sum(0)[[0, 1, 2, 3, 3, 0]])
    expect(own, np.vstack([start + xs, start]))


@since(90)
def half_vector_atomics(launch, rng):
    xs, start = rng.integers(1, 8, (32, 8)), rng.integers(1, 8, (32, 4))
    totals = np.vstack(
        [np.full((2, 8), 3, np.float16).view(np.uint16), bfloat_bits(np.full((2, 8), 3))]
    )
    found = np.vstack([start, start + 9]).astype(np.float16)
    launch(totals, found, xs.astype(np.float16), bfloat_bits(xs), grid=1, block=32)
    added = 3 + xs.sum(0)
    expect(totals[:2].view(np.float16), np.array([added, xs.min(0).clip(max=3)]))
    expect(bfloat_values(totals[2:]), np.array([added, xs.max(0).clip(min=3)]))
    expect(found, np.vstack([np.maximum(start, xs[:, :4]), start]))


@since(90)
def wide_swaps(launch, rng):
    cells, fresh = random_bits(rng, np.uint32, (6, 32, 4)), random_bits(rng, np.uint32, (32, 4))
    first, second = cells[:2].copy()
    # In every other cell, one word of the four differs.
    expected = first ^ (np.arange(32)[:, None] % 8 == 2 * np.arange(4) + 1)
    swapped = np.where((expected == first).all(1, keepdims=True), fresh, first)
    launch(cells, expected, fresh, grid=1, block=32)
    expect(cells, np.array([swapped, fresh, first, second, swapped, expected]))


@since(90)
def store_matrices(launch, rng):
    matrices, out = random_bits(rng, np.uint16, (4, 8, 8)), blank((7, 8, 8), np.uint16)
    fragments = matrices.reshape(4, 32, 2).transpose(1, 0, 2).copy()
    launch(out, fragments, grid=1, block=32)
    expect(out, np.array([*matrices, matrices[1].T, matrices[2].T, matrices[3]]))


@since(100)
def eight_words(launch, rng):
    xs, out = (random_bits(rng, np.uint32, (rows, 8)) for rows in (64, 128))
    some = out[64:].copy()
    some[:, [0, 2, 3, 5]] = xs[:, [1, 4, 6, 7]]
    launch(out, xs, grid=2, block=32)
    expect(out, np.vstack([xs[:, ::-1], some]))


@since(100)
def byte_matrices(launch, rng):
    rows, out = random_bits(rng, np.uint8, (32, 16)), blank((6, 32, 4, 4), np.uint8)
    launch(out, rows, grid=1, block=32)

    def elements(width):
        bits = np.unpackbits(rows, axis=1, bitorder="little")[:, : 16 * width]
        return bits.reshape(32, 16, width) @ (1 << np.arange(width))

    def dealt(matrix):
        """Eight rows of sixteen go to a register, with four neighbours to each lane."""
        return matrix.reshape(4, 32, 4).transpose(1, 0, 2)

    def turned(matrix):
        return matrix.reshape(2, 16, 16).transpose(0, 2, 1)

    loaded = [dealt(elements(width)) for width in (4, 6)]
    loaded += [dealt(turned(elements(width))) for width in (4, 6, 8)]
    expect(out[:5], np.array(loaded))
    # A register is a 16 by 8 matrix, laid out as an accumulator is, and is stored transposed.
    by_parts = loaded[-1].reshape(8, 4, 4, 2, 2)
    expect(out[5], by_parts.transpose(2, 1, 4, 3, 0).reshape(32, 4, 4))
