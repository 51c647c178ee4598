"""Holding what one call of an op left behind to its reference."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.emulator.memory.unwritten import unwritten_elements
from conformance.judge.verification import WrongAnswer
from conformance.ops.formats import TYPES, is_float_array
from conformance.ops.reference import Reference
from conformance.ops.tolerance import ErrorBounds
from conformance.views import ArrayView
from reference_kernels.model.contract import Array, is_float


def name_of(at: int, count: int) -> str:
    return f"output {at}" if count > 1 else "the output"


def _element(place: Sequence[object]) -> str:
    return f"[{', '.join(map(str, place))}]"


def require_inputs_intact(
    given: Mapping[str, Any], used: Mapping[str, Any], outputs: Sequence[Array]
) -> None:
    """`used` are the copies that the op got. It may change what it returns of them."""
    __tracebackhide__ = True
    for name, after in used.items():
        if not isinstance(after, np.ndarray):
            continue
        own = ArrayView(name, after)
        differs = own.memory != ArrayView(name, np.ascontiguousarray(given[name])).memory
        for view in (ArrayView("", each) for each in outputs):
            if view.size and own.start <= view.start and view.end <= own.end:
                view.elements_in(differs, own.start)[...] = False
        if differs.any():
            changed = np.asarray(own.elements_in(differs, own.start).any(axis=-1))
            first = np.unravel_index(changed.argmax(), changed.shape)
            raise WrongAnswer(
                f"{changed.sum()} of {changed.size} elements of the input {name} were changed, and "
                f"the op does not return it. The first, {_element(first)}, was "
                f"{given[name][first]!s} and is {after[first]!s}.",
                name,
                changed,
            )


def require_shapes_and_types(
    outputs: Sequence[Array], reference: Reference, declared: Sequence[str] | None
) -> None:
    __tracebackhide__ = True
    count = len(reference.answers)
    if len(outputs) != count:
        message = f"the op returns {len(outputs)} arrays, and the reference {count}."
        raise WrongAnswer(message, "the output", np.ones(1, bool))
    for at, (got, wanted) in enumerate(zip(outputs, reference.answers, strict=True)):
        name, everything = name_of(at, count), np.ones(got.shape or 1, bool)
        if got.shape != wanted.shape:
            message = f"{name} has the shape {got.shape}, and the reference's has {wanted.shape}."
            raise WrongAnswer(message, name, everything)
        allowed = [declared[at]] if declared else _allowed_types(wanted.dtype, reference.given)
        if got.dtype.name not in allowed:
            cure = "" if declared else " If that type is meant, name it in `outputs`."
            message = f"{name} has the type {got.dtype.name}, and not {' or '.join(allowed)}.{cure}"
            raise WrongAnswer(message, name, everything)


def _allowed_types(answer: np.dtype[Any], inputs: Mapping[str, Any]) -> list[str]:
    """A kernel must not choose its own tolerance, by returning a coarser type than it was given."""
    if answer == np.int64:
        return [name for name in TYPES if "int" in name]
    if answer != np.float64:
        return [answer.name]
    floats = {each.dtype.name for each in inputs.values() if is_float_array(each)}
    if not floats:
        return [name for name, dtype in TYPES.items() if is_float(dtype) and dtype.itemsize > 1]
    arrays = (each for each in inputs.values() if isinstance(each, np.ndarray))
    if any(each.itemsize == 1 and each.dtype != bool for each in arrays):  # They are quantised.
        floats |= {"float16", "bfloat16"}
    return sorted(floats if floats == {"float64"} else floats | {"float32"})


def require_right(outputs: Sequence[Array], reference: Reference, bounds: ErrorBounds) -> None:
    __tracebackhide__ = True
    for at, got in enumerate(outputs):
        name, (wrong, share, bound) = name_of(at, len(outputs)), bounds.errors(at, got)
        # An integer that is right can look unwritten by chance.
        unwritten = unwritten_elements(got) & (wrong | bounds.unjudged(at) & (got.itemsize > 1))
        if unwritten.any():
            first = np.unravel_index(unwritten.argmax(), got.shape)
            message = (
                f"{unwritten.sum()} of {got.size} elements of {name} were never written. "
                f"The first, {_element(first)}, should be {reference.answers[at][first]!s}."
            )
            raise WrongAnswer(message, name, np.asarray(unwritten))
        if wrong.any():
            place = np.unravel_index(share.argmax(), got.shape)
            within = f"within {bound[place]:.3g}" if bound[place] else "exactly"
            message = (
                f"{wrong.sum()} of {got.size} elements of {name} are wrong. The worst, "
                f"{_element(place)}, is {got[place]!s} and should be "
                f"{reference.answers[at][place]!s} {within}."
            )
            raise WrongAnswer(message, name, wrong)
