"""Integers that are known only when the code runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.emulator.native.function import current

_Operator = Callable[["Int", Any], Any]


def operand(value: Any) -> str:
    """An `Int` or a Python integer, as LLVM spells it."""
    return value.name if isinstance(value, Int) else str((int(value) + 2**63) % 2**64 - 2**63)


def condition(value: Any) -> str:
    return current().value(f"icmp ne i64 {operand(value)}, 0")


def from_condition(name: str) -> "Int":
    return Int(current().value(f"zext i1 {name} to i64"))


def _operator(instruction: str, *, reflected: bool = False) -> _Operator:
    def apply(self: "Int", other: Any) -> Any:
        if not isinstance(other, Int | int | np.integer):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        if instruction in ("shl", "ashr"):
            right = right & 63  # LLVM leaves a longer shift undefined.
        name = current().value(f"{instruction} i64 {operand(left)}, {operand(right)}")
        return from_condition(name) if instruction.startswith("icmp") else Int(name)

    return apply


def _both_ways(instruction: str) -> tuple[_Operator, _Operator]:
    return _operator(instruction), _operator(instruction, reflected=True)


class Int:
    """Signed, 64 bits wide, and wrapping. A truth value is 0 or 1. Only naturals are divided."""

    def __init__(self, name: str) -> None:
        self.name = name

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __floordiv__, __rfloordiv__ = _both_ways("udiv")
    __mod__, __rmod__ = _both_ways("urem")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lshift__, __rlshift__ = _both_ways("shl")
    __rshift__, __rrshift__ = _both_ways("ashr")
    __lt__, __le__ = _operator("icmp slt"), _operator("icmp sle")
    __gt__, __ge__ = _operator("icmp sgt"), _operator("icmp sge")
    __eq__, __ne__ = _operator("icmp eq"), _operator("icmp ne")
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> Any:
        return 0 - self

    def __invert__(self) -> Any:
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("only a @routine or an @inline function can branch on a run-time value")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("an array of constants must be made into lanes before it meets an Int")

    def bit_count(self) -> "Int":
        return Int(current().call("i64", "llvm.ctpop.i64", ("i64", self.name)))


def choose(test: Any, yes: Any, no: Any) -> Any:
    """`yes if test else no`, with both already computed."""
    if not isinstance(test, Int):
        return yes if test else no
    return Int(
        current().value(f"select i1 {condition(test)}, i64 {operand(yes)}, i64 {operand(no)}")
    )


def lowest_bit(mask: int) -> int:
    """The position of the lowest set bit, of which there must be one."""
    if not isinstance(value := as_any(mask), Int):
        return (mask & -mask).bit_length() - 1
    return as_any(Int(current().call("i64", "llvm.cttz.i64", ("i64", value.name), ("i1", "0"))))  # type: ignore[no-any-return]


def as_any(value: object) -> Any:
    """To the type checker an `Int` is an `int`, so that compiled code reads as plain Python."""
    return value
