"""Hard but valid data for an op's inputs. All of it is finite."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from conformance.ops.formats import format_of
from encoder.errors import BadInput
from reference_kernels.model.contract import Array
from reference_kernels.model.edges import chosen_columns

KINDS = (
    "normal", "small integer", "tiny", "large", "positive", "peaked", "offset", "sparse",
    "unevenly scaled",
)  # fmt: skip
"""In the order of their turns. Their number is odd, so each meets both kinds of schedule."""
_TINY, _LARGE = (1e-3, 1e-6, 1e-2, 1e-4), (128.0, 30.0, 1024.0)
_FAR = 120.0
"""Beyond this, an exponential overflows in FP32, or is zero."""
_ANY_INTEGER = 1000
_MOST_AIMED_ROWS = 64


class Bounds(NamedTuple):
    """The least and the greatest value that an input may have."""

    low: float = -math.inf
    high: float = math.inf


def floats(
    kind: str,
    turn: int,
    shape: Sequence[int],
    dtype: np.dtype[Any],
    bounds: Bounds,
    rng: np.random.Generator,
) -> Array:
    """A kind goes through its variants as `turn` counts up."""
    limits = format_of(dtype)
    # Products of two of them still have to fit, and to be more than nothing.
    scales = [
        each for each in (*_TINY, *_LARGE) if 8 * limits.smallest < each < limits.largest / 256
    ]
    values = _of_kind(kind, turn, shape, scales, rng) if math.prod(shape) else np.zeros(shape)
    low, high = bounds
    if math.isfinite(high - low):
        anywhere = rng.uniform(low, high, shape)
        values = anywhere if kind == "large" else values
        fallback = (low + high) / 2
    elif math.isfinite(low):
        anywhere, fallback = low + np.abs(values), low + max(1, abs(low))
    else:
        anywhere, fallback = high - np.abs(values), high - max(1, abs(high))

    def rounded(numbers: Any) -> Array:
        return np.asarray(np.clip(numbers, -limits.largest, limits.largest)).astype(dtype)

    def is_valid(numbers: Array) -> Array:
        return np.asarray(
            (low <= numbers.astype(np.float64)) & (numbers.astype(np.float64) <= high)
        )

    result = rounded(values)
    for replacement in (anywhere, fallback):
        result = np.where(is_valid(result), result, rounded(replacement))
    if not is_valid(result).all():
        raise BadInput(f"no {dtype.name} was found from {low:g} to {high:g}")
    return result


def _of_kind(
    kind: str, turn: int, shape: Sequence[int], scales: list[float], rng: np.random.Generator
) -> Array:
    values = rng.standard_normal(shape)
    rows = np.reshape(values, (-1, shape[-1] if shape else 1))
    match kind:
        case "small integer":  # With no zero, every term that is lost or repeated shows.
            rows = np.sign(rows) * rng.integers(1, 4, rows.shape)
        case "tiny" | "large":
            own = [each for each in scales if (each < 1) == (kind == "tiny")] or [1.0]
            rows = rows * own[turn % len(own)]
        case "positive":  # Nothing cancels, so a sum's errors pile up.
            rows = rng.uniform(0.5, 1.5, rows.shape)
        case "peaked":  # One column of each row towers, so its loss shows at any width.
            lengths = np.full(min(len(rows), _MOST_AIMED_ROWS), rows.shape[1])
            columns = chosen_columns(lengths, rows.shape[1], turn // 2, rng)
            rows[np.arange(len(rows)), np.resize(columns, len(rows))] += _FAR
        case "offset":
            rows = rows + (_FAR if turn % 2 else -_FAR)
        case "sparse":  # The last row has nothing at all, unless it is the only one.
            rows = np.where(rng.random(rows.shape) < 0.1, rows, 0)
            rows[-1] = 0 if len(rows) > 1 or turn % 2 else rows[-1]
        case "unevenly scaled":
            rows = rows * 2.0 ** rng.integers(-10, 6, (len(rows), 1))
    return rows.reshape(shape)


def integers(
    turn: int, shape: Sequence[int], dtype: np.dtype[Any], bounds: Bounds, rng: np.random.Generator
) -> Array:
    """Any in range, the ends of the range, or all the same, as indices may be."""
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = bounds
    if not math.isfinite(low):
        low = -_ANY_INTEGER if high == math.inf else 0 if high >= 0 else high - _ANY_INTEGER
    high = high if math.isfinite(high) else max(low, 0) + _ANY_INTEGER
    low, high = max(math.ceil(low), least), min(math.floor(high), most)
    if low > high and 0 not in shape:
        raise BadInput(f"there is no {dtype.name} from {low} to {high}")
    values = rng.integers(low, max(low, high), shape, dtype, endpoint=True)
    if turn % 5 == 2:
        values = np.where(rng.random(shape) < 0.5, dtype.type(low), dtype.type(high))
    elif turn % 5 == 4 and values.size:
        values = np.full(shape, values.flat[0])
    return np.asarray(values)
