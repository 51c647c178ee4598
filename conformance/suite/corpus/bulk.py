"""The answers to bulk.cu."""

import ml_dtypes
import numpy as np

from conformance.subjects.mapping import tensor_map
from conformance.suite.corpus.checking import blank, expect, random_bits, since

_TILE_BYTES = 2048


def swizzled(addresses, width):
    """The number of a 128-byte line picks which of the 16-byte pieces of `width` change places."""
    return addresses ^ (addresses // 128 % (width // 16) * 16) if width else addresses


class TensorCopy:
    """One tensor copy, worked out by indexing. Everything is in NumPy's order of axes."""

    def __init__(self, tensor, shape, corner, swizzle=0, steps=None, offset=0, **options):
        self.tensor, self.offset = tensor, offset
        self.map = tensor_map(tensor, shape, swizzle=swizzle, element_strides=steps, **options)
        self.corner = np.array([*corner[::-1], 0, 0, 0, 0][:5], np.int32).tobytes()
        along = zip(corner, shape, steps or [1] * len(shape), strict=True)
        indices = np.meshgrid(*(np.arange(c, c + n, s) for c, n, s in along), indexing="ij")
        bounds = zip(indices, tensor.shape, strict=True)
        self.inside = np.all([(index >= 0) & (index < size) for index, size in bounds], axis=0)
        self.indices = tuple(index[self.inside] for index in indices)
        row, column = np.divmod(np.arange(self.inside.size), self.inside.shape[-1])
        pitch = max(self.inside.shape[-1] * tensor.itemsize, swizzle)
        addresses = swizzled(offset + row * pitch + column * tensor.itemsize, swizzle)
        self.places = addresses.reshape(self.inside.shape) // tensor.itemsize

    @property
    def bytes(self):
        return self.inside.size * self.tensor.itemsize

    def loaded_into(self, image, fill=0):
        result = image.view(self.tensor.dtype).copy()
        result[self.places] = fill
        result[self.places[self.inside]] = self.tensor[self.indices]
        return result

    def taken_from(self, image):
        return image.view(self.tensor.dtype)[self.places[self.inside]]


@since(90)
def bulk_round_trip(launch, rng):
    xs, out = random_bits(rng, np.uint32, 192), blank(192, np.uint32)
    launch(out, xs, grid=3, block=64)
    expect(out, xs + np.arange(192) % 64)


@since(90)
def bulk_reductions(launch, rng):
    reductions = [
        (np.uint32, np.add),
        (np.int32, np.minimum),
        (np.uint32, np.maximum),
        ("small", lambda old, limit: np.where(old >= limit, 0, old + 1)),
        ("small", lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1)),
        (np.uint32, np.bitwise_and),
        (np.uint64, np.add),
        (np.int64, np.maximum),
        (np.uint64, np.bitwise_xor),
        *((each, np.add) for each in (np.float32, np.float64, np.float16)),
        (np.float16, np.minimum),
        (ml_dtypes.bfloat16, np.add),
        (ml_dtypes.bfloat16, np.maximum),
        (np.uint32, np.bitwise_or),
    ]

    def operands(kind):
        if kind == "small":
            return rng.integers(0, 5, (2, 32), np.uint32)
        shape = 2, 128 // np.dtype(kind).itemsize
        if np.issubdtype(kind, np.integer):
            return random_bits(rng, kind, shape)
        return rng.standard_normal(shape).astype(kind)

    pairs = [operands(kind) for kind, _ in reductions]
    out, terms = (np.array([each[side].view(np.uint32) for each in pairs]) for side in (0, 1))
    launch(out, terms, grid=1, block=64)
    for row, (pair, (_, combine)) in enumerate(zip(pairs, reductions, strict=True)):
        expect(out[row], combine(*pair).view(np.uint32), f"reduction {row}")


def _boxes(rng, *, may_start_outside):
    def tensor(dtype, *shape, width=None):
        return random_bits(rng, dtype, shape)[..., :width]

    before = -1 if may_start_outside else 0
    return [
        TensorCopy(tensor(np.uint32, 50), (32,), (24,)),
        TensorCopy(tensor(np.uint8, 6, 48, width=37), (8, 48), (2 * before, 0)),
        TensorCopy(tensor(np.uint16, 12, 72), (10, 64), (3, 16), swizzle=128),
        TensorCopy(tensor(np.uint16, 12, 40), (9, 32), (0, 8 * before), swizzle=64, offset=384),
        TensorCopy(tensor(np.uint64, 20, 4), (20, 4), (1, 0), swizzle=32, offset=128),
        TensorCopy(tensor(np.uint32, 9, 8), (8, 8), (0, 0), swizzle=128),
        TensorCopy(tensor(np.uint32, 5, 7, 8), (5, 7, 4), (before, 1, 4), steps=(2, 3, 1)),
        TensorCopy(tensor(np.uint16, 3, 2, 4, 16), (2, 3, 3, 16), (1, before, 2, 0), swizzle=32),
        TensorCopy(tensor(np.uint32, 2, 3, 2, 3, 4), (2, 2, 2, 2, 8), (1, 0, 0, 2, 0)),
    ]


def _load(launch, box, fill=0):
    image = blank(_TILE_BYTES, np.uint8)
    wanted = box.loaded_into(image, fill)
    launch(image, box.map, box.corner, box.tensor.ndim, box.offset, box.bytes, grid=1, block=64)
    return image.view(box.tensor.dtype), wanted


@since(90)
def tensor_loads(launch, rng):
    for at, box in enumerate(_boxes(rng, may_start_outside=True)):
        expect(*_load(launch, box), f"box {at}")
    for dtype in (np.float16, np.float32, np.float64):
        box = TensorCopy(rng.standard_normal((3, 8)).astype(dtype), (4, 16), (0, 0), fill="nan")
        expect(*_load(launch, box, np.nan), "what is filled with NaN")
    singles = rng.standard_normal((8, 16)).astype(np.float32)
    actual, exact = _load(launch, TensorCopy(singles, (8, 16), (0, 0), tf32=True))
    fractions, exponents = np.frexp(exact[: singles.size])
    expect(actual[: singles.size], np.ldexp(np.rint(fractions * 2**11), exponents - 11), "TF32")


@since(90)
def tensor_stores(launch, rng):
    for at, box in enumerate(_boxes(rng, may_start_outside=False)):
        image, wanted = random_bits(rng, np.uint8, _TILE_BYTES), box.tensor.copy()
        wanted[box.indices] = box.taken_from(image)
        launch(image, box.map, box.corner, box.tensor.ndim, box.offset, grid=1, block=64)
        expect(box.tensor, wanted, f"tensor {at}")


@since(90)
def tensor_reductions(launch, rng):
    operations = np.add, np.minimum, np.maximum
    for dtype, number in ((np.float32, 0), (np.float16, 0), (np.int32, 1), (np.int64, 2)):
        image = rng.integers(-9, 9, _TILE_BYTES // np.dtype(dtype).itemsize).astype(dtype)
        box = TensorCopy(rng.integers(-9, 9, (7, 16)).astype(dtype), (8, 16), (2, 8), swizzle=128)
        wanted = box.tensor.copy()
        for _ in range(3):
            wanted[box.indices] = operations[number](wanted[box.indices], box.taken_from(image))
        launch(image, box.map, box.corner, number, grid=3, block=64)
        expect(box.tensor, wanted, f"the tensor of {box.tensor.dtype}")


@since(90)
def map_built_on_the_device(launch, rng):
    xs, out = random_bits(rng, np.uint32, (2, 6, 24)), blank((2, 128), np.uint32)
    launch(out, xs, 6, grid=2, block=32)
    expect(
        out, np.array([TensorCopy(x, (8, 16), (0, 12), swizzle=64).loaded_into(out[0]) for x in xs])
    )
