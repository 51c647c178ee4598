"""The answers to clusters.cu."""

import math

import numpy as np

from conformance.subjects.mapping import tensor_map
from conformance.suite.corpus.checking import blank, expect, random_bits, since


@since(90)
def places_in_clusters(launch, rng):
    grid = 6, 2, 4
    blocks = np.indices(grid[::-1]).reshape(3, -1).T[:, ::-1]
    for cluster in (None, (1, 1, 1), (3, 1, 2), (2, 2, 2)):
        out, size = blank((len(blocks), 14), np.uint32), np.array(cluster or (1, 1, 1))
        launch(out, grid=grid, block=32, cluster=cluster)
        wanted = [
            [
                *within,
                *size,
                *which,
                *(grid // size),
                within @ np.cumprod([1, *size[:2]]),
                math.prod(size),
            ]
            for which, within in (np.divmod(block, size) for block in blocks)
        ]
        expect(out, np.array(wanted), f"the table for clusters of {cluster}")


@since(90)
def distributed_histogram(launch, rng):
    xs = rng.integers(0, 64, (2, 4, 64), np.int32)
    bins, rows = blank((2, 64), np.int32), blank(xs.shape, np.int32)
    launch(bins, rows, xs, grid=8, block=64)
    expect(bins, np.array([np.bincount(each.ravel(), minlength=64) for each in xs]))
    before, ranks = np.roll(xs, 1, axis=1), np.arange(4)[:, None]
    expect(rows, before[..., ::-1] + 1000 + 10_000 * ranks + 100_000 * before)


@since(90)
def split_cluster_barrier(launch, rng):
    xs, out = rng.integers(0, 1000, 128, np.int32), blank(128, np.int32)
    launch(out, xs, grid=4, block=64)
    expect(out, xs[np.arange(128) ^ 1] - xs[np.arange(128) ^ 32])


@since(90)
def stores_that_count(launch, rng):
    xs, out = random_bits(rng, np.uint32, (2, 32, 4)), blank((5, 2, 32), np.uint32)
    launch(out, xs, grid=2, block=32)
    x, y, z, w = np.moveaxis(xs[::-1], 2, 0)
    totals = np.tile(np.stack([w.sum(axis=1, dtype=np.uint32), w.max(axis=1)], axis=1), 16)
    expect(out, np.array([y, w, x[:, ::-1], z[:, np.arange(32) ^ 1], totals]))


@since(90)
def copies_between_blocks(launch, rng):
    xs, out = random_bits(rng, np.uint32, (2, 32)), blank((2, 2, 32), np.uint32)
    launch(out, xs, grid=2, block=32)
    expect(out, np.array([xs[::-1], xs[::-1] + np.arange(32)]))


@since(90)
def multicast_loads(launch, rng):
    xs, tensor = random_bits(rng, np.uint32, (2, 32)), random_bits(rng, np.uint32, (4, 16))
    out = blank((2, 4, 32), np.uint32)
    launch(out, xs, tensor_map(tensor, (4, 8)), grid=4, block=32)
    expect(out[0], np.array([xs[0], np.full(32, 7), xs[0], xs[1]]))
    expect(out[1], np.tile(np.pad(tensor[1:, 4:12], ((0, 1), (0, 0))).ravel(), (4, 1)))
