"""The answers to uniform.cu."""

import numpy as np

from conformance.suite.corpus.checking import (
    blank,
    each,
    expect,
    expect_table,
    integer_operands,
    random_bits,
    since,
)


def shuffles_in_each_arm(launch, rng):
    xs, out = random_bits(rng, np.int32, 32), blank((3, 32), np.int32)
    launch(out, xs, np.full(32, 3, np.int32), grid=1, block=32)
    x, y = xs.copy(), np.ones(32, np.int32)
    for _ in range(3):
        x[1::2], y[::2] = x[::2] + y[::2], 3 * x[1::2]
    expect(out[2], x + y)


def uniform_switch(launch, rng):
    xs, out = rng.integers(1, 2**31, (10, 32)).astype(np.int32), blank((10, 32), np.int32)
    launch(out, xs, np.int32(-1), np.int64(-(5 << 40) - 3), grid=10, block=32)
    first, reverse = xs[0], np.vectorize(lambda x: int(f"{x:032b}"[::-1], 2))
    wanted = [first, xs[1] * xs[1], reverse(xs[2]), first[xs[3] & 7], xs[4] - 3]
    wanted += [np.full(32, 2**64 - (5 << 40) - 3 >> 33), np.full(32, first[0] // 3)]
    wanted += [each(int.bit_count, xs[7].tolist()) - 1, first[9] ^ xs[8], xs[9]]
    expect(out, np.array(wanted))


def many_uniform_values(launch, rng):
    xs, weights = random_bits(rng, np.int32, (2, 32)), random_bits(rng, np.int32, 64)
    out = blank((2, 32), np.int32)
    launch(out, xs, weights.tobytes(), np.int32(2), grid=2, block=32)
    for step in range(128):
        xs = (xs ^ weights[step % 64] * np.int32([[3], [4]])) * 5 + step // 64
    expect(out, xs)


@since(90)
def election(launch, rng):
    """PTX does not say which lane it is."""
    table = blank((2, 2, 16), np.int32)
    launch(table, grid=1, block=32)
    is_chosen, chosen = table
    expect(is_chosen.sum(1), np.ones(2, int))
    expect(chosen, np.repeat(np.flatnonzero(is_chosen), 16).reshape(2, 16))


@since(90)
def launch_without_clusters(launch, rng):
    weights, table = random_bits(rng, np.int32, 64), blank((8, 3, 64), np.int32)
    launch(table, weights.tobytes(), grid=3, block=64, shared_bytes=48)
    rows = [np.arange(3)[:, None], 3, 0, 1, 0, 1, 48, weights]
    expect(table, np.array([np.broadcast_to(row, (3, 64)) for row in rows]))


@since(90)
def packed_extrema(launch, rng):
    a, b, c = (row.copy() for row in integer_operands(rng, np.uint32))
    x, y, z = (row.view(np.int16) for row in (a, b, c))
    rows = [
        np.minimum(x, y).view(np.uint32),
        (x <= y)[1::2],
        (x <= y)[::2],
        (x - y).view(np.uint32),
    ]
    rows += [(a.view(np.int8) - b.view(np.int8)).view(np.uint32)]
    rows += [np.minimum(a.view(np.int8), b.view(np.int8)).view(np.uint32)]
    rows += [np.array([a, b, c]).view(np.int32).max(0).clip(0), np.minimum(a + b, c)]
    rows += [np.maximum(x + y, z).clip(0).view(np.uint32)]
    expect_table(launch, np.uint32, (a, b, c), rows)
