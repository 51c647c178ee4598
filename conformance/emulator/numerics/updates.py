"""What an atomic or a reduction makes of the value in memory."""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance.emulator.numerics.arithmetic import extremum, result_bits, with_nan_of
from conformance.emulator.numerics.rounding import (
    BF16,
    F16,
    FloatFormat,
    half_bits,
    half_values,
    rounded,
)
from conformance.emulator.values import Array
from reference_kernels.model.subnormals import flush

Update = Callable[..., Array]
"""From what memory holds, and a thread's operands, to what it holds next."""

_TYPES = {
    "S32": np.int32,
    "S64": np.int64,
    **dict.fromkeys(("64", "U64", "128", "F64.RN"), np.uint64),
}


def cell_type(kind: str) -> type:
    """What an update of that type works on."""
    return _TYPES.get(kind, np.uint32)


def _add_singles(old: Array, term: Array) -> Array:
    return result_bits(flush(flush(old.view(np.float32)) + flush(term.view(np.float32))))


def _on_halves(operation: str, half: FloatFormat, old: Array, term: Array) -> Array:
    def updated(shift: int) -> Array:
        a, b = half_values(old >> shift, half), half_values(term >> shift, half)
        if operation == "ADD":
            return half_bits(rounded(a.astype(np.float64) + b, half), half)
        return half_bits(extremum(a, b, operation == "MIN", nan_wins=False), half)

    return updated(16) << 16 | updated(0)


def _add_doubles(*terms: Array) -> Array:
    old, term = (each.view(np.float64) for each in terms)
    return with_nan_of(old + term, old, term).view(np.uint64)


def swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where((old ^ expected).max() == 0, new, old)


_ON_INTEGERS: dict[str, Update] = {
    "ADD": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "EXCH": lambda _, new: new,
    "POPC.INC": np.add,
    "INC": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "DEC": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "CAS": swap,
    "CAST": swap,
    "CAST.SPIN": swap,
}


def update_of(operation: str, kind: str) -> Update:
    """A vector is updated element by element."""
    if kind.startswith(("F16", "BF16")):
        return partial(_on_halves, operation, BF16 if kind.startswith("B") else F16)
    if kind.startswith("F"):
        return _add_doubles if kind.startswith("F64") else _add_singles
    return _ON_INTEGERS[operation]
