"""Vectors that stand in for NumPy arrays while code is compiled.

They follow NumPy's rules for types, shifts and NaNs, so one function serves arrays and vectors.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from conformance.emulator.native.function import current
from conformance.emulator.native.scalars import Int, operand

DType = np.dtype[Any]

_INSTRUCTIONS = {  # For unsigned integers, signed ones and floats.
    "add": ("add", "add", "fadd"),
    "subtract": ("sub", "sub", "fsub"),
    "multiply": ("mul", "mul", "fmul"),
    "divide": ("", "", "fdiv"),
    "remainder": ("urem", "", ""),
    "bitwise_and": ("and", "and", ""),
    "bitwise_or": ("or", "or", ""),
    "bitwise_xor": ("xor", "xor", ""),
    "equal": ("icmp eq", "icmp eq", "fcmp oeq"),
    "not_equal": ("icmp ne", "icmp ne", "fcmp une"),
    "less": ("icmp ult", "icmp slt", "fcmp olt"),
    "less_equal": ("icmp ule", "icmp sle", "fcmp ole"),
    "greater": ("icmp ugt", "icmp sgt", "fcmp ogt"),
    "greater_equal": ("icmp uge", "icmp sge", "fcmp oge"),
}
_INTRINSICS = ("copysign", "sqrt", "rint", "floor", "ceil", "trunc", "exp2", "log2", "sin", "tanh")
_TO_NEAREST = 1
_REDUCTIONS = {"add": "add", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}


def element_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return {4: "float", 8: "double"}[dtype.itemsize]  # Not every CPU converts halves.
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


class Lanes(NDArrayOperatorsMixin):
    """A row of numbers of one type. Beside it, an `Int` behaves as a Python integer does."""

    def __init__(self, name: str, dtype: DTypeLike, count: int) -> None:
        self.name = name
        self.dtype = np.dtype(dtype)
        self.count = count
        self.itemsize = self.dtype.itemsize
        self.type = f"<{count} x {element_type(self.dtype)}>"

    def __len__(self) -> int:
        return self.count

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("lanes have no one truth value")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("lanes have no values until the code runs")

    def derived(self, instruction: str, dtype: DTypeLike | None = None) -> "Lanes":
        return Lanes(
            current().value(instruction), self.dtype if dtype is None else dtype, len(self)
        )

    def view(self, dtype: DTypeLike) -> "Lanes":
        result = Lanes("", dtype, self.count * self.itemsize // np.dtype(dtype).itemsize)
        result.name = current().value(f"bitcast {self} to {result.type}")
        return result

    def astype(self, dtype: DTypeLike) -> "Lanes":
        old, new = self.dtype, np.dtype(dtype)
        if new.kind == "b":
            return self if old.kind == "b" else self != 0
        if "f" in (old.kind, new.kind) and old.kind != new.kind:
            cast = {"f": "fptosi" if new.kind == "i" else "fptoui", "i": "sitofp"}.get(
                old.kind, "uitofp"
            )
        elif old.kind == "b" or new.itemsize > old.itemsize:
            cast = {"f": "fpext", "i": "sext"}.get(old.kind, "zext")
        elif new.itemsize < old.itemsize:
            cast = "fptrunc" if old.kind == "f" else "trunc"
        else:
            return Lanes(self.name, new, self.count)
        result = self.derived(f"{cast} {self} to <{self.count} x {element_type(new)}>", new)
        # A float that does not fit may give any integer, and must give some integer.
        return result.derived(f"freeze {result}") if cast.startswith("fpto") else result

    def __getitem__(self, index: Any) -> Any:
        """One integer, or the lanes at a slice or at an array of positions, which wrap around."""
        if isinstance(index, Int | int):
            at = operand(index % self.count)
            return Int(current().value(f"extractelement {self.astype(np.int64)}, i64 {at}"))
        if not isinstance(index, Lanes):
            return _shuffled(self, self, np.arange(self.count)[index])
        function, element = current(), element_type(self.dtype)
        function.do(f"store {self}, ptr {(spilled := function.on_stack(self.type))}, align 1")
        positions, result = (
            index.astype(np.int32) & self.count - 1,
            Lanes("undef", self.dtype, len(index)),
        )
        for lane in range(len(index)):
            position = function.value(f"extractelement {positions}, i32 {lane}")
            place = function.value(f"getelementptr {element}, ptr {spilled}, i32 {position}")
            found = function.value(f"load {element}, ptr {place}")
            result = result.derived(f"insertelement {result}, {element} {found}, i32 {lane}")
        return result

    def max(self) -> Any:
        return np.maximum.reduce(self)

    def min(self) -> Any:
        return np.minimum.reduce(self)

    def sum(self) -> Any:
        return np.add.reduce(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **__: Any) -> Any:
        name = ufunc.__name__
        if method == "reduce":
            return _reduced(name, self)
        common, count = _common_type(inputs), _count_of(inputs)
        dtype, *_, result = ufunc.resolve_dtypes((*[common] * len(inputs), None))
        values = [as_lanes(each, dtype, count) for each in inputs]
        if name in _INSTRUCTIONS:
            left, right = values
            instruction = _INSTRUCTIONS[name]["uif".index(left.dtype.kind.replace("b", "u"))]
            return left.derived(f"{instruction} {left}, {right.name}", result)
        return intrinsic(name, *values) if name in _INTRINSICS else _COMPOSED[name](*values)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **options)


def as_lanes(value: Any, dtype: DTypeLike, count: int) -> Any:
    """Anything numeric as `count` lanes of a type. One number goes to every lane."""
    if isinstance(value, Int):
        value = Lanes(current().value(f"bitcast i64 {value.name} to <1 x i64>"), np.int64, 1)
    if isinstance(value, Lanes):
        value = value.astype(dtype)
        return value if len(value) == count else _shuffled(value, value, np.zeros(count, int))
    numbers = np.broadcast_to(np.array(value, dtype), count)
    bits = numbers if numbers.dtype.kind == "b" else numbers.view(f"i{numbers.itemsize}")
    element = element_type(bits.dtype)
    constant = Lanes(f"<{', '.join(f'{element} {int(each)}' for each in bits)}>", bits.dtype, count)
    return constant if bits.dtype == numbers.dtype else constant.view(dtype)


def intrinsic(name: str, *values: Lanes) -> Any:
    first = values[0]
    suffix = f"v{first.count}{'f' if first.dtype.kind == 'f' else 'i'}{8 * first.itemsize}"
    arguments = ((each.type, each.name) for each in values)
    return Lanes(
        current().call(first.type, f"llvm.{name}.{suffix}", *arguments), first.dtype, len(first)
    )


def with_rounding(direction: int, compute: Callable[..., Any], *values: Any) -> Any:
    """`compute(*values)` under a rounding direction, numbered as C's FLT_ROUNDS is.

    LLVM takes all arithmetic to round to nearest. Volatile accesses keep it from moving this.
    """
    function = current()

    def across_a_switch(to: int, *lanes: Lanes) -> list[Lanes]:
        places = [function.on_stack(each.type) for each in lanes]
        for each, place in zip(lanes, places, strict=True):
            function.do(f"store volatile {each}, ptr {place}, align 1")
        function.call("void", "llvm.set.rounding", ("i32", str(to)))
        return [
            each.derived(f"load volatile {each.type}, ptr {place}, align 1")
            for each, place in zip(lanes, places, strict=True)
        ]

    return across_a_switch(_TO_NEAREST, compute(*across_a_switch(direction, *values)))[0]


def packed(flags: Lanes) -> Any:
    """Truth values as the bits of one integer, the first lane's lowest."""
    bits = current().value(f"bitcast {flags} to i{len(flags)}")
    return Int(bits if len(flags) == 64 else current().value(f"zext i{len(flags)} {bits} to i64"))


def _common_type(values: Sequence[Any]) -> DType:
    return np.result_type(*(0 if isinstance(x, Int) else getattr(x, "dtype", x) for x in values))


def _count_of(values: Sequence[Any]) -> int:
    return max(
        len(each) for each in values if isinstance(each, Lanes) or getattr(each, "ndim", False)
    )


def _shuffled(first: Lanes, second: Lanes, positions: Any) -> Lanes:
    picks = as_lanes(positions, np.int32, len(positions))
    return Lanes(
        current().value(f"shufflevector {first}, {second}, {picks}"), first.dtype, len(picks)
    )


def _reduced(name: str, value: Lanes) -> Int:
    operation = _REDUCTIONS.get(name) or f"{'s' if value.dtype.kind == 'i' else 'u'}{name[:3]}"
    element = element_type(value.dtype)
    symbol = f"llvm.vector.reduce.{operation}.v{value.count}{element}"
    result = current().call(element, symbol, (value.type, value.name))
    one = Lanes(current().value(f"bitcast {element} {result} to <1 x {element}>"), value.dtype, 1)
    return one[0]  # type: ignore[no-any-return]


def _where(test: Any, yes: Any, no: Any) -> Any:
    count, dtype = _count_of([test, yes, no]), _common_type([yes, no])
    yes, no = as_lanes(yes, dtype, count), as_lanes(no, dtype, count)
    return yes.derived(f"select {as_lanes(test, bool, count)}, {yes}, {no}")


def _shift(instruction: str, value: Any, amount: Any) -> Any:
    """By the whole width or more, it shifts everything out."""
    amount, last = amount.view(f"u{value.itemsize}"), 8 * value.itemsize - 1
    if instruction == "ashr":
        return value.derived(f"ashr {value}, {np.minimum(amount, last).name}")
    return np.where(amount > last, 0, value.derived(f"{instruction} {value}, {amount.name}"))


def _extreme(name: str, a: Any, b: Any) -> Any:
    if a.dtype.kind != "f":
        return intrinsic(f"{'s' if a.dtype.kind == 'i' else 'u'}{name}", a, b)
    return np.where((a < b if name == "min" else a > b) | np.isnan(a), a, b)


def _joined(parts: Sequence[Lanes]) -> Lanes:
    """A power of two of them, each of one length."""
    if len(parts) == 1:
        return parts[0]
    first, second = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return _shuffled(first, second, np.arange(2 * len(first)))


_COMPOSED: dict[str, Callable[..., Any]] = {
    "invert": lambda x: x ^ ~x.dtype.type(0),
    "negative": lambda x: x.derived(f"fneg {x}") if x.dtype.kind == "f" else 0 - x,
    "absolute": lambda x: intrinsic("fabs", x) if x.dtype.kind == "f" else np.where(x < 0, -x, x),
    "left_shift": lambda x, by: _shift("shl", x, by),
    "right_shift": lambda x, by: _shift("ashr" if x.dtype.kind == "i" else "lshr", x, by),
    "minimum": lambda a, b: _extreme("min", a, b),
    "maximum": lambda a, b: _extreme("max", a, b),
    "bitwise_count": lambda x: intrinsic("ctpop", x),
    "reciprocal": lambda x: 1 / x,
    "isnan": lambda x: x != x,
    "isinf": lambda x: np.abs(x) == np.inf,
    "isfinite": lambda x: np.abs(x) < np.inf,
    "signbit": lambda x: x.view(f"i{x.itemsize}") < 0,
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.concatenate: _joined,
    np.clip: lambda x, lowest, highest: np.minimum(np.maximum(x, lowest), highest),
    np.split: lambda x, parts: [x[each] for each in np.split(np.arange(len(x)), parts)],
    np.zeros_like: lambda x: as_lanes(0, x.dtype, len(x)),
}
