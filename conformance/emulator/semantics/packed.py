"""The least or the greatest of integers, and arithmetic on several narrow ones in a word."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from conformance.emulator.semantics.integer import as_typed, iadd3
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import ALL, Array


@executes("IMNMX")
def imnmx(step: Step) -> None:
    a, b = as_typed(step, "a"), as_typed(step, "b")
    step.write_words("d", _extremum(step, a, b))


def _extremum(step: Step, *values: Array) -> Array:
    result = np.where(step.read("p"), reduce(np.minimum, values), reduce(np.maximum, values))
    return np.maximum(result, 0) if step.has("RELU") else result


def _elements(step: Step, name: str) -> list[Array]:
    """For a type such as `S16x2`. With no letter they are unsigned."""
    kind = step.modifier("type").partition("x")[0]
    parts = _parts(step, name, kind if kind[0] in "SU" else f"U{kind}")
    return [-each for each in parts] if step.sign(name) else parts


def _write_elements(step: Step, elements: Sequence[Array]) -> None:
    width = 32 // len(elements)
    cut = (each.view(np.uint32) & 2**width - 1 for each in elements)
    step.write("d", sum(each << width * at for at, each in enumerate(cut)))


@executes("VIMNMX", "VIMNMX3")
def vimnmx(step: Step) -> None:
    sources = [_elements(step, name) for name in "abc" if name in step.operands]
    results = [_extremum(step, *each) for each in zip(*sources, strict=True)]
    _write_elements(step, results)
    for name, result, first in zip("uv", results, sources[0], strict=False):
        if name in step.operands:
            step.write(name, result == first)


@executes("VIADD")
def viadd(step: Step) -> None:
    if step.has("ISAT"):
        a, b = (as_typed(step, name).astype(np.int64) for name in "ab")
        total = (-a if step.sign("a") else a) + (-b if step.sign("b") else b)
        step.write("d", np.minimum(np.maximum(total, -(2**31)), 2**31 - 1))
    elif step.modifier("type").endswith("32"):
        iadd3(step)
    else:
        _write_elements(step, [*map(np.add, _elements(step, "a"), _elements(step, "b"))])


@executes("VIADDMNMX")
def viaddmnmx(step: Step) -> None:
    """The sum wraps round before it is compared."""
    sources = [_elements(step, name) for name in "abc"]
    spare = 32 - 32 // len(sources[0])
    results = [
        _extremum(step, a + b << spare >> spare, c) for a, b, c in zip(*sources, strict=True)
    ]
    _write_elements(step, results)


def _parts(step: Step, name: str, kind: str, only: int = ALL) -> list[Array]:
    """The narrow integers in a source, such as four of `S8`, from the lowest up."""
    width = int(kind[1:])
    bits = step.read(name, only=only).view(np.int32 if kind[0] == "S" else np.uint32)
    return [bits << 32 - width - low >> 32 - width for low in range(0, 32, width)]


def _differences(step: Step) -> list[Array]:
    pairs = zip(*(_parts(step, name, step.modifier("type")) for name in "ab"), strict=True)
    return [(np.maximum(a, b) - np.minimum(a, b)).view(np.uint32) for a, b in pairs]


@executes("VABSDIFF")
def vabsdiff(step: Step) -> None:
    step.write("d", sum(_differences(step), step.read("c")))
    step.write_unmodelled("u")


@executes("VABSDIFF4")
def vabsdiff4(step: Step) -> None:
    """Packs the four differences, or with ACC adds them to C."""
    if step.has("ACC"):
        vabsdiff(step)
        return
    step.write("d", sum(each << 8 * at for at, each in enumerate(_differences(step))))
    step.write_unmodelled("u")


@executes("IDP")
def idp(step: Step) -> None:
    a = _parts(step, "a", step.modifier("a_type"))
    used = ALL if len(a) == 4 else 0xFFFF0000 if step.has("HI") else 0xFFFF
    b = _parts(step, "b", step.modifier("b_type"), used)
    pairs = zip(a, b[2:] if step.has("HI") else b[: len(a)], strict=True)
    step.write("d", sum((x.view(np.uint32) * y.view(np.uint32) for x, y in pairs), step.read("c")))
