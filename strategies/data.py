"""Arguments for any contract.

Hypothesis draws a short recipe (a kind of data, a seed, a few planted values) and NumPy fills the
arrays from it. Large arrays are then cheap, and a failure shrinks to small integers if it can.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from encoder.errors import BadInput
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.model.contract import Argument, Array, Buffer, Contract, Scalar
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.softmax.contract import SoftmaxContract
from strategies.edges import FAR, chosen_columns, level_scores

KINDS = (
    "small integers",
    "large integers",
    "exact",
    "one-hot",
    "normal",
    "sparse",
    "offset",
    "peaked",
    "wide",
    "subnormal",
    "masked",
    "special",
)
MULTIPLYING = ("matmul", "softmax-backward")
"""The families that multiply one buffer by another."""
_TINY_EXPONENT = 80
ID_PATTERNS = ("spread", "random", "one row", "first and last")


class Arguments(tuple[Argument, ...]):
    """One matrix or scalar for each of a contract's arguments, without any padding."""

    recipe: str

    def __repr__(self) -> str:
        return f"<{self.recipe}>"


@dataclass(frozen=True)
class _Ranges:
    """The largest integer whose sums stay exact, and the largest exponent that cannot overflow."""

    integer: int
    exponent: int


def _ranges(contract: Contract, dtype: str) -> _Ranges:
    largest = int(np.finfo(dtype).maxexp) - 1
    if isinstance(contract, MatmulContract):
        if contract.dtype == "bfloat16":
            return _Ranges(min(256, math.isqrt((2**24 - 1) // contract.shape.k)), 50)
        return _Ranges(min(2048, math.isqrt((2**24 - 1) // contract.shape.k)), min(largest, 50))
    if isinstance(contract, ScatterContract):
        return _Ranges(2**24 // (contract.geometry.rows + 1), largest - 32)
    # The gradient multiplies three of its inputs.
    return _Ranges(2**12, 36 if contract.family == "softmax-backward" else largest)


def _fill(
    kind: str,
    shape: Sequence[int],
    dtype: str,
    ranges: _Ranges,
    turn: int,
    rng: np.random.Generator,
) -> Array:
    info = np.finfo(dtype)
    signs = rng.choice([-1.0, 1.0], shape)
    values: Array
    match kind:
        case "small integers" | "large integers":
            limit = min(3, ranges.integer) if kind == "small integers" else ranges.integer
            values = rng.integers(-limit, limit + 1, shape)
        case "exact":  # With no zero, every term that is lost or repeated shows.
            values = signs * rng.integers(1, max(min(3, ranges.integer), 1) + 1, shape)
        case "offset":  # Far from zero, as softmax scores can be; and all of one sign.
            values = rng.standard_normal(shape) * 8 + (1000 if turn % 2 else -1000)
        case "peaked":  # Row r towers at column r, so a square tries each column as the maximum.
            values = rng.standard_normal(shape)
            rows = np.arange(len(values))
            values.reshape(len(rows), -1)[rows, rows % shape[-1]] += FAR
        case "wide" if turn % 2:  # All are tiny, so no larger term hides one that is cut off.
            values = np.ldexp(rng.standard_normal(shape), -min(ranges.exponent, _TINY_EXPONENT))
        case "wide":
            exponents = rng.integers(info.minexp - info.nmant, ranges.exponent, shape)
            values = signs * np.ldexp(rng.uniform(1, 2, shape), exponents)
        case "subnormal":
            values = signs * rng.uniform(0, 2, shape) * float(info.smallest_normal)
            values /= 2 ** rng.integers(turn < 3, info.nmant // 2)  # Later, some may be normal.
        case "sparse":
            values = rng.integers(-3, 4, shape) * (rng.random(shape) < 0.02)
        case "masked":  # The first row has nothing left, unless it is the only one.
            values = np.where(rng.random(shape) < 0.7, -np.inf, rng.standard_normal(shape))
            if len(values) > 1 or turn % 2:
                values[0] = -np.inf
        case _:
            values = rng.standard_normal(shape)
    return values.astype(dtype)


def _scores(kind: str, contract: Contract, turn: int, rng: np.random.Generator) -> Array | None:
    """For the kinds that aim at a row's maximum and its sum."""
    if not isinstance(contract, SoftmaxContract):
        return None
    rows, width = contract.rows, contract.width
    if kind == "exact":
        return level_scores(rows, width, turn, rng).astype(np.float32)
    if kind != "one-hot" and (kind != "peaked" or rows >= width):
        return None
    scores = rng.standard_normal((rows, width))
    hot = np.arange(rows), chosen_columns(contract.visible().sum(axis=1), width, turn, rng)
    if kind == "peaked":
        scores[hot] += FAR
    else:
        scores -= FAR
        scores[hot] = 0
    return scores.astype(np.float32)


def _summed_axis(contract: Contract, name: str, turn: int) -> int | None:
    """Of the input that is one-hot, the axis along which the kernel adds."""
    if isinstance(contract, MatmulContract):
        left_axis, right_axis = {"ABt": (1, 1), "AB": (1, 0), "AtB": (0, 0)}[
            contract.shape.orientation
        ]
        return {"right": right_axis}.get(name) if turn % 2 else {"left": left_axis}.get(name)
    return {"adjoints": 1, "source": 0, "gradient": 1}.get(name)


def _keep_one(values: Array, axis: int, groups: int, turn: int, rng: np.random.Generator) -> None:
    """Leaves one term of each sum, at full precision."""
    for plane in np.split(values, groups):
        lines = plane if axis else plane.T
        count, length = lines.shape
        kept = chosen_columns(np.full(count, length), length, turn, rng)
        lines[np.arange(length) != kept[:, None]] = 0


def _kind_of_input(contract: Contract, kind: str, turn: int, number: int) -> str:
    # Subnormal times subnormal is next to nothing, so some turns keep inputs ordinary.
    if kind == "subnormal" and turn % 3 == number % 2:
        return "normal"
    return "sparse" if kind == "special" and zero_factor(contract, turn) == number else kind


def zero_factor(contract: Contract, turn: int) -> int | None:
    """Which of two factors is mostly zeros in this turn of the special values, if either is.

    Zero times an infinity or a NaN is a NaN, which a kernel that skips zeros loses.
    """
    return turn % 3 if contract.family in MULTIPLYING and turn % 3 < 2 else None


def _floats(
    contract: Contract, each: Buffer | Scalar, kind: str, turn: int, rng: np.random.Generator
) -> Array:
    if isinstance(each, Scalar):
        return _fill(kind, (1,), each.dtype, _ranges(contract, each.dtype), turn, rng)
    if (scores := _scores(kind, contract, turn, rng)) is not None:
        return scores
    dtype = "float32" if each.dtypes[0] == "uint16" else each.dtypes[0]  # Cut to bfloat16 later.
    values = _fill(kind, (each.rows, each.width), dtype, _ranges(contract, dtype), turn, rng)
    if kind == "one-hot" and (axis := _summed_axis(contract, each.name, turn)) is not None:
        groups = contract.shape.group_count if isinstance(contract, MatmulContract) else 1
        _keep_one(values, axis, groups, turn // (1 + (contract.family == "matmul")), rng)
    return values


def _special_values(dtype: str) -> list[float]:
    info = np.finfo(dtype)
    edges = math.inf, 0.0, float(info.smallest_subnormal), float(info.smallest_normal)
    return [math.nan, *(sign * edge for edge in edges for sign in (-1, 1))]


SPECIAL_VALUES = len(_special_values("float32"))
NOT_FINITE = 3
"""The first so many of them."""


def _ids(pattern: str, count: int, rows: int, rng: np.random.Generator) -> Array:
    match pattern:
        case "spread":
            return np.resize(rng.permutation(rows), count)
        case "one row":
            return np.full(count, rng.integers(rows))
        case "first and last":
            return np.asarray(rng.choice([0, rows - 1], count))
    return rng.integers(0, rows, count)


def make_arguments(
    contract: Contract,
    kind: str,
    seed: int = 0,
    *,
    ids: str = "random",
    planted: Sequence[tuple[int, int]] = (),
    turn: int | None = None,
) -> Arguments:
    """The arguments that a recipe stands for. `planted` pairs a position with a special value.

    A kind goes through its variants, such as the column that stands out, as `turn` counts up.
    """
    rng, turn = np.random.default_rng(seed), seed if turn is None else turn
    made: list[Any] = []
    floats: list[Array] = []
    for each in contract.arguments:
        if isinstance(each, Scalar) and each.default is not None:
            made.append(np.dtype(each.dtype).type(each.default))
        elif isinstance(each, Buffer) and each.use == "overwritten":
            made.append(np.zeros((each.rows, each.width), each.dtypes[0]))
        elif isinstance(contract, ScatterContract) and each.name == "ids":
            geometry = contract.geometry
            made.append(
                _ids(ids, geometry.rows, geometry.destination_rows, rng).astype("int32")[None]
            )
        else:
            own = _kind_of_input(contract, kind, turn, len(floats))
            floats.append(_floats(contract, each, own, turn, rng))
            made.append(floats[-1] if isinstance(each, Buffer) else floats[-1].reshape(()))
    for position, choice in planted:
        element, which = divmod(position, len(floats))
        target = floats[which]
        target.flat[element % target.size] = _special_values(target.dtype.name)[choice]
    if isinstance(contract, MatmulContract) and contract.dtype == "bfloat16":
        made[1:] = [(values.view(np.uint32) >> 16).astype(np.uint16) for values in made[1:]]

    result = Arguments(value[()] if value.ndim == 0 else value for value in made)
    details = [f"{ids} ids"] * isinstance(contract, ScatterContract)
    details += [f"{len(planted)} special values"] * bool(planted)
    result.recipe = ", ".join([f"{kind} data", f"seed {seed}", *details])
    return result


def require_known(kinds: Sequence[str]) -> None:
    if unknown := set(kinds) - set(KINDS):
        raise BadInput(f"unknown kinds of data {sorted(unknown)}; use {', '.join(KINDS)}")


@st.composite
def arguments(draw: st.DrawFn, contract: Contract, kinds: Sequence[str] = KINDS) -> Arguments:
    """Exact sums, one-hot rows, wide ranges, subnormals, and NaNs, infinities and signed zeros."""
    if not isinstance(contract, Contract):
        raise BadInput(f"arguments takes a contract, such as kernel.contract, not {contract!r}")
    require_known(kinds)
    kind, seed = draw(st.sampled_from(kinds)), draw(st.integers(0, 2**32 - 1))
    ids = draw(st.sampled_from(ID_PATTERNS)) if isinstance(contract, ScatterContract) else "random"
    special = st.tuples(st.integers(0, 2**20), st.integers(0, SPECIAL_VALUES - 1))
    planted = draw(st.lists(special, min_size=1, max_size=8)) if kind == "special" else []
    turn = draw(st.integers(0, 11) | st.integers(0, 2**10))
    return make_arguments(contract, kind, seed, ids=ids, planted=planted, turn=turn)
