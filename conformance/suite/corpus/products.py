"""Operands for the kernels that use products.cuh, with the products that they should give.

Every sum is exact, even in the 13 bits of Ada's FP8. ml_dtypes says what the narrow types hold.
"""

from itertools import combinations, permutations

import numpy as np

from conformance.suite.corpus.checking import Near, expect, random_bits
from reference_kernels.model.contract import dtype_named

_MATRICES = [(name, "u1", 512) for name in ("a", "bt", "c")]
OPERANDS = np.dtype([*_MATRICES, *((name, "u4", (8, 4)) for name in ("metadata", "sa", "sb"))])

_FLOATS = {
    "f16": "float16", "bf16": "bfloat16", "tf32": "float32", "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2", "e3m2": "float6_e3m2fn", "e2m3": "float6_e2m3fn",
    "e2m1": "float4_e2m1fn", "ue8m0": "float8_e8m0fnu", "ue4m3": "float8_e4m3fn",
}  # fmt: skip


def float_type(name):
    """By its name in PTX."""
    return dtype_named(_FLOATS[name])


def width_of(kind):
    """`e2m1x2` is FP4 with two to a byte."""
    if kind in _FLOATS:
        return 8 * float_type(kind).itemsize
    return 4 if kind == "e2m1x2" else int(kind[1:])


def draw_values(rng, kind, shape):
    if kind in ("e3m2", "e2m3", "e2m1", "e2m1x2"):
        codes = rng.integers(0, 16 if kind.startswith("e2m1") else 64, shape, np.uint8)
        return codes.view(float_type(kind[:4])).astype(float)
    if kind in _FLOATS:
        return rng.integers(-4, 5, shape)
    return rng.integers(0, 2 ** width_of(kind), shape) - (kind[0] == "s") * 2 ** (
        width_of(kind) - 1
    )


def bytes_of(values, kind):
    if kind.removesuffix("x2") in _FLOATS:
        values = values.astype(float_type(kind.removesuffix("x2"))).view(np.uint8)
        if kind != "e2m1x2":
            return values.ravel() << (2 if kind == "e2m1" else 0)
    bits = values[..., None] >> np.arange(width_of(kind)) & 1
    return np.packbits(bits.astype(np.uint8), axis=None, bitorder="little")


class Product:
    """Random operands of the shape m by 8 by k. Words that the product must ignore are junk."""

    def __init__(self, rng, m, k, a_type, b_type=None, c_type=np.float32):
        self._rng, self._types = rng, (a_type, b_type or a_type)
        self.a, self.bt = draw_values(rng, a_type, (m, k)), draw_values(rng, self._types[1], (8, k))
        self.c = rng.integers(-99, 99, (m, 8)).astype(c_type)
        self._held = self.a
        self._record = random_bits(rng, np.uint8, OPERANDS.itemsize).view(OPERANDS)[0]
        self._factors = 1, 1

    def sparse(self, selector=0, *, ordered=True):
        """Each chunk of A has four parts, of which it keeps two. A TF32 is two parts."""
        width = width_of(self._types[0])
        size = {32: 2, 16: 4, 8: 4, 4: 8}[width]
        pairs = [*(combinations if ordered else permutations)(range(4), 2)]
        chunks = self.a.shape[1] // size
        kept = self._rng.choice([(0, 1), (2, 3)] if width == 32 else pairs, (16, chunks))
        if width == 32:
            columns = kept[..., :1] // 2
        else:
            columns = (kept[..., None] * (size // 4) + np.arange(size // 4)).reshape(16, chunks, -1)
        columns = (columns + size * np.arange(chunks)[:, None]).reshape(16, -1)
        self._held, self.a = np.take_along_axis(self.a, columns, 1), np.zeros_like(self.a)
        np.put_along_axis(self.a, columns, self._held, 1)

        lanes = chunks // 4
        words = self._record["metadata"][:, selector * lanes :][:, :lanes]
        words[:] = 0
        for row, chunk in np.ndindex(16, chunks):
            if width >= 16:
                lane, place = chunk // 4, row // 8 * 4 + chunk % 4
            else:
                lane, place = chunk // 8 * 2 + row // 8, chunk % 8
            words[row % 8, lane] |= int(kept[row, chunk] @ [1, 4]) << 4 * place
        return self

    def scaled(self, kind, count, a_byte=0, a_lanes=0, b_byte=0, b_lane=0):
        choices = [0.5, 1, 2] if kind == "ue8m0" else [0, 0.5, 0.75, 1, 1.5]
        of_a, of_b = (self._rng.choice(choices, (lines, count)) for lines in (16, 8))
        sa, sb = (self._record[name].view(np.uint8).reshape(8, 4, 4) for name in ("sa", "sb"))
        for words, byte, scales in (
            (sa[:, 2 * a_lanes], a_byte, of_a[:8]),
            (sa[:, 2 * a_lanes + 1], a_byte, of_a[8:]),
            (sb[:, b_lane], b_byte, of_b),
        ):
            words[:, byte : byte + count] = bytes_of(scales, kind).reshape(8, count)
        self._factors = [each.repeat(self.a.shape[1] // count, 1) for each in (of_a, of_b)]
        return self

    def record(self):
        a, bt = map(bytes_of, (self._held, self.bt), self._types)
        for name, data in (("a", a), ("bt", bt), ("c", self.c.ravel().view(np.uint8))):
            self._record[name][: len(data)] = data
        return self._record

    def wanted(self):
        return self.c + (self.a * self._factors[0]) @ (self.bt * self._factors[1]).T

    def result_in(self, record):
        return record["c"].view(self.c.dtype)[: self.c.size].reshape(self.c.shape)


class Saturating(Product):
    def __init__(self, rng, *shape_and_types):
        super().__init__(rng, *shape_and_types, c_type=np.int32)
        self.c = rng.choice(np.int32([-(2**31), 0, 2**31 - 1]), self.c.shape)

    def wanted(self):
        return super().wanted().clip(-(2**31), 2**31 - 1)


def expect_products(launch, *products):
    __tracebackhide__ = True
    records = np.array([each.record() for each in products], OPERANDS)
    launch(records.view(np.uint32), grid=1, block=32)
    for at, (each, record) in enumerate(zip(products, records, strict=True)):
        # PTX does not say which sign a zero has.
        expect(each.result_in(record), Near(each.wanted(), 0), f"product {at}")
