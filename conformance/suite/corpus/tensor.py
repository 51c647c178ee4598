"""The answers to tensor.cu. Operands are small integers, so every product is exact."""

import numpy as np

from conformance.suite.corpus.checking import Near, blank, expect, expect_table, random_bits, since
from conformance.suite.corpus.ieee import DOUBLE, DOWN, UP, bfloat_bits


def _product(launch, rng, shape, encode, accumulator, *scalars):
    m, n, depth = shape
    a, bt = rng.integers(-8, 9, (m, depth)), rng.integers(-8, 9, (n, depth))
    c = rng.integers(-99, 99, (m, n)).astype(accumulator)
    wanted = c + a @ bt.T
    launch(c, encode(a), encode(bt), *scalars, grid=1, block=32)
    expect(c, Near(wanted, 0))  # PTX does not say which sign a zero has.


def wmma_half(launch, rng):
    _product(launch, rng, (16, 16, 48), np.float16, np.float32, np.int32(48))


def wmma_half_accumulator(launch, rng):
    a, b, c = rng.integers(-8, 9, (3, 16, 16))
    out = c.astype(np.float16)
    launch(out, a.astype(np.float16), b.astype(np.float16), grid=1, block=32)
    expect(out, Near(c + a @ b, 0))


def wmma_bfloat(launch, rng):
    _product(launch, rng, (16, 16, 16), bfloat_bits, np.float32)


def wmma_tf32(launch, rng):
    # Rounding to TF32 restores the integers, where truncating would not.
    _product(launch, rng, (16, 16, 8), lambda x: np.float32(x * (1 - 2**-14)), np.float32)


def wmma_int8(launch, rng):
    _product(launch, rng, (16, 16, 16), np.int8, np.int32)


def mma_m16n8k16(launch, rng):
    _product(launch, rng, (16, 8, 16), np.float16, np.float32)


def mma_m16n8k8(launch, rng):
    _product(launch, rng, (16, 8, 16), np.float16, np.float32)


def mma_int8(launch, rng):
    a, bt = random_bits(rng, np.int8, (16, 32)), random_bits(rng, np.uint8, (8, 32))
    c = rng.integers(-(10**6), 10**6, (16, 8), np.int32)
    wanted = c + a.astype(int) @ bt.T
    launch(c, a, bt, grid=1, block=32)
    expect(c, wanted)


def mma_int8_saturating(launch, rng):
    a, bt = random_bits(rng, np.int8, (2, 8, 16))
    c = rng.choice(np.int32([-(2**31), 0, 2**31 - 1]), (8, 8))
    wanted = np.clip(c + a.astype(int) @ bt.T, -(2**31), 2**31 - 1)
    launch(c, a, bt, grid=1, block=32)
    expect(c, wanted)


def mma_double(launch, rng):
    _product(launch, rng, (8, 8, 4), np.float64, np.float64)


def mma_double_rounded(launch, rng):
    c, (a, bt) = rng.normal(size=(8, 8)), rng.normal(size=(2, 8, 4))
    out, down, up = blank((2, 8, 8), np.float64), -c, c
    launch(out, c, a, bt, grid=1, block=32)
    for x, y in zip(-a.T[..., None], abs(bt.T), strict=True):
        down, up = DOUBLE.fma(x, y, down, DOWN), DOUBLE.fma(x, y, up, UP)
    expect(out, [down, up])


@since(90)
def mma_double_shapes(launch, rng):
    a, bt, c = (rng.integers(-99, 99, shape) * 1.0 for shape in ((16, 16), (8, 16), (16, 8)))
    wanted = c + sum(a[:, :k] @ bt[:, :k].T for k in (4, 8, 16))
    launch(c, a, bt, grid=1, block=32)
    expect(c, Near(wanted, 0))


def move_matrix(launch, rng):
    matrix, out = random_bits(rng, np.uint16, (8, 8)), blank((8, 8), np.uint16)
    launch(out, matrix, grid=1, block=32)
    expect(out, matrix.T)


def load_matrices(launch, rng):
    data = random_bits(rng, np.uint16, (32, 8))
    matrices = data[::-1].reshape(4, 8, 8)
    plain, turned = (m.copy().reshape(4, 64).view(np.uint32) for m in (matrices, matrices.mT))
    expect_table(launch, np.uint32, [data], [*plain, *turned, *turned[:2], plain[0]], block=32)


def async_widths(launch, rng):
    data = random_bits(rng, np.uint32, 256)
    rows = [row for width in (1, 2, 4) for row in data[: 64 * width].reshape(64, width)[::-1].T]
    expect_table(launch, np.uint32, [data], rows)


def async_zero_fill(launch, rng):
    data, out = rng.integers(1, 256, (32, 16), np.uint8), blank((32, 16), np.uint8)
    sizes = rng.permutation(32).astype(np.int32) % 17
    launch(out, data, sizes, grid=1, block=32)
    expect(out, np.where(np.arange(16) < sizes[:, None], data, 0)[np.arange(32) ^ 1])


def pipelined_product(launch, rng):
    a, b = rng.integers(-8, 9, (16, 16 * 7)), rng.integers(-8, 9, (16 * 7, 16))
    c = blank((16, 16), np.float32)
    launch(c, a.astype(np.float16), b.astype(np.float16), np.int32(7), grid=1, block=32)
    expect(c, Near(a @ b, 0))
