"""Matrix products on the tensor core, and the moves that rearrange their operands."""

import numpy as np

from conformance.emulator.numerics.arithmetic import result_bits
from conformance.emulator.numerics.definedness import routed
from conformance.emulator.numerics.narrow import TYPES, bits_of, values_of
from conformance.emulator.numerics.tensor_core import (
    COLUMNS,
    FloatProduct,
    multiply_doubles,
    multiply_floats,
    multiply_integers,
    multiply_packed_fp4,
)
from conformance.emulator.semantics.fragments import Elements, Fragments, split
from conformance.emulator.semantics.registry import executes
from conformance.emulator.semantics.sparse_and_scaled import load_scales, place_sparse_elements
from conformance.emulator.semantics.warp import transposed
from conformance.emulator.step import Step
from conformance.emulator.values import LANES, Array, from_lanes, joined


def _floats(kind: str, in_bytes: bool = False) -> Elements:
    """Published: an FP4 that has a byte to itself lies in bits 2 to 5."""
    if kind == "F32":
        return lambda words: [each.view(np.float32) for each in words]
    shifts = range(2, 32, 8) if in_bytes and kind == "E2M1" else range(0, 32, TYPES[kind].room)
    return lambda words: [values_of(words[0] >> shift, kind) for shift in shifts]


def packed_halves(low: Array, high: Array) -> list[Array]:
    return [bits_of(high, "F16") << 16 | bits_of(low, "F16")]


def _multiply_floats(step: Step, a: str, b: str, *, in_bytes: bool = False) -> None:
    c = step.modifier("accumulator")
    fragments = Fragments(step, _floats(a, in_bytes), _floats(b, in_bytes), _floats(c))
    product = FloatProduct(a, b, c, fragments.depth, step.has("SP"))
    if step.has("SP"):
        place_sparse_elements(step, fragments.acrosses, fragments.neighbours, fragments.of_rows)
    if step.has("SF"):
        kind = step.modifier("scale_type").removeprefix("U")
        product = product._replace(scale_type=kind, scales=int(step.modifier("scales")[0]))
        load_scales(step, fragments, kind, product.scales)
    multiply = multiply_packed_fp4 if a == "E2M1" and not in_bytes else multiply_floats
    multiply(step.machine, product=product)
    fragments.write(
        np.float32, packed_halves if c == "F16" else lambda *pair: [*map(result_bits, pair)]
    )


@executes("HMMA")
def hmma(step: Step) -> None:
    _multiply_floats(step, step.modifier("type"), step.modifier("type"))


@executes("QMMA")
def qmma(step: Step) -> None:
    _multiply_floats(step, step.modifier("a_type"), step.modifier("b_type"), in_bytes=True)


@executes("OMMA")
def omma(step: Step) -> None:
    _multiply_floats(step, step.modifier("a_type"), step.modifier("b_type"))


def _integers(kind: str) -> Elements:
    dtype, width = np.int32 if kind[0] == "S" else np.uint32, int(kind[1:])
    return lambda words: [
        (words[0].view(dtype) << shift >> 32 - width).view(np.int32)
        for shift in reversed(range(0, 32, width))
    ]


def _multiply_integers(step: Step, a: Elements, b: Elements, logic: str = "") -> None:
    fragments = Fragments(step, a, b, list)
    if step.has("SP"):
        place_sparse_elements(step, fragments.acrosses, fragments.neighbours, fragments.of_rows)
    sizes = 8 * fragments.downs, fragments.depth
    multiply_integers(
        step.machine,
        *sizes,
        step.has("SAT"),
        is_sparse=step.has("SP"),
        logic=logic,
        columns=COLUMNS,
    )
    fragments.write(np.uint32, lambda *pair: pair)


@executes("IMMA")
def imma(step: Step) -> None:
    _multiply_integers(step, _integers(step.modifier("a_type")), _integers(step.modifier("b_type")))


@executes("BMMA")
def bmma(step: Step) -> None:
    _multiply_integers(step, list, list, step.modifier("logic"))


def _doubles(step: Step, name: str) -> Elements:
    return lambda words: [
        joined(low, step.signed(name, high)).view(np.float64)
        for low, high in split(words, len(words) // 2)
    ]


@executes("DMMA")
def dmma(step: Step) -> None:
    a, b, c = (_doubles(step, name) for name in "abc")
    fragments = Fragments(step, a, b, c, wide=2)
    mode = step.modifier("rounding")
    multiply_doubles(step.machine, 8 * fragments.downs, fragments.depth, mode=mode)
    fragments.write(np.uint64, lambda *pair: [each >> shift for each in pair for shift in (0, 32)])


def _widened(words: Array) -> Array:
    """An even lane takes the low four nibbles of its word, and an odd one the high four."""
    nibbles = words >> 16 * (LANES & 1)
    return sum((nibbles >> 4 * at & 0xF) << 8 * at for at in range(4))


@executes("MOVM")
def movm(step: Step) -> None:
    """It is assumed that widening keeps the order along k. ptxas needs only the rows kept."""
    step.require_whole_warp()
    matrix = step.peek("a")
    if step.modifier("type") == "U4TO8":
        sources = ((LANES >> 2 << 2) + 2 * across + (LANES >> 1 & 1) for across in range(2))
        results = [routed(_widened, from_lanes(matrix, lanes)) for lanes in sources]
    else:
        results = [transposed(matrix)]
    for word, result in enumerate(results):
        step.write_value("d", result, word)
