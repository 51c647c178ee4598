"""Inputs and assertions for the answers."""

from dataclasses import dataclass
from itertools import product

import numpy as np

UNIT = 2.0**-24  # The relative error of one rounding to FP32.


def since(sm):
    """Marks the answer of a kernel that its source has only from that architecture on."""

    def mark(answer):
        answer.first_sm = sm
        return answer

    return mark


def only_on(sm):
    """The same for a kernel that no other architecture has."""

    def mark(answer):
        answer.first_sm = answer.last_sm = sm
        return answer

    return mark


def blank(shape, dtype):
    """An output that no kernel would write by chance."""
    array = np.empty(shape, dtype)
    array.view(np.uint8).fill(0x5A)
    return array


def random_bits(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def integer_operands(rng, dtype, n=256):
    """Three rows. The first two pair every edge with every other, and then vary in length."""
    bits = np.iinfo(dtype).bits
    top, middle = 2 ** (bits - 1), 2 ** (bits // 2)
    edges = [0, 1, -1, 2, 31, 32, top, top - 1, middle, middle - 1, -middle]
    pairs = wrap(list(product(edges, edges)), dtype).T
    operands = random_bits(rng, f"i{bits // 8}", (3, n))
    operands >>= rng.integers(-bits, bits, (3, n)).clip(0).astype(operands.dtype)
    operands = operands.view(dtype)
    operands[:2, : pairs.shape[1]] = pairs
    return operands


def unbounded(values):
    """As Python's integers, which never overflow."""
    return np.asarray(values).astype(object)


def wrap(values, dtype):
    """The low bits of any integers, as `dtype`."""
    size = np.dtype(dtype).itemsize
    return (each(int, np.array(values, object)) % 2 ** (8 * size)).astype(f"u{size}").view(dtype)


def cast(values, dtype):
    """C's conversion between integer types, with a result that is safe to compute with."""
    return unbounded(wrap(values, dtype))


def each(function, *operands):
    """Apply a function of Python numbers to each element."""
    return np.frompyfunc(function, len(operands), 1)(*operands)


@dataclass(frozen=True)
class Near:
    """A result that is defined only to within an absolute error."""

    wanted: np.ndarray
    error: np.ndarray | float


def ulps(count, exact, dtype=np.float32):
    """CUDA's documented bounds count from the correctly rounded result."""
    wanted = exact.astype(dtype)
    return Near(wanted, count * np.spacing(abs(wanted)))


def _shape(wanted):
    return np.shape(wanted.wanted if isinstance(wanted, Near) else wanted)


def expect(actual, wanted, what="the output", operands=()):
    """Integers agree in their low bits, and floats in value and sign, with all NaNs alike."""
    __tracebackhide__ = True
    assert actual.shape == _shape(wanted), f"{what} has shape {actual.shape}, not {_shape(wanted)}"
    if isinstance(wanted, Near):
        wanted, error = np.asarray(wanted.wanted, float), wanted.error
        good = (actual == wanted) | (abs(actual - wanted) <= error)
        good |= np.isnan(actual) & np.isnan(wanted)
    elif actual.dtype.kind == "f":
        wanted = np.asarray(wanted, float)
        good = (actual == wanted) & (np.signbit(actual) == np.signbit(wanted))
        good |= np.isnan(actual) & np.isnan(wanted)
    else:
        wanted = wrap(wanted, actual.dtype)
        good = actual == wanted
    if not good.all():
        at = tuple(np.argwhere(~good)[0].tolist())
        given = [x[at].item() for x in operands if np.shape(x) == actual.shape]
        raise AssertionError(
            f"{what} is wrong in {np.sum(~good)} of {good.size} places; at {at} it is "
            f"{actual[at]} and should be {wanted[at]}" + (f", given {given}" if given else "")
        )


def expect_table(launch, dtype, args, rows, *, block=64, per_thread=1, decode=np.asarray):
    """Launch a kernel that calls `store` on its first parameter, and check each row."""
    __tracebackhide__ = True
    (width,) = _shape(rows[0])
    table = blank((len(rows), width), dtype)
    launch(table, *args, grid=width // per_thread // block, block=block)
    for index, (actual, wanted) in enumerate(zip(decode(table), rows, strict=True)):
        expect(actual, wanted, f"result {index}", args)
