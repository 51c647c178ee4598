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

from reference_kernels.contract import Argument, Array, Buffer, Contract, Scalar
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.scatter.contract import ScatterContract

KINDS = (
    "small integers",
    "large integers",
    "normal",
    "sparse",
    "offset",
    "peaked",
    "wide",
    "subnormal",
    "masked",
    "special",
)
_ID_PATTERNS = ("spread", "random", "one row", "first and last")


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
    kind: str, shape: Sequence[int], dtype: str, ranges: _Ranges, rng: np.random.Generator
) -> Array:
    info = np.finfo(dtype)
    signs = rng.choice([-1.0, 1.0], shape)
    values: Array
    match kind:
        case "small integers" | "large integers":
            limit = min(3, ranges.integer) if kind == "small integers" else ranges.integer
            values = rng.integers(-limit, limit + 1, shape)
        case "offset":  # Far from zero, as softmax scores can be; and all of one sign.
            values = rng.standard_normal(shape) * 8 + rng.choice([-1000.0, 1000.0])
        case "peaked":  # Row r towers at column r, so a square tries each column as the maximum.
            values = rng.standard_normal(shape)
            rows = np.arange(len(values))
            values.reshape(len(rows), -1)[rows, rows % shape[-1]] += 200
        case "wide":
            exponents = rng.integers(info.minexp - info.nmant, ranges.exponent, shape)
            values = signs * np.ldexp(rng.uniform(1, 2, shape), exponents)
        case "subnormal":
            values = signs * rng.uniform(0, 2, shape) * float(info.smallest_normal)
            values /= 2 ** rng.integers(0, info.nmant // 2)
        case "sparse":
            values = rng.integers(-3, 4, shape) * (rng.random(shape) < 0.02)
        case "masked":  # The first row has nothing left.
            values = np.where(rng.random(shape) < 0.7, -np.inf, rng.standard_normal(shape))
            values[0] = -np.inf
        case _:
            values = rng.standard_normal(shape)
    return values.astype(dtype)


def _special_values(dtype: str) -> list[float]:
    info = np.finfo(dtype)
    edges = math.inf, 0.0, float(info.smallest_subnormal), float(info.smallest_normal)
    return [math.nan, *(sign * edge for edge in edges for sign in (-1, 1))]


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
) -> Arguments:
    """The arguments that a recipe stands for. `planted` pairs a position with a special value."""
    rng = np.random.default_rng(seed)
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
            buffer = isinstance(each, Buffer)
            dtype = each.dtypes[0] if isinstance(each, Buffer) else each.dtype
            dtype = "float32" if dtype == "uint16" else dtype  # Cut to bfloat16 below.
            shape = (each.rows, each.width) if isinstance(each, Buffer) else (1,)
            # Subnormal times subnormal is next to nothing, so the seed keeps some inputs ordinary.
            ordinary = kind == "subnormal" and seed % 3 == len(floats) % 2
            own = "normal" if ordinary else kind
            floats.append(_fill(own, shape, dtype, _ranges(contract, dtype), rng))
            made.append(floats[-1] if buffer else floats[-1].reshape(()))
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


@st.composite
def arguments(draw: st.DrawFn, contract: Contract, kinds: Sequence[str] = KINDS) -> Arguments:
    """Exactly summable integers, wide ranges, subnormals, and NaNs, infinities and signed zeros."""
    if not isinstance(contract, Contract):
        raise ValueError(f"arguments takes a contract, such as kernel.contract, not {contract!r}")
    if unknown := set(kinds) - set(KINDS):
        raise ValueError(f"unknown kinds of data {sorted(unknown)}; use {', '.join(KINDS)}")
    kind, seed = draw(st.sampled_from(kinds)), draw(st.integers(0, 2**32 - 1))
    ids = draw(st.sampled_from(_ID_PATTERNS)) if isinstance(contract, ScatterContract) else "random"
    special = st.tuples(st.integers(0, 2**20), st.integers(0, len(_special_values("float32")) - 1))
    planted = draw(st.lists(special, min_size=1, max_size=8)) if kind == "special" else []
    return make_arguments(contract, kind, seed, ids=ids, planted=planted)
