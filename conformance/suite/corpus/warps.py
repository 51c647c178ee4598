"""The answers to warps.cu."""

import numpy as np

from conformance.suite.corpus.checking import blank, each, expect, expect_table, random_bits

THREADS = np.arange(64)


def across(operation, values, group=32):
    """A reduction over each warp, or each larger group, as every one of its threads sees it."""
    return operation.reduce(values.reshape(-1, group), axis=1).repeat(group)


def ballot(flags):
    return across(np.add, flags.astype(np.int64) << np.arange(len(flags)) % 32)


def shuffles(launch, rng):
    wide, sources = random_bits(rng, np.int64, 64), rng.integers(0, 64, 64, np.int32)
    x, i = wide.astype(np.int32), THREADS
    origins = [i // 32 * 32 + 5, i // 32 * 32 + sources % 32, i // 8 * 8 + sources % 8]
    origins += [
        i - 3 * (i % 32 >= 3),
        i - (i % 16 >= 1),
        i + 7 * (i % 32 < 25),
        i + 2 * (i % 4 < 2),
    ]
    expect_table(launch, np.int64, [wide, sources], [*x[np.array(origins)], wide[i ^ 21]])


def votes(launch, rng):
    def peers(keys):
        return [ballot(keys == key)[thread] for thread, key in enumerate(keys)]

    ranges = [(1, 5), (-4, 1), (-3, 4), (0, 3)]
    x = np.concatenate([rng.integers(*bounds, 32, np.int32) for bounds in ranges])
    positive = across(np.logical_and, x > 0)
    alike = positive | across(np.logical_and, x <= 0)
    rows = [ballot(x & 1), across(np.logical_or, x < 0), positive, alike]
    rows += [peers(x), peers(2 * x + np.arange(128) // 16 % 2), alike * 0xFFFFFFFF, alike]
    expect_table(launch, np.uint32, [x], rows)


def warp_reductions(launch, rng):
    x = random_bits(rng, np.uint32, 128)
    rows = [across(np.add, x)]
    rows += [across(f, x.view(t)) for t in ("u4", "i4") for f in (np.minimum, np.maximum)]
    rows += [across(np.bitwise_and, x | 0xFF0), across(np.bitwise_or, x & 0xFF0)]
    expect_table(launch, np.uint32, [x], [*rows, across(np.bitwise_xor, x)])


def block_votes(launch, rng):
    x = rng.integers(8, 99, 3 * 96, np.int32)
    x[70], x[96 + 40] = 7, 0  # One thread of one warp decides each vote.
    counted = [(np.add, x & 1), (np.logical_and, x > 0), (np.logical_or, x == 7)]
    expect_table(launch, np.int32, [x], [across(*pair, 96) for pair in counted], block=96)


def partial_masks(launch, rng):
    xs, results = rng.integers(-99, 99, (2, 32), np.int32), []
    for warp in xs:
        odd, even = warp[warp % 2 == 1], warp[warp % 2 == 0]
        results += [odd[0] + odd.sum() if x % 2 else even[-1] + np.sum(even > 0) for x in warp]
    expect_table(launch, np.int32, [xs], [results, np.take(results, THREADS ^ 1)])


def compaction(launch, rng):
    xs, out, count = rng.integers(-9, 9, 205, np.int32), blank(205, np.int32), blank(1, np.int32)
    kept = xs[xs > 0]
    wanted = [*kept, *out[len(kept) :]]
    launch(out, count, xs, np.int32(205), grid=1, block=32)
    expect(out, wanted)
    expect(count, [len(kept)])


def nested_branches(launch, rng):
    def follow(i):
        total = 0
        for a in range(xs[i] & 7):
            if xs[i] >> (a + 3) & 1:
                continue
            for b in range(a, 6):
                y = xs[(i + b) % len(xs)]
                if y % 5 == 0:
                    break
                if y % 31 == 0:
                    return -total
                total += y // 3 if y & 1 else a * b
        return total

    xs, out = rng.integers(0, 1000, 83, np.int32), blank(83, np.int32)
    xs[10::20] = 31 * 7
    launch(out, xs, np.int32(83), grid=2, block=64)
    expect(out, [follow(i) for i in range(83)])


def collatz(launch, rng):
    def steps(x):
        return 0 if x == 1 else 1 + steps(3 * x + 1 if x % 2 else x // 2)

    starts = np.uint32([1, 2**31, 159487, *rng.integers(1, 100, 61)])  # The third passes 2**32.
    counts = each(steps, starts)
    expect_table(launch, np.int32, [starts], [counts, across(np.add, counts)])


def interpreter(launch, rng):
    operations = {
        0: lambda a, b: (a + b, b),
        1: lambda a, b: (a * 2654435761, b),
        2: lambda a, b: (a, a ^ b),
        3: lambda a, b: (a >> 3 | a << 29, b),
        4: lambda a, b: (a, b + a.bit_count()),
        5: lambda a, b: (max(a, b), b),
        6: lambda a, b: (a // (b | 1), b),
        7: lambda a, b: (a - 77, ~b),
        8: lambda a, b: (a - 77, b),
        9: lambda a, b: (a, a % 1001),
        10: lambda a, b: (int(f"{a:032b}"[::-1], 2), b),
        11: lambda a, b: (a, b * (a | 1)),
        12: lambda a, b: (a + 1, b),
    }

    def follow(thread):
        state = thread, 1
        for code in programs[thread]:
            state = [value % 2**32 for value in operations[code](*state)]
        return state

    programs = rng.integers(0, 13, (64, 9), np.uint8)
    rows = np.transpose([follow(thread) for thread in range(64)])
    expect_table(launch, np.uint32, [programs, np.int32(9)], rows)


def jump_table(launch, rng):
    x = rng.integers(-999, 999, 64, np.int32)
    results = np.choose(x & 3, [x + 100, x * 7, ~x, x >> 1])
    expect_table(launch, np.int32, [x], [results, results[THREADS ^ 1]])


def nested_calls(launch, rng):
    def digit_sums(base):
        return np.array([sum(int(digit, base) for digit in np.base_repr(x, base)) for x in xs])

    xs = random_bits(rng, np.uint32, 64) >> rng.integers(0, 32, 64, np.uint32)
    first = np.where(xs & 1, digit_sums(10), digit_sums(16))
    rows = [first, np.where(xs & 1, digit_sums(7), -1), across(np.add, first)]
    expect_table(launch, np.int32, [xs], rows)


def uniform_loops(launch, rng):
    matrix, seed, sums, hashes = random_bits(rng, np.uint32, (9, 200)), 0xDEADBEEF, [], []
    for block in range(2):
        total, h = np.zeros(32, np.uint32), seed + block
        for r in range(block, 9, 2):
            extra = h.bit_count() + (11 if r < 3 else 32 - h.bit_length())
            h = ((h ^ h >> 15) * 0x2C1B3C6D + extra) % 2**32
            for c in range(0, 160, 32):
                total += matrix[r, c : c + 32] * np.uint32((h + c) % 2**32)
        sums += total.tolist()
        hashes += [h] * 32
    args = [matrix, np.int32(9), np.int32(160), np.int64(200), np.uint32(seed)]
    expect_table(launch, np.uint32, args, [sums, hashes], block=32)
