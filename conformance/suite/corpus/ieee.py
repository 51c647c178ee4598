"""IEEE 754 arithmetic in any format and rounding mode, from exact fractions."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from conformance.suite.corpus.checking import each

MODES = NEAREST, TO_ZERO, UP, DOWN = round, math.trunc, math.ceil, math.floor


@dataclass(frozen=True)
class IeeeFormat:
    """Its operations take arrays or numbers, and give their results as float64."""

    precision: int
    max_exponent: int

    @property
    def largest(self):
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.max_exponent)

    def convert(self, x, mode=NEAREST):
        def one(x):
            return self._round(Fraction(x), mode) if x and math.isfinite(x) else x

        return each(one, x).astype(float)

    def fma(self, a, b, c, mode=NEAREST):
        def one(a, b, c):
            if not (math.isfinite(a) and math.isfinite(b)):
                return a * b + c
            if not math.isfinite(c):
                return c
            if exact := Fraction(a) * Fraction(b) + Fraction(c):
                return self._round(exact, mode)
            # Terms of opposite signs cancel to +0, unless rounding down.
            return -(-(a * b) - c) if mode is DOWN else a * b + c

        return each(one, a, b, c).astype(float)

    def add(self, a, b, mode=NEAREST):
        return self.fma(a, 1.0, b, mode)

    def multiply(self, a, b, mode=NEAREST):
        return self.fma(a, b, 0.0 if mode is DOWN else -0.0, mode)

    def divide(self, a, b, mode=NEAREST):
        def one(a, b):
            if a and b and math.isfinite(a) and math.isfinite(b):
                return self._round(Fraction(a) / Fraction(b), mode)
            return np.float64(a) / b

        return each(one, a, b).astype(float)

    def operands(self, rng, n=256):
        """Three rows: every pair of edges, then values near 1, then values of any size."""
        normal, ulp = 2.0 ** (1 - self.max_exponent), 2.0 ** (1 - self.precision)
        edges = [0, -0.0, 1, -1 - ulp, ulp / 2, normal * ulp, -normal * (1 - ulp), self.largest]
        edges += [math.inf, -math.inf, math.nan]
        pairs = np.array(list(product(edges, edges))).T
        exponents = rng.integers(-self.max_exponent - self.precision, self.max_exponent, (3, n))
        exponents[:, : 3 * n // 4] = rng.integers(-4, 4, (3, 3 * n // 4))
        signs = rng.choice([-1, 1], (3, n))
        operands = self.convert(np.ldexp(signs * rng.uniform(1, 2, (3, n)), exponents))
        operands[:2, : pairs.shape[1]] = pairs
        a, b, c = operands
        c[::5] = -self.multiply(a[::5], b[::5])  # Only a fused product leaves anything of these.
        c[1::7] = rng.choice(edges, len(c[1::7]))
        return operands

    def ties(self, rng, n):
        """Values halfway between two neighbours."""
        odd = rng.integers(2 ** (self.precision - 1), 2**self.precision, n) * 2 + 1
        return np.ldexp(odd * rng.choice([-1.0, 1.0], n), rng.integers(-8, 4, n) - self.precision)

    def _round(self, exact, mode):
        exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
        exponent -= abs(exact) < Fraction(2) ** exponent
        ulp = Fraction(2) ** (max(exponent, 1 - self.max_exponent) + 1 - self.precision)
        size = abs(mode(exact / ulp)) * ulp
        if size > self.largest:
            size = math.inf if mode in (NEAREST, UP if exact > 0 else DOWN) else self.largest
        return float(size) if exact > 0 else -float(size)


HALF, BFLOAT, SINGLE, DOUBLE = (
    IeeeFormat(11, 15),
    IeeeFormat(8, 127),
    IeeeFormat(24, 127),
    IeeeFormat(53, 1023),
)


def to_integer(xs, dtype, mode):
    """PTX's cvt: it saturates, and NaN gives 0, or only the top bit if either type has 64 bits."""
    limits = np.iinfo(dtype)
    top_bit = limits.min or 2 ** (limits.bits - 1)

    def one(x):
        if math.isnan(x):
            return top_bit if 64 in (limits.bits, 8 * xs.itemsize) else 0
        return mode(min(max(x, limits.min), limits.max))

    return each(one, xs)


def minimum(a, b):
    """A number beats a NaN, and -0 is less than +0."""
    return np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.fmin(a, b)))


def maximum(a, b):
    return -minimum(-a, -b)


def saturate(x):
    return np.where(x > 0, np.minimum(x, 1), 0)


def bfloat_bits(values):
    """Of values that BF16 holds exactly."""
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def bfloat_values(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)
