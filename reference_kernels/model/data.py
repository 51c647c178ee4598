"""What a family knows about the data that tests its contract best."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from encoder.errors import BadInput
from reference_kernels.model.contract import Array, Buffer, Contract, dtype_named, is_float
from reference_kernels.model.edges import FAR

C = TypeVar("C", bound=Contract)
_TINY_EXPONENT = 80


class Ranges(NamedTuple):
    """The largest integer whose sums stay exact, and the largest exponent that cannot overflow."""

    integer: int
    exponent: int


class LastBlock(NamedTuple):
    """The check of a last block: launched with `scalars`, it must leave `wanted` in `result`.

    `result` is a view of the output.
    """

    result: Array
    wanted: Array | float
    scalars: Sequence[float] = ()


class Data(Generic[C]):
    """Makes the inputs of one contract. The defaults suit a kernel that works element by element.

    A family overrides what it knows better.
    """

    multiplies_inputs: ClassVar[bool] = False
    """Whether the first two inputs are multiplied. Special values are then set against zeros."""
    takes_row_maximum: ClassVar[bool] = False
    """Whether each row's maximum is taken. A search then makes each column stand out in turn."""
    added_input: ClassVar[int | None] = None
    """Which floating-point input is added into another, whose NaNs could hide the loss of one."""
    full_size_kinds: ClassVar[Sequence[str]] = ("normal",)
    """What a GPU runs the named builds on. As PTX, they run on only the first."""

    def __init__(self, contract: C) -> None:
        self.contract = contract

    def ranges(self, dtype: str) -> Ranges:
        return Ranges(2**12, largest_exponent(dtype))

    def floats(self, buffer: Buffer, kind: str, turn: int, rng: np.random.Generator) -> Array:
        """The matrix for one floating-point input."""
        dtype = buffer.dtypes[0]
        if not is_float(np.dtype(dtype)):
            raise BadInput(f"{buffer.name} is {dtype}, and only real numbers can be drawn")
        return fill(kind, (buffer.rows, buffer.width), dtype, self.ranges(dtype), turn, rng)

    def stored(self, floats: Array) -> Array:
        """A matrix from `floats`, in the type that the kernel takes."""
        return floats

    def rows_indexed_by(self, buffer: Buffer) -> int | None:
        """If this input holds row numbers, how many rows there are to choose from."""
        return None

    def bytes_moved(self, arguments: Sequence[Any]) -> int:
        """The least that any kernel has to read and write on these arguments."""
        buffers = (each for each in self.contract.arguments if isinstance(each, Buffer))
        return sum(each.rows * bytes_moved_in_a_row(each) for each in buffers)

    def last_block(self, output: Array, *inputs: Array) -> LastBlock:
        """Writes, into huge matrices of zeros, a few values on which the last block is judged."""
        raise NotImplementedError(f"{type(self).__name__} has no data for a last block")


def float_info(dtype: str) -> Any:
    """As `np.finfo`, which does not know BF16 or FP8."""
    kind = dtype_named(dtype)
    return (np if issubclass(kind.type, np.floating) else import_module("ml_dtypes")).finfo(kind)


def largest_exponent(dtype: str) -> int:
    return int(float_info(dtype).maxexp) - 1


def bytes_moved_in_a_row(buffer: Buffer) -> int:
    size = buffer.width * np.dtype(buffer.dtypes[0]).itemsize
    return 2 * size if buffer.use == "updated" else size


def fill(
    kind: str,
    shape: Sequence[int],
    dtype: str,
    ranges: Ranges,
    turn: int,
    rng: np.random.Generator,
) -> Array:
    """Random values of one kind. A kind goes through its variants as `turn` counts up."""
    info = float_info(dtype)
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
