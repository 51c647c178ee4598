"""F2FP: conversions to and from the floats that are narrower than FP32."""

from collections.abc import Iterator

import numpy as np

from conformance.emulator.numerics.arithmetic import rectify
from conformance.emulator.numerics.definedness import routed
from conformance.emulator.numerics.narrow import TYPES, bits_of, scale_bits, values_of
from conformance.emulator.numerics.rounding import rounded
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import ALL, Array, Value


def _pair(step: Step, name: str, kind: str) -> Iterator[Array]:
    """The two neighbours that the operand's selector picks, each read only when it is asked for."""
    width, room, _ = TYPES[kind]
    selector = getattr(step.operands[name], "selector", "")
    first = 2 * room * int(selector[1]) if selector else 0
    for shift in (first, first + room):
        yield values_of(step.read(name, only=(1 << width) - 1 << shift) >> shift, kind)


def _sources(step: Step) -> Iterator[Array]:
    """The numbers to convert, from the one whose result goes lowest."""
    kind = step.modifier("source")
    if kind == "F32":
        return (step.read_float(name) for name in "ba" if name in step.operands)
    if _is_scaled(step):  # It is assumed that each product is exact until it is rounded.
        pairs = zip(_pair(step, "b", kind), _pair(step, "c", "E8"), strict=True)
        return (value.astype(np.float64) * scale for value, scale in pairs)
    return _pair(step, "b", kind)


def _is_scaled(step: Step) -> bool:
    return "c" in step.operands and step.modifier("packing") == "UNPACK_B"


def _converted(step: Step, values: Array) -> Array:
    kind, mode = step.modifier("result"), step.modifier("rounding", "")
    if kind == "E8":
        return scale_bits(values, mode, saturates=step.has("SATFINITE"))
    to = TYPES[kind].format
    if step.modifier("packing") != "UNPACK_B" or _is_scaled(step):  # Otherwise it only widens.
        values = rounded(values, to, mode)
    if step.has("SATFINITE"):
        values = np.clip(values, -to.largest, to.largest)
    return bits_of(rectify(values) if step.has("RELU") else values, kind)


@executes("F2FP")
def f2fp(step: Step) -> None:
    """The results lie side by side, and as much of C as fits lies above them."""
    width, room, _ = TYPES[step.modifier("result")]
    parts = [Value(_converted(step, each), step.take_undefined()) for each in _sources(step)]
    masks = [(1 << width) - 1] * len(parts)
    if step.modifier("packing").endswith("MERGE_C"):
        parts, masks = [*parts, step.peek("c")], [*masks, ALL]

    def packed(*words: Array) -> Array:
        return sum((word & masks[at]) << at * room for at, word in enumerate(words))

    step.write_value("d", routed(packed, *parts))
