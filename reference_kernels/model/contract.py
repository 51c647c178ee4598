"""What a kernel promises: the arguments it takes, and how close to float64 its results lie."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Argument = Array | np.generic

U = 2.0**-24
"""The unit roundoff of binary32."""
TINY = 2.0**-126


def dtype_named(name: DTypeLike) -> np.dtype[Any]:
    """As `np.dtype`, with BF16 and FP8. ml_dtypes takes a second to load, so only those wait."""
    try:
        return np.dtype(name)
    except TypeError:
        import_module("ml_dtypes")
        return np.dtype(name)


def is_float(dtype: np.dtype[Any]) -> bool:
    """NumPy's own `kind` does not know most of those from ml_dtypes."""
    return "float" in dtype.name


def gamma(roundings: Any) -> Any:
    """The most that this many binary32 roundings move a value, relatively (Higham's lemma 3.1)."""
    return roundings * U / (1 - roundings * U)


def is_integer(values: Array) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(values) & (values == np.rint(values)))


@dataclass(frozen=True)
class Buffer:
    """An array argument: `rows` of `width` elements that start `stride` elements apart.

    `use` is `read`, `overwritten` (its old contents play no part) or `updated`. For integers,
    `values` are those to draw from, as for indices. Without it they are small.
    """

    name: str
    dtypes: tuple[str, ...]
    rows: int
    width: int
    stride: int
    alignment: int
    use: Literal["read", "overwritten", "updated"] = "read"
    values: Sequence[int] | None = None

    def __post_init__(self) -> None:
        for name in self.dtypes:  # From then on, NumPy knows it.
            dtype_named(name)

    @property
    def written(self) -> bool:
        return self.use != "read"

    @property
    def extent(self) -> int:
        """Elements from the first to the last, so without the last row's padding."""
        return (self.rows - 1) * self.stride + self.width

    def matrix(self, storage: Array) -> Array:
        """A view of the elements in flat storage, without the padding."""
        steps = (self.stride * storage.itemsize, storage.itemsize)
        return as_strided(storage, (self.rows, self.width), steps)


@dataclass(frozen=True)
class Scalar:
    """An argument passed by value. With a `default`, the launcher supplies it."""

    name: str
    dtype: str
    default: float | None = None

    def __post_init__(self) -> None:
        dtype_named(self.dtype)

    @property
    def size(self) -> int:
        return np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Comparison:
    """How a buffer met its expectation.

    `worst` is the largest error as a share of its bound, among the elements that have one.
    """

    wrong: NDArray[np.bool_]
    worst: float


@dataclass(frozen=True)
class Expectation:
    """The right contents of a written buffer, as a matrix.

    An element may lie within `bound` of `value`. A NaN matches any NaN and an infinity only
    itself. An infinite bound marks an element that may overflow, of which nothing is promised.
    Where `bitwise`, the sign of a zero counts too; where `untouched`, so does a NaN's payload.
    """

    value: Array
    bound: Array | float = 0.0
    bitwise: NDArray[np.bool_] | bool = False
    untouched: NDArray[np.bool_] | bool = False

    def compare(self, before: Array, after: Array) -> Comparison:
        with np.errstate(all="ignore"):
            actual = after.astype(np.float64)
            error = np.abs(actual - self.value)
            finite = np.isfinite(self.value)
            same = (actual == self.value) | (np.isnan(actual) & np.isnan(self.value))
            right = same | (finite & (error <= self.bound)) | np.isposinf(self.bound)
            right &= ~(self.bitwise & finite & (np.signbit(actual) != np.signbit(self.value)))
            unsigned = f"u{after.itemsize}"
            right &= ~(self.untouched & (before.view(unsigned) != after.view(unsigned)))
            shares = error / self.bound
        return Comparison(~right, float(shares.max(initial=0, where=np.isfinite(shares))))


class Contract(ABC):
    """What a kernel takes, and what it must leave in the buffers that it writes.

    A family's are frozen dataclasses of plain values, so that a saved failure can hold one. Of any
    other subclass, it holds what `expect` returned.

    Where a subclass has `any_method`, that widens its bound from the reference kernel's own
    arithmetic to every usual way of computing the result, for a kernel that we did not write.
    """

    family: ClassVar[str]
    """The contract's name in a saved failure. A Family may have several contracts."""

    @property
    @abstractmethod
    def arguments(self) -> tuple[Buffer | Scalar, ...]:
        """The buffers and scalars in the ABI's order, output first."""

    @abstractmethod
    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        """The right contents of each written buffer, by name.

        It gets the arguments as they are before the launch, with buffers as matrices.
        """

    def check(self, *arguments: Any) -> None:  # noqa: B027
        """Refuse values that the kernel cannot be trusted with. Most kernels take any."""

    def allows(self, claimed: Self) -> bool:
        """Whether a kernel with that contract does this one's job, perhaps by another method."""
        return claimed == self
