"""The answers to mbarriers.cu."""

import numpy as np

from conformance.suite.corpus.checking import blank, expect, random_bits, since


def _rearranged(launch, rng, sources):
    xs, out = random_bits(rng, np.int32, 64), blank(len(sources), np.int32)
    launch(out, xs, grid=1, block=64)
    expect(out, xs[sources])


def dropping_out(launch, rng):
    _rearranged(launch, rng, 63 - (np.arange(32) ^ 5))


def pending_counts(launch, rng):
    out = blank(32, np.int32)
    launch(out, grid=1, block=32)
    expect(np.sort(out), 1000 - 3 * np.arange(32)[::-1])


def copies_that_arrive(launch, rng):
    _rearranged(launch, rng, 63 - np.arange(64))


@since(90)
def arrivals_and_bytes(launch, rng):
    out = blank(8, np.int32)
    launch(out, grid=1, block=1)
    expect(out, np.array([0, 0, 0, 0, 0, 1, 0, 1]))


@since(90)
def waits_with_a_limit(launch, rng):
    _rearranged(launch, rng, np.arange(64) ^ 32)


@since(90)
def bulk_copy_by_each_lane(launch, rng):
    _rearranged(launch, rng, np.arange(64) ^ 60)
