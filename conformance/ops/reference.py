"""The user's reference on one example: its answers, and how far rounding can move them."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from conformance.ops.formats import FP32, Format, format_of, is_float_array
from conformance.ops.jitter import Jitter
from conformance.subjects.tensors import as_array
from encoder.errors import BadInput
from reference_kernels.model.contract import Array, is_float

PROBES = 32
"""The most runs on moved values. The largest move is then some two standard deviations."""
_ROUNDINGS = 16
"""A move's standard deviation, in roundings, before the length of any sum adds to it."""
_SINGLE_MARGIN = 4


class Narrowing(NamedTuple):
    """Values are rounded to `format` on the way: all of them, or only inputs of a wider type."""

    format: Format
    only_inputs: bool = False

    def __str__(self) -> str:
        what = "wider inputs" if self.only_inputs else "values"
        return f"{what} rounded to {self.format.name}"


def arrays_in(result: object, who: str) -> list[Array]:
    """What a function returned: one array, or a tuple of them."""
    parts = [*result] if isinstance(result, tuple | list) else [result]
    arrays = [np.asarray(as_array(f"what {who} returns", each)) for each in parts]
    for part, array in zip(parts, arrays, strict=True):
        if not (is_float(array.dtype) or array.dtype.kind in "iub"):
            what = array.dtype if isinstance(part, np.ndarray) else type(part).__name__
            raise BadInput(f"{who} must return an array of numbers or a tuple of them, not {what}")
    if not arrays:
        raise BadInput(f"{who} must return an array, and returns an empty {type(result).__name__}")
    return arrays


def as_float64(array: Array) -> Array:
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return np.array(array, np.float64)


class Reference:
    """`left_range` says that it overflowed or underflowed, so an infinity may be its own fault.

    `is_opaque` says that the probes so far could not follow its steps.
    """

    def __init__(
        self, function: Callable[..., object], values: Mapping[str, Any], rng: np.random.Generator
    ) -> None:
        self._function = function
        self._rng = rng
        self.given = values
        self._values = {name: _widened(value) for name, value in values.items()}
        self.left_range = self.is_opaque = False
        with np.errstate(all="ignore", over="call", under="call", call=self._note_range):
            self.answers = [each.copy() for each in self._call(self._values)]
        self.exact = [*map(as_float64, self.answers)]

    def _note_range(self, *_: object) -> None:
        self.left_range = True

    def _call(self, values: Mapping[str, Any], jitter: Jitter | None = None) -> list[Array]:
        own = {name: v.copy() if isinstance(v, np.ndarray) else v for name, v in values.items()}
        result = jitter.call(self._function, **own) if jitter else self._function(**own)
        return arrays_in(result, "the reference")

    def _answers(
        self, values: Mapping[str, Any], jitter: Jitter | None = None
    ) -> list[Array] | None:
        """None if it does not take these values, or its shapes change with them."""
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                answers = [*map(as_float64, self._call(values, jitter))]
        except Exception:  # It is free to insist on the float64 arrays that it was promised.
            return None
        return answers if [*map(np.shape, answers)] == [*map(np.shape, self.exact)] else None

    @cached_property
    def _floats(self) -> dict[str, Array]:
        return {name: v for name, v in self._values.items() if is_float_array(v) and v.size}

    @cached_property
    def largest_input(self) -> float:
        magnitudes = (np.abs(each[np.isfinite(each)]) for each in self._floats.values())
        return max((float(each.max(initial=0)) for each in magnitudes), default=0)

    @cached_property
    def typical_input(self) -> float:
        """The largest root mean square of an input."""
        finite = (np.where(np.isfinite(each), each, 0) for each in self._floats.values())
        return max((float(np.sqrt(np.mean(each**2))) for each in finite), default=0)

    @cached_property
    def terms(self) -> float:
        """About how many elements of one input an answer depends on, so the longest sum."""
        return max(map(self._terms_from, self._floats), default=1)

    def _terms_from(self, name: str) -> float:
        """The input's size, times the share of the answers that one of its elements moves."""
        values = self._floats[name]
        nudged = values * self._rng.uniform(1.1, 1.3, values.shape) + 1e-3 * self.largest_input

        def moved_by(place: int | slice) -> Array:
            changed = values.copy()
            changed.flat[place] = np.asarray(nudged).flat[place]
            answers = self._answers(self._values | {name: changed}) or self.exact
            return np.array([*map(np.count_nonzero, _distances(answers, self.exact))])

        places = {0, values.size - 1, int(self._rng.integers(values.size))}
        by_one = np.max([*map(moved_by, places)], axis=0)
        if not by_one.any():  # Those three were masked, so the rest may be summed.
            return float(max(values.shape, default=1))
        share = np.max(by_one / np.maximum(moved_by(slice(None)), by_one.clip(1)))
        return max(1.0, values.size * float(share))

    def movements(self, working: Format, narrowings: Sequence[Narrowing]) -> Iterator[list[Array]]:
        """For each probe in turn, how far it moves each answer."""
        if working == FP32 and (moves := self._in_single(self._values, self.exact)):
            yield moves
        everywhere = [each.format for each in narrowings if not each.only_inputs]
        unit = max((each.unit for each in everywhere), default=0)
        smallest = max((each.smallest for each in everywhere), default=0)
        inside = (_ROUNDINGS + self.terms**0.5) * working.unit
        jitter = Jitter(self._rng, max(inside, unit), smallest, inside)
        # Moving n terms by r roundings moves their sum as the worst order of 4r terms does.
        outside = (_ROUNDINGS + self.terms / 4) * working.unit
        for _ in range(PROBES):
            values = dict(self._values)
            for name, value in self._floats.items():
                deviation = max(outside, self._narrowed(name, narrowings))
                values[name] = np.asarray(value * (1 + deviation * jitter.noise(value)))
            moved = self._answers(values, jitter)
            self.is_opaque = not (moved and jitter.was_used) and bool(self._floats)
            if moved := moved or self._answers(values):
                yield _distances(moved, self.exact)
                if self.is_opaque and working == FP32 and (more := self._in_single(values, moved)):
                    yield more

    def _in_single(self, values: Mapping[str, Any], exact: list[Array]) -> list[Array] | None:
        with np.errstate(over="ignore"):
            answers = self._answers({name: _single(value) for name, value in values.items()})
        return answers and [_SINGLE_MARGIN * each for each in _distances(answers, exact)]

    def _narrowed(self, name: str, narrowings: Sequence[Narrowing]) -> float:
        own = format_of(self.given[name].dtype).unit
        units = (n.format.unit for n in narrowings if not n.only_inputs or own < n.format.unit)
        return max(units, default=0)


def _distances(answers: Sequence[Array], exact: Sequence[Array]) -> list[Array]:
    """What is not finite says nothing of rounding."""
    with np.errstate(all="ignore"):
        distances = [np.abs(one - other) for one, other in zip(answers, exact, strict=True)]
    return [np.where(np.isfinite(each), each, 0) for each in distances]


def _widened(value: Any) -> Any:
    if isinstance(value, np.generic) and is_float(value.dtype):
        return float(value)
    return as_float64(value) if is_float_array(value) else value


def _single(value: Any) -> Any:
    if isinstance(value, float):
        return np.float32(value)
    return value.astype(np.float32) if is_float_array(value) else value
