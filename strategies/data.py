"""Arguments for any contract.

Hypothesis draws a short recipe (a kind of data, a seed, a few planted values) and NumPy fills the
arrays from it. Large arrays are then cheap, and a failure shrinks to small integers if it can.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

from encoder.errors import BadInput
from reference_kernels.families import data_for
from reference_kernels.model.contract import Argument, Array, Buffer, Contract, Scalar
from reference_kernels.model.data import Data, fill, float_info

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
ID_PATTERNS = ("spread", "random", "one row", "first and last")


class Arguments(tuple[Argument, ...]):
    """One matrix or scalar for each of a contract's arguments, without any padding."""

    recipe: str

    def __repr__(self) -> str:
        return f"<{self.recipe}>"


def _kind_of_input(data: Data[Any], kind: str, turn: int, number: int) -> str:
    # Subnormal times subnormal is next to nothing, so some turns keep inputs ordinary.
    if kind == "subnormal" and turn % 3 == number % 2:
        return "normal"
    return "sparse" if kind == "special" and zero_factor(data, turn) == number else kind


def zero_factor(data: Data[Any], turn: int) -> int | None:
    """Which of two factors is mostly zeros in this turn of the special values, if either is.

    Zero times an infinity or a NaN is a NaN, which a kernel that skips zeros loses.
    """
    return turn % 3 if data.multiplies_inputs and turn % 3 < 2 else None


def _special_values(dtype: str) -> list[float]:
    info = float_info(dtype)
    edges = math.inf, 0.0, float(info.smallest_subnormal), float(info.smallest_normal)
    return [math.nan, *(sign * edge for edge in edges for sign in (-1, 1))]


SPECIAL_VALUES = len(_special_values("float32"))
NOT_FINITE = 3
"""How many of the special values, from the first, are a NaN or an infinity."""


def _ids(pattern: str, count: int, rows: int, rng: np.random.Generator) -> Array:
    match pattern:
        case "spread":
            return np.resize(rng.permutation(rows), count)
        case "one row":
            return np.full(count, rng.integers(rows))
        case "first and last":
            return np.asarray(rng.choice([0, rows - 1], count))
    return rng.integers(0, rows, count)


def _is_integer(dtype: str) -> bool:
    return np.dtype(dtype).kind in "iub"


def _integers(
    kind: str,
    shape: Sequence[int],
    dtype: str,
    values: Sequence[int] | None,
    rng: np.random.Generator,
) -> Array:
    if values is None:
        most = 1 if np.dtype(dtype).kind == "b" else 3 if kind == "small integers" else 100
        values = range(-most if np.dtype(dtype).kind == "i" else 0, most + 1)
    if not len(values):
        raise BadInput(f"there is no integer to draw from {values!r}")
    places = rng.integers(len(values), size=shape)
    if isinstance(values, range):
        return (values.start + values.step * places).astype(dtype)
    return np.asarray(values, dtype)[places]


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
    data, made, floats = data_for(contract), dict[str, Any](), dict[str, Array]()
    for each in contract.arguments:
        own = _kind_of_input(data, kind, turn, len(floats))
        if isinstance(each, Scalar) and each.default is not None:
            made[each.name] = np.dtype(each.dtype).type(each.default)
        elif isinstance(each, Scalar) and _is_integer(each.dtype):
            made[each.name] = _integers(kind, (1,), each.dtype, None, rng)[0]
        elif isinstance(each, Scalar):
            floats[each.name] = fill(own, (1,), each.dtype, data.ranges(each.dtype), turn, rng)
        elif each.use == "overwritten":
            made[each.name] = np.zeros((each.rows, each.width), each.dtypes[0])
        elif rows := data.rows_indexed_by(each):
            chosen = _ids(ids, each.rows * each.width, rows, rng)
            made[each.name] = chosen.astype(each.dtypes[0]).reshape(each.rows, each.width)
        elif _is_integer(dtype := each.dtypes[0]) and type(data) is Data:
            made[each.name] = _integers(kind, (each.rows, each.width), dtype, each.values, rng)
        else:
            floats[each.name] = data.floats(each, own, turn, rng)
    for position, choice in planted if floats else ():
        element, which = divmod(position, len(floats))
        target = [*floats.values()][which]
        target.flat[element % target.size] = _special_values(target.dtype.name)[choice]
    for name, values in floats.items():
        made[name] = values[0] if values.ndim == 1 else data.stored(values)

    result = Arguments(made[each.name] for each in contract.arguments)
    details = [f"{kind} data", f"seed {seed}"]
    if _takes_ids(data):
        details.append(f"{ids} ids")
    if planted:
        details.append(f"{len(planted)} special values")
    result.recipe = ", ".join(details)
    return result


def _takes_ids(data: Data[Any]) -> bool:
    buffers = (each for each in data.contract.arguments if isinstance(each, Buffer))
    return any(map(data.rows_indexed_by, buffers))


def require_known(kinds: Sequence[str]) -> None:
    if unknown := set(kinds) - set(KINDS):
        raise BadInput(f"unknown kinds of data {sorted(unknown)}; use {', '.join(KINDS)}")


@st.composite
def arguments(draw: st.DrawFn, contract: Contract, kinds: Sequence[str] = KINDS) -> Arguments:
    """Arguments for a contract, each set of one of the `kinds` of data.

    Exact sums, one-hot rows, wide ranges, subnormals, and NaNs, infinities and signed zeros.
    """
    if not isinstance(contract, Contract):
        raise BadInput(f"arguments takes a contract, such as kernel.contract, not {contract!r}")
    require_known(kinds)
    kind, seed = draw(st.sampled_from(kinds)), draw(st.integers(0, 2**32 - 1))
    ids = draw(st.sampled_from(ID_PATTERNS)) if _takes_ids(data_for(contract)) else "random"
    special = st.tuples(st.integers(0, 2**20), st.integers(0, SPECIAL_VALUES - 1))
    planted = draw(st.lists(special, min_size=1, max_size=8)) if kind == "special" else []
    turn = draw(st.integers(0, 11) | st.integers(0, 2**10))
    return make_arguments(contract, kind, seed, ids=ids, planted=planted, turn=turn)
