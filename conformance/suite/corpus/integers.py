"""The answers to integers.cu."""

import zlib

import numpy as np

from conformance.suite.corpus.checking import (
    blank,
    cast,
    each,
    expect,
    expect_table,
    integer_operands,
    random_bits,
    unbounded,
    wrap,
)


def sign_extend(x, bits):
    return (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def quotient(a, b):
    """C's, which rounds towards zero."""
    return abs(a) // abs(b) * np.sign(a * b)


def remainder(a, b):
    return a - quotient(a, b) * b


def reverse_bits(x, bits):
    return int(f"{x:0{bits}b}"[::-1], 2)


def int_arithmetic(launch, rng):
    operands = integer_operands(rng, np.uint32)
    (a, b, c), (x, y, _) = unbounded(operands), cast(operands, np.int32)
    rows = [a + b, a - b - c, -a, a * b + c, a * 8 + b, a * 1000003 - 7, a * b >> 32, x * y >> 32]
    rows += [np.minimum(a, b), np.maximum(a, b), np.minimum(x, y), np.maximum(x, -5), abs(x >> 1)]
    rows += [sign_extend(a, 24) * sign_extend(b, 24), (a % 2**24) * (b % 2**24)]
    expect_table(launch, np.uint32, operands, [*rows, (x + y) // 2, (a + b + 1) // 2])


def logic_and_shifts(launch, rng):
    operands = integer_operands(rng, np.uint32)
    operands[2, ::2] %= 40
    a, b, c = unbounded(operands)
    n, clamped, both = c % 32, np.minimum(c, 32), b << 32 | a
    rows = [a & ~b, a ^ b ^ c, (a & b) | (~a & c), ~(a | 0xFF00FF)]
    rows += [a << n, a >> n, sign_extend(a, 32) >> n]
    rows += [a >> 7 & 0x1FF, sign_extend(a >> 15, 12), 2**n - 1]
    rows += [both << n >> 32, both >> n, both << clamped >> 32, both >> clamped]
    expect_table(launch, np.uint32, operands, rows)


def bit_counts(launch, rng):
    def counts(x, bits):
        leading, first = bits - each(int.bit_length, x), each(int.bit_length, x & -x)
        return [each(int.bit_count, x), leading, first, each(reverse_bits, x, bits)]

    xs = integer_operands(rng, np.uint64)[1]
    xs[-64:] = [1 << k for k in range(64)]
    rows = counts(cast(xs, np.uint32), 32) + counts(unbounded(xs), 64)
    expect_table(launch, np.uint64, [xs], rows)


def packed_bytes(launch, rng):
    def parts(words, dtype):
        return words.view(dtype).reshape(len(words), -1).astype(np.int64)

    def pack(values, dtype):
        return np.ascontiguousarray(values, dtype).view(np.uint32).ravel()

    a, b, c = integer_operands(rng, np.uint32)
    a_bytes, b_bytes = parts(a, "u1"), parts(b, "u1")
    selectors = c[:, None] >> np.arange(0, 16, 4) & 7
    rows = [
        pack(np.take_along_axis(np.hstack([a_bytes, b_bytes]), selectors, 1), "u1"),
        a.byteswap(),
        c + (a_bytes * b_bytes).sum(1),
        c + (parts(a, "i1") * parts(b, "i1")).sum(1),
        c + (parts(a, "i2") * parts(b, "i1")[:, :2]).sum(1),
        c + (parts(a, "u2") * b_bytes[:, 2:]).sum(1),
        c + abs(parts(a, "i4") - parts(b, "i4")).sum(1),
        c + abs(parts(a, "u4") - parts(b, "u4")).sum(1),
        abs(a_bytes - b_bytes).sum(1),
        pack(abs(a_bytes - b_bytes), "u1"),
        pack((a_bytes + b_bytes) % 256, "u1"),
        pack(np.maximum(parts(a, "i2"), parts(b, "i2")), "i2"),
    ]
    expect_table(launch, np.uint32, [a, b, c], rows)


def long_arithmetic(launch, rng):
    operands = integer_operands(rng, np.uint64)
    (a, b, c), (x, y, _) = unbounded(operands), cast(operands, np.int64)
    n = c % 64
    rows = [a + b + c, a - b, -a, a * b + c, a * 16 + b, a * b >> 64, x * y >> 64]
    rows += [(a % 2**32) * (b % 2**32) + c, sign_extend(a, 32) * sign_extend(b, 32)]
    rows += [np.minimum(a, b), np.maximum(x, y), abs(x >> 1)]
    expect_table(launch, np.uint64, operands, [*rows, a << n, a >> n, x >> n, a << 13 | a >> 51])


def carry_chains(launch, rng):
    low = integer_operands(rng, np.uint64)[:2]
    high = np.roll(integer_operands(rng, np.uint64)[:2], 60, axis=1)
    high[1, ::3] = high[0, ::3]
    a, b = unbounded(high) << 64 | unbounded(low)
    rows = [half for x in (a + b, a - b, a * b, a >> b % 128) for half in (x, x >> 64)]
    rows += [a < b, sign_extend(a, 128) < sign_extend(b, 128)]
    expect_table(launch, np.uint64, np.stack([low, high], axis=-1), rows)


def narrow_integers(launch, rng):
    operands = [integer_operands(rng, t)[k % 2] for k, t in enumerate(["i1", "u1", "i2", "u2"])]
    a, b, c, d = map(unbounded, operands)
    rows = [cast(a + b, "i1"), cast(a * b, "u1"), cast(c * a, "i2"), cast(d - c, "u2")]
    rows += [c >> b % 16, cast(d << b % 16, "u2"), np.minimum(a, c), cast(d, "i1") > a]
    rows += [np.clip(c, 0, 255), d // (b | 1), remainder(c, a | 1), b // 3]
    expect_table(launch, np.int32, operands, rows)


def _divide(launch, rng, signed, unsigned):
    dividends, divisors, _ = integer_operands(rng, signed)
    overflows = (dividends == np.iinfo(signed).min) & (divisors == -1)
    divisors[(divisors == 0) | overflows] = -3
    x, y = unbounded(dividends), unbounded(divisors)
    a, b = cast(x, unsigned), cast(y, unsigned)
    rows = [quotient(x, y), remainder(x, y), a // b, a % b]
    rows += [quotient(x, 7), remainder(x, 16), a // 1000]
    expect_table(launch, signed, [dividends, divisors], rows)


def divide_int(launch, rng):
    _divide(launch, rng, np.int32, np.uint32)


def divide_long(launch, rng):
    _divide(launch, rng, np.int64, np.uint64)


def predicates(launch, rng):
    x, y, _ = integer_operands(rng, np.int64)
    a, b = x.astype(np.int32), y.astype(np.int32)
    p, q, r, s = a < b, a.view("u4") >= b.view("u4"), x > y, x.view("u8") <= y.view("u8")
    t = a & 4 != 0
    rows = [p, q, r, s, x == y, a != b, p & q | r, p ^ s ^ t, np.where(q | t, b, a)]
    rows += [np.where(r & ~t, 17, a), np.sign(a), np.sum([p, q, r, s], axis=0)]
    expect_table(launch, np.int32, [x, y], rows)


def gcd(launch, rng):
    a, b, _ = integer_operands(rng, np.uint32, 171)
    out = blank(171, np.uint32)
    launch(out, a, b, np.int32(171), grid=3, block=64)
    expect(out, np.gcd(a, b))


def modular_power(launch, rng):
    bases, exponent, modulus = integer_operands(rng, np.uint32, 128)[1], 1003, 2**32 - 5
    args = [bases, np.uint32(exponent), np.uint32(modulus)]
    expect_table(launch, np.uint32, args, [each(pow, bases, exponent, modulus)])


def philox(launch, rng):
    seed = int(rng.integers(2**63))
    x, y, z, w = unbounded(np.arange(64)), 0, 0, 0
    for k in range(10):
        p, q = 0xD2511F53 * x, 0xCD9E8D57 * z
        k0, k1 = seed + k * 0x9E3779B9, (seed >> 32) + k * 0xBB67AE85
        x, y, z, w = (word % 2**32 for word in (q >> 32 ^ y ^ k0, q, p >> 32 ^ w ^ k1, p))
    out = blank((64, 4), np.uint32)
    launch(out, np.uint64(seed), grid=2, block=32)
    expect(out.T, [x, y, z, w])


def checksums(launch, rng):
    starts = wrap(np.cumsum([0, 0, *rng.integers(0, 30, 63)]), np.int32)
    text = random_bits(rng, np.uint8, starts[-1])
    pieces = [piece.tobytes() for piece in np.split(text, starts[1:-1])]
    rows = [list(map(checksum, pieces)) for checksum in (zlib.crc32, zlib.adler32)]
    expect_table(launch, np.uint32, [text, starts], rows)
