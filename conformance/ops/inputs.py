"""What a user says of an op's inputs, such as `int32[rows] < width`, and the values for them."""

import inspect
import math
import random
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from conformance.ops import data
from conformance.ops.formats import TYPES
from conformance.subjects.plans.expressions import Formula, parse
from conformance.subjects.tensors import as_array
from encoder.errors import BadInput
from reference_kernels.model.contract import is_float
from reference_kernels.model.options import suggestion
from reference_kernels.model.problem import MAX_ELEMENTS

Sizes = Mapping[str, int]
_TYPED = re.compile(r"(\w+)\s*(?:\[(.*)\])?", re.DOTALL)
_COMPARISON = re.compile(r"(?:,|\band\b)?\s*([<>]=?)")
_AXES = re.compile(r",(?![^(]*\))")
_LONGEST = 400


class DataSet(NamedTuple):
    """Which data set of a search. It does not depend on the sizes, so it outlasts shrinking."""

    seed: int
    number: int

    @property
    def kind(self) -> str:
        return data.KINDS[self.number % len(data.KINDS)]

    @property
    def round(self) -> int:
        return self.number // len(data.KINDS)

    @property
    def schedule(self) -> int | None:
        return random.Random(repr(self)).getrandbits(32) if self.number % 2 else None

    def rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.number, *name.encode(errors="replace")])


class _Bound(NamedTuple):
    is_upper: bool
    is_strict: bool
    value: Callable[[Sizes], float]


@dataclass(frozen=True)
class _Typed:
    """An array, or without `axes` a number."""

    dtype: np.dtype[Any]
    axes: tuple[Formula, ...] | None
    bounds: tuple[_Bound, ...]

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        shape = tuple(each(sizes) for each in self.axes or ())
        if min(shape, default=0) < 0 or math.prod(shape) > MAX_ELEMENTS:
            raise BadInput(f"the shape {shape} is negative, or over {MAX_ELEMENTS} elements")
        return shape

    def range(self, sizes: Sizes) -> data.Bounds:
        low, high = -math.inf, math.inf
        for is_upper, is_strict, formula in self.bounds:
            value, inwards = formula(sizes), -1 if is_upper else 1
            if is_strict and isinstance(value, int) and not is_float(self.dtype):
                value += inwards
            elif is_strict:
                value = math.nextafter(value, inwards * math.inf)
            low, high = (low, min(high, value)) if is_upper else (max(low, value), high)
        if low > high:
            raise BadInput("nothing lies in its range")
        return data.Bounds(low, high)

    def value(self, kind: str, recipe: DataSet, sizes: Sizes, rng: np.random.Generator) -> Any:
        common = self.shape(sizes), self.dtype, self.range(sizes), rng
        if is_float(self.dtype):
            array = data.floats(kind, recipe.round // 2, *common)
        else:
            array = data.integers(recipe.number, *common)
        return array.item() if self.axes is None else array


class OpInputs:
    """Each is a text, a strategy, a range, a function of the sizes and `rng`, or a constant."""

    def __init__(self, given: Mapping[str, object], sizes: Collection[str]) -> None:
        self.given = given
        self.strategies = {
            name: st.sampled_from(each) if isinstance(each, range) else each
            for name, each in given.items()
            if isinstance(each, st.SearchStrategy | range)
        }
        self._typed: dict[str, _Typed] = {}
        self._computed: dict[str, Callable[[Sizes, np.random.Generator], object]] = {}
        for name, each in given.items():
            try:
                self._read(name, each, sizes)
            except BadInput as error:
                raise BadInput(f"the input {name}: {error}") from None
        arrays = (name for name, each in self._typed.items() if each.axes is not None)
        self._floats = [name for name in arrays if is_float(self._typed[name].dtype)]

    def _read(self, name: str, given: object, sizes: Collection[str]) -> None:
        if isinstance(given, str) and (typed := _typed(given, sizes)):
            self._typed[name] = typed
        elif isinstance(given, str) and {*re.findall(r"\w+", given)} & {*sizes}:
            formula = parse(given, sizes)
            self._computed[name] = lambda values, _: formula(values)
        elif inspect.isfunction(given):
            self._computed[name] = _by_names(given, sizes)

    def require_room(self, sizes: Sizes) -> None:
        for name, each in self._typed.items():
            try:
                each.shape(sizes)
            except BadInput as error:
                raise BadInput(f"the input {name}: {error}") from None

    def hard_one(self, recipe: DataSet) -> str | None:
        """In every second round, one array gets the recipe's kind and the others normal data."""
        if recipe.round % 2 == 0 or len(self._floats) < 2:
            return None
        return self._floats[(recipe.round // 2 + recipe.number) % len(self._floats)]

    def values(self, sizes: Sizes, recipe: DataSet, drawn: Mapping[str, object]) -> dict[str, Any]:
        values = dict(self.given) | dict(drawn)
        for name, compute in self._computed.items():
            values[name] = compute(sizes, recipe.rng(name))
        for name, each in self._typed.items():
            kind = recipe.kind if self.hard_one(recipe) in (None, name) else "normal"
            try:
                values[name] = each.value(kind, recipe, sizes, recipe.rng(name))
            except BadInput as error:
                raise BadInput(f"the input {name}: {error}") from None
        for name, value in values.items():
            if isinstance(value, list | tuple) and any(hasattr(x, "__dlpack__") for x in value):
                raise BadInput(f"the input {name} holds several arrays; make each an input")
        return {name: as_array(name, value) for name, value in values.items()}


def _by_names(
    function: Callable[..., object], sizes: Collection[str]
) -> Callable[[Sizes, np.random.Generator], object]:
    names = [*inspect.signature(function).parameters]
    for name in names:
        if name not in (*sizes, "rng"):
            raise BadInput(
                f"its function takes {name}, which is neither a size nor rng; "
                "to pass the function itself, write hypothesis.strategies.just(function)"
            )
    return lambda values, rng: function(**{name: values.get(name, rng) for name in names})


def _typed(text: str, sizes: Collection[str]) -> _Typed | None:
    """None for a text that is not meant as a type, such as `mean`."""
    if len(text) > _LONGEST:
        raise BadInput(f"a text has at most {_LONGEST} characters, and this {len(text)}")
    parts = [each.strip() for each in _COMPARISON.split(text)]
    terms, signs = parts[::2], parts[1::2]
    found = [(at, each) for at, each in enumerate(map(_TYPED.fullmatch, terms)) if each]
    found = [(at, each) for at, each in found if each[1] in TYPES or each[2] is not None]
    if len(found) != 1:
        is_misspelt = text not in sizes and get_close_matches(text, TYPES, cutoff=0.8)
        if signs or "[" in text or is_misspelt:
            raise BadInput(
                f"{text!r} is not a type with a shape and a range, such as 'float32[rows, width]', "
                "'int32[rows] < width' or '0 < float16[n] <= 1'"
            )
        return None
    ((place, (type_name, axes)),) = [(at, each.groups()) for at, each in found]
    if type_name not in TYPES:
        raise BadInput(f"there is no type {type_name}; {suggestion(type_name, TYPES)}")
    bounds = [
        _Bound(sign.startswith("<") == (at >= place), "=" not in sign, _number(term, sizes))
        for at, (sign, sides) in enumerate(zip(signs, pairwise(terms), strict=True))
        for term in [sides[at >= place]]
    ]
    if axes is None:
        return _Typed(TYPES[type_name], None, (*bounds,))
    formulas = (parse(each, sizes) for each in _AXES.split(axes) if each.strip())
    return _Typed(TYPES[type_name], (*formulas,), (*bounds,))


def _number(text: str, sizes: Collection[str]) -> Callable[[Sizes], float]:
    if re.fullmatch(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?", text, re.IGNORECASE):
        return lambda _: float(text)
    return parse(text, sizes)
