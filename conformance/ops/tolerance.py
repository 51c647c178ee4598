"""How far each element of an output may lie from the reference's. docs/your-op.md has the rule."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from conformance.ops.formats import ARITHMETICS, FP8_SUMS, FP32, TF32, Format, format_of
from conformance.ops.reference import Narrowing, Reference, as_float64
from encoder.errors import BadInput
from reference_kernels.model.contract import Array, is_float

_ROUNDINGS = {1: 1, 2: 3, 4: 16, 8: 16}
"""Of the output's own type, by its size. A norm in 16 bits rounds before its weight and after."""
_UNSEEN_ROUNDINGS = 4
_FLUSHED = 2.0**-96
"""What a subnormal of FP32 that is flushed to zero may grow to."""
_LARGEST_FACTOR = 2.0**12
"""A larger input is a mask, such as -1e9, by which nothing is multiplied."""


class FixedTolerance(NamedTuple):
    relative: float
    absolute: float


Tolerance = FixedTolerance | Format | None
"""The user's own bound, the arithmetic to derive one for, or None for what the emulator sees."""


def tolerance_of(given: object) -> Tolerance:
    if given is None or (isinstance(given, str) and given in ARITHMETICS):
        return ARITHMETICS[given] if given else None
    pair: list[Any] = [*given] if isinstance(given, tuple | list) else [given, given]
    if len(pair) != 2 or not all(isinstance(x, Real) and 0 <= float(x) < math.inf for x in pair):
        raise BadInput(
            f"tolerance must be a number, (rtol, atol), or one of {', '.join(ARITHMETICS)}, "
            f"and is {given!r}"
        )
    return FixedTolerance(*map(float, pair))


class Errors(NamedTuple):
    """Which elements of an output are `wrong`, and each one's error as a `share` of its bound."""

    wrong: Array
    share: Array
    bound: Array


class ErrorBounds:
    """The bounds of one example. They widen, probe by probe, only while an element is outside."""

    def __init__(
        self,
        reference: Reference,
        types: Sequence[np.dtype[Any]],
        fixed: FixedTolerance | None,
        narrowings: Sequence[Narrowing],
    ) -> None:
        self._reference, self._types = reference, types
        self._narrowings = [each for each in narrowings if each.format != FP8_SUMS]
        self._has_fp8_sums = Narrowing(FP8_SUMS) in narrowings
        floats = [format_of(each) for each in types if is_float(each)]
        is_double = floats and all(each.name == "float64" for each in floats)
        self._working = floats[0] if is_double else FP32
        self._moves = [np.zeros(each.shape) for each in reference.exact]
        self._probes: Iterator[list[Array]] = iter(())
        self._has_probed = False
        if fixed:
            self._least = [fixed.absolute + fixed.relative * self._size(at) for at in self._places]
        else:
            self._least = [*map(self._of_rounding, self._places)]
            self._probes = self._movements()

    def _movements(self) -> Iterator[list[Array]]:
        narrowings = [*self._narrowings]
        if self._has_fp8_sums:  # A term is cut by a share of the sum, some √n times its own size.
            unit = FP8_SUMS.unit * math.sqrt(self._reference.terms) / 2
            narrowings.append(Narrowing(FP8_SUMS._replace(unit=unit)))
        yield from self._reference.movements(self._working, narrowings)

    @property
    def _places(self) -> range:
        return range(len(self._types))

    def _size(self, at: int) -> Array:
        exact = self._reference.exact[at]
        return np.where(np.isfinite(exact), np.abs(exact), 0)

    def _of_rounding(self, at: int) -> Array:
        if not is_float(dtype := self._types[at]):
            return np.zeros_like(self._moves[at])
        own, narrow = format_of(dtype), [each.format for each in self._narrowings]
        relative = _ROUNDINGS[dtype.itemsize] * own.unit
        # TF32 cuts both factors towards zero, so its errors do not average out.
        relative += max((each.unit * (2 if each == TF32 else 1) for each in narrow), default=0)
        smallest = max(each.smallest for each in (own, *narrow))
        if dtype.itemsize > 1:  # What underflowed may since have been multiplied.
            smallest *= 2 * min(max(1, self._reference.largest_input), _LARGEST_FACTOR)
        flushed = _FLUSHED if self._working == FP32 else 0
        return relative * self._size(at) + smallest + flushed

    def _bound(self, at: int) -> Array:
        bound = self._least[at] + self._moves[at]
        if self._has_probed and is_float(self._types[at]):  # A long sum can round one way.
            unit = (FP8_SUMS if self._has_fp8_sums else self._working).unit
            bound += self._reference.terms / 2 * unit * self._size(at)
        if self._reference.is_opaque and is_float(self._types[at]):
            bound = np.maximum(bound, self._unseen_cancellation)
        return np.asarray(bound)

    @cached_property
    def _unseen_cancellation(self) -> float:
        """Where the reference's steps cannot be followed, only its magnitudes are left to go by."""
        largest = min(self._reference.largest_input, _LARGEST_FACTOR)
        of_inputs = self._working.unit * largest * max(1, largest)
        unit = max(
            (each.format.unit for each in self._narrowings if not each.only_inputs), default=0
        )
        typical = min(max(1, self._reference.typical_input), _LARGEST_FACTOR)
        answer = max(float(self._size(at).max(initial=0)) for at in self._places)
        return _UNSEEN_ROUNDINGS * max(of_inputs, unit * answer * typical**2)

    def errors(self, at: int, actual: Array) -> Errors:
        while (found := self._compare(at, actual)).wrong.any():
            if (moves := next(self._probes, None)) is None:
                break
            self._moves, self._has_probed = [*map(np.maximum, self._moves, moves)], True
        return found

    def unjudged(self, at: int) -> Array:
        """The elements for which the reference has no answer."""
        exact = self._reference.exact[at]
        return np.asarray(~np.isfinite(exact) if self._reference.left_range else np.isnan(exact))

    def _compare(self, at: int, actual: Array) -> Errors:
        exact, bound, got = self._reference.exact[at], self._bound(at), as_float64(actual)
        with np.errstate(all="ignore"):
            error = np.where(got == exact, 0, np.abs(got - exact))
            if is_float(actual.dtype):
                error = np.where(_overflows_rightly(got, exact, bound, actual.dtype), 0, error)
            elif not is_float(self._reference.answers[at].dtype):  # Beyond 2^53, too.
                error = np.maximum(error, actual != self._reference.answers[at])
            error = np.where(self.unjudged(at), 0, np.where(np.isnan(error), np.inf, error))
            return Errors(np.asarray(error > bound), np.where(error, error / bound, 0), bound)


def _overflows_rightly(got: Array, exact: Array, bound: Array, dtype: np.dtype[Any]) -> Array:
    """An infinity where the answer may be too large. FP8 may also saturate, or has only NaN."""
    largest = format_of(dtype).largest
    up, down = exact + bound >= largest, exact - bound <= -largest
    if dtype.itemsize == 1:
        return np.asarray(up & ~(got < largest) | down & ~(got > -largest))
    return np.asarray(up & (got == np.inf) | down & (got == -np.inf))
