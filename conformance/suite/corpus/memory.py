"""The answers to memory.cu."""

from base64 import b64encode

import numpy as np

from conformance.suite.corpus.checking import blank, cast, expect, expect_table, random_bits

THREADS = np.arange(64)


def global_loads(launch, rng):
    data, at = random_bits(rng, np.uint8, 256), rng.integers(0, 256, 64, np.int32)
    rows = [data.view("i1")[at], data[at ^ 1], data.view("i2")[at // 2]]
    rows += [data.view("u2")[at // 2 ^ 1], data.view("i4")[at // 4], data.view("u4")[at // 4 ^ 1]]
    quads = np.bitwise_xor.reduce(data.view("u4").reshape(-1, 4), axis=1)
    expect_table(launch, np.int64, [data, at], [*rows, data.view("i8")[at // 8], quads[at // 16]])


def read_only_loads(launch, rng):
    global_loads(launch, rng)


def _reported(x):
    """What `Arrays` reports of an element that was set from `x`."""
    quad = [cast(x + k, np.uint32) for k in range(4)]
    narrow = [cast(x >> 4 * k, t) for k, t in enumerate(["i8", "i4", "i2", "u2", "i1", "u1"])]
    return quad + narrow


def global_widths(launch, rng):
    xs, at = random_bits(rng, np.int64, 64), rng.permutation(64).astype(np.int32)
    expect_table(launch, np.int64, [blank(64 * 34, np.uint8), xs, at], _reported(xs[at]))


def shared_widths(launch, rng):
    xs, at = random_bits(rng, np.int64, 64), rng.permutation(64).astype(np.int32)
    expect_table(launch, np.int64, [xs, at], _reported(xs[at]))


def local_widths(launch, rng):
    xs, at = random_bits(rng, np.int64, 64), rng.integers(0, 8, 64, np.int32)
    expect_table(launch, np.int64, [xs, at], _reported(xs ^ xs[(at - THREADS) % 8]))


def constant_widths(launch, rng):
    tables = np.array(
        [
            [-128, -1, 0, 127],
            [255, 128, 1, 0],
            [-32768, -2, 3, 32767],
            [65535, 32768, 5, 0],
            [-2000000000, -3, 7, 2000000000],
            [-(2**62), -4, 2**32, 9],
            [4321, 4321, -8765, -8765],
        ]
    )
    at = rng.integers(0, 4, 64, np.int32)
    rows = [*tables[:, at], np.full(64, tables[2, 1]), np.full(64, tables[5, 1])]
    expect_table(launch, np.int64, [at, np.int32(1)], rows)


def small_parameters(launch, rng):
    i, long = THREADS, int(rng.integers(-(2**62), 0))
    for flag in (False, True):
        args = [np.int8(-7), np.uint8(200), np.int16(-30000), np.bool_(flag), np.uint16(50000)]
        args += [np.int64(long), np.float32(2.5), np.float64(-1e10)]
        rows = [-7 * i, 200 + i, -30000 - i, i if flag else -i, 50000 ^ i, long + i]
        expect_table(launch, np.int64, args, [*rows, 5 * i // 2, -(10**10) * i])


def struct_parameter(launch, rng):
    fields = [("shift", "i1"), ("offset", "i2"), ("coefficients", "i4", 5), ("scale", "f8")]
    coefficients = rng.integers(-9, 10, 5)
    polynomial = np.zeros(1, np.dtype(fields, align=True))
    polynomial[0] = -20, -1234, coefficients, 0.3
    rows = [(np.polyval(coefficients, THREADS - 20) - 1234) * 0.3, coefficients[THREADS % 5]]
    expect_table(launch, np.float64, [polynomial[0]], rows)


def generic_pointers(launch, rng):
    def update(where, ints, shorts, longs):
        changed = 1100 + i, shorts - 100 - i, longs + ints
        return np.where(where, changed, (ints, shorts, longs))

    i, odd = THREADS, THREADS % 2 == 1
    arrays = [rng.integers(-9999, 9999, 64, dtype) for dtype in (np.int32, np.int16, np.int64)]
    wanted = update(~odd, *arrays)
    rows = [np.where(odd, -i, arrays[0]), *update(odd, -i, i, i << 32), odd]
    expect_table(launch, np.int64, arrays, rows)
    expect(np.array(arrays), wanted)


def base64(launch, rng):
    data, out = random_bits(rng, np.uint8, 3 * 150), blank(4 * 150, np.uint8)
    launch(out, data, np.int32(150), grid=2, block=32)
    expect(out, list(b64encode(data.tobytes())))


def cache_hints(launch, rng):
    data = rng.integers(-9999, 9999, (5, 64), np.int32)
    rows = [(data[0] + data[1])[::-1], (data[2] + data[3])[::-1], data[4]]
    expect_table(launch, np.int32, [data, blank(64, np.int32)], rows)


def dynamic_reverse(launch, rng):
    data = random_bits(rng, np.int32, (2, 301))
    wanted = data[:, ::-1].copy()
    launch(data, np.int32(301), grid=2, block=96, shared_bytes=4 * 301)
    expect(data, wanted)


def dynamic_beside_static(launch, rng):
    data, out = rng.integers(-9999, 9999, 80, np.int32), blank(80, np.int32)
    launch(out, data, grid=1, block=80, shared_bytes=4 * 80)
    expect(out, np.roll(data, -1) + np.arange(80) % 37 * 3)


def coordinates(launch, rng):
    indices = np.indices((2, 3, 2, 3, 4, 5)).reshape(6, -1)
    out = blank((12 * 60, 7), np.int32)
    launch(out, grid=(2, 3, 2), block=(5, 4, 3))
    expect(out.T, [*indices, np.arange(12 * 60) % 60 % 32])
