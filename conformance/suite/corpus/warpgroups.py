"""The answers to warpgroups.cu. The layouts are those that CUTLASS publishes."""

import numpy as np

from conformance.suite.corpus.bulk import swizzled
from conformance.suite.corpus.checking import Near, expect, only_on
from conformance.suite.corpus.products import Product, bytes_of, draw_values, width_of

_THREADS = np.arange(128)
_ROWS, _QUARTERS = _THREADS // 32 * 16 + _THREADS % 32 // 4, _THREADS % 4
_SUMS = {"f32": np.float32, "f16": np.float16, "s32": np.int32}


def laid_out(lines, swizzle, is_transposed):
    """Lines of bytes as shared memory holds them, and their descriptor but for its start.

    Both layouts are made of atoms of 8 rows, each as wide as the swizzle or else 16 bytes.
    """
    width = swizzle or 16
    matrix = lines.view(np.uint16).T.copy().view(np.uint8) if is_transposed else lines
    row, byte = np.indices(matrix.shape)
    across = 8 * width
    down = across * -(-matrix.shape[1] // width)
    image = np.zeros(-(-down * len(matrix) // 8 // 1024) * 1024, np.uint8)
    places = row // 8 * down + byte // width * across + row % 8 * width + byte % width
    image[swizzled(places, swizzle)] = matrix
    leading, stride = (down, across) if is_transposed and not swizzle else (across, down)
    return image, leading // 16 << 16 | stride // 16 << 32 | (0, 128, 64, 32).index(swizzle) << 62


class WarpgroupProduct:
    """Random operands of the shape 64 by n. A `selector` makes it sparse."""

    def __init__(self, rng, n, sums, a_type, b_type=None, selector=None):
        self._sums, self._b_type = _SUMS[sums], b_type or a_type
        k = 256 // width_of(a_type) * (1 if selector is None else 2)
        warps = [Product(rng, 16, k, a_type) for _ in range(4)]
        records = [(each if selector is None else each.sparse(selector)).record() for each in warps]
        self.a, self.bt = (
            np.vstack([each.a for each in warps]),
            draw_values(rng, self._b_type, (n, k)),
        )
        self._held = np.vstack([each["a"].reshape(16, 32) for each in records])
        self._metadata = np.concatenate([each["metadata"].ravel() for each in records])
        self.c = rng.integers(-99, 99, (64, n)).astype(self._sums)
        self._places = (
            _ROWS[:, None] + np.arange(n // 2) // 2 % 2 * 8,
            2 * _QUARTERS[:, None] + np.arange(n // 2) // 4 * 8 + np.arange(n // 2) % 2,
        )

    def check(
        self, launch, which=0, *, swizzles=(0, 0), transposed="", sign=1, adds=1, limits=None
    ):
        """`transposed` has a and b. The kernel has `which` to choose among its products."""
        __tracebackhide__ = True
        of_a, a = laid_out(self._held, swizzles[0], "a" in transposed)
        lines = bytes_of(self.bt, self._b_type).reshape(len(self.bt), -1)
        of_b, b = laid_out(lines, swizzles[1], "b" in transposed)
        image, words = np.concatenate([of_a, of_b]), self._held.view(np.uint32)
        held = [words[_ROWS + at % 2 * 8, at // 2 * 4 + _QUARTERS] for at in range(4)]
        registers = self.c[self._places].copy().view(np.uint32).T
        sums = np.pad(registers, ((0, max(16 - len(registers), 0)), (0, 0))).copy()
        operands = np.array([*held, self._metadata]), image, len(image) // 4
        descriptors = np.uint64(a), np.uint64(b + len(of_a) // 16)
        launch(
            sums, *operands, *descriptors, adds, which, grid=1, block=128, shared_bytes=len(image)
        )
        wanted = adds * self.c.astype(float) + sign * self.a @ self.bt.T
        actual = sums[: len(registers)].T.copy().view(self._sums)
        wanted = wanted.clip(*limits) if limits else wanted
        expect(actual, Near(wanted[self._places], 0), f"product {which}")


@only_on(90)
def wgmma_halves(launch, rng):
    for swizzles in ((0, 128), (32, 64), (64, 32), (128, 0)):
        WarpgroupProduct(rng, 32, "f32", "f16").check(launch, 0, swizzles=swizzles)
        both = WarpgroupProduct(rng, 32, "f32", "bf16")
        both.check(launch, 1, swizzles=swizzles, transposed="ab", sign=-1)
    packed = WarpgroupProduct(rng, 32, "f16", "f16")
    packed.check(launch, 2, swizzles=(0, 64), transposed="b", sign=-1)
    WarpgroupProduct(rng, 32, "f32", "bf16").check(launch, 3, sign=-1, adds=0)


@only_on(90)
def wgmma_tf32_and_fp8(launch, rng):
    WarpgroupProduct(rng, 32, "f32", "tf32").check(launch, 0, swizzles=(128, 32), sign=-1)
    WarpgroupProduct(rng, 32, "f32", "tf32").check(launch, 1)
    WarpgroupProduct(rng, 32, "f32", "e4m3", "e5m2").check(launch, 2, swizzles=(64, 128))
    WarpgroupProduct(rng, 32, "f16", "e5m2", "e4m3").check(launch, 3, sign=-1)


@only_on(90)
def wgmma_integers(launch, rng):
    WarpgroupProduct(rng, 32, "s32", "s8", "u8").check(launch, 0, swizzles=(32, 128))
    limits, saturating = (-(2**31), 2**31 - 1), WarpgroupProduct(rng, 32, "s32", "u8", "s8")
    saturating.c = rng.choice(np.int32([0, *limits]), saturating.c.shape)
    saturating.check(launch, 1, limits=limits)
    WarpgroupProduct(rng, 32, "s32", "b1").check(launch, 2, swizzles=(0, 64))


@only_on(90)
def wgmma_sparse(launch, rng):
    def product(sums, kind, selector):
        return WarpgroupProduct(rng, 32, sums, kind, selector=selector)

    product("f32", "f16", 1).check(launch, 0, swizzles=(64, 128))
    product("f32", "bf16", 0).check(launch, 1, swizzles=(0, 64), transposed="b")
    product("f32", "tf32", 1).check(launch, 2, swizzles=(32, 64))
    product("f32", "e4m3", 0).check(launch, 3)
    product("s32", "s8", 0).check(launch, 4, swizzles=(128, 128))
