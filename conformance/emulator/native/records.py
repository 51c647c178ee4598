"""Raw memory, as tables and records that Python and compiled code read and write alike.

Each is only an address. If that is an `Int`, touching it emits a load or a store.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from conformance.emulator.native.function import current
from conformance.emulator.native.lanes import Lanes, as_lanes, element_type
from conformance.emulator.native.scalars import Int, from_condition, operand

T = TypeVar("T")
R = TypeVar("R", bound="Record")
ALIGNMENT = 64
"""A cache line."""
_WORD = ctypes.c_int64.from_address


def _pointer(address: Any) -> str:
    return current().value(f"inttoptr i64 {operand(address)} to ptr")


def address_of(array: NDArray[Any] | bytearray) -> int:
    return np.asarray(array).ctypes.data


class Table:
    """Numbers of one type, end to end. `[at]` is one integer, and `[:]` all `count` as lanes.

    Nothing checks an index, so whoever takes one from a kernel must bound it first.
    """

    def __init__(self, address: Any, dtype: DTypeLike, count: int = 0) -> None:
        self.address = address
        self.dtype = np.dtype(dtype)
        self.count = count

    def moved(self, address: Any) -> "Table":
        return Table(address, self.dtype, self.count)

    def lanes(self, start: int, count: int) -> Any:
        address = self.address + start * self.dtype.itemsize
        if not isinstance(address, Int):
            return np.frombuffer(ctypes.string_at(address, count * self.dtype.itemsize), self.dtype)
        found = Lanes("", self.dtype, count)
        return found.derived(f"load {found.type}, ptr {_pointer(address)}, align 1")

    def in_place(self) -> memoryview:
        """For Python to read often. It is valid for as long as the memory is."""
        raw = (ctypes.c_char * (self.count * self.dtype.itemsize)).from_address(self.address)
        return np.frombuffer(memoryview(raw), self.dtype).data

    def put(self, start: int, values: Any) -> None:
        address = self.address + start * self.dtype.itemsize
        if isinstance(address, Int):
            stored = as_lanes(values, self.dtype, len(values))
            # Else LLVM makes a blend into a masked store, which on AMD's CPUs is ten times slower.
            current().do(f"store volatile {stored}, ptr {_pointer(address)}, align 1")
        else:
            raw = values.astype(self.dtype).tobytes()
            ctypes.memmove(address, raw, len(raw))

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return self.lanes(0, self.count)
        address, size = self.address + at * self.dtype.itemsize, self.dtype.itemsize
        signed = self.dtype.kind == "i"
        if not isinstance(address, Int):
            return int.from_bytes(ctypes.string_at(address, size), "little", signed=signed)
        name = current().value(f"load i{8 * size}, ptr {_pointer(address)}, align 1")
        widened = f"{'sext' if signed else 'zext'} i{8 * size} {name} to i64"
        return Int(name if size == 8 else current().value(widened))

    def __setitem__(self, at: int | slice, value: Any) -> None:
        is_compiled, size = isinstance(self.address, Int), self.dtype.itemsize
        if isinstance(at, slice):
            whole = (
                as_lanes(value, self.dtype, self.count)
                if is_compiled
                else np.resize(value, self.count)
            )
            self.put(0, whole)
        elif is_compiled:
            name, place = operand(value), _pointer(self.address + at * size)
            name = name if size == 8 else current().value(f"trunc i64 {name} to i{8 * size}")
            current().do(f"store i{8 * size} {name}, ptr {place}, align 1")
        else:
            ctypes.memmove(
                self.address + at * size, (value % 256**size).to_bytes(size, "little"), size
            )


def scratch(dtype: DTypeLike, count: int) -> Table:
    """A table on the stack of the function that is being compiled."""
    place = current().on_stack(f"[{count} x {element_type(np.dtype(dtype))}]")
    return Table(Int(current().value(f"ptrtoint ptr {place} to i64")), dtype, count)


def fill_bytes(address: int, byte: int, count: int) -> None:
    arguments = ("ptr", _pointer(address)), ("i8", str(byte)), ("i64", operand(count)), ("i1", "0")
    current().call("void", "llvm.memset.p0.i64", *arguments)


def copy_bytes(target: int, source: int, count: int) -> None:
    places = (("ptr", _pointer(each)) for each in (target, source))
    current().call("void", "llvm.memcpy.p0.p0.i64", *places, ("i64", operand(count)), ("i1", "0"))


class Record:
    """A subclass declares its fields with the functions below. They are laid out in order."""

    SIZE: ClassVar[int] = 0

    def __init__(self, address: Any) -> None:
        self.address = address

    def __init_subclass__(cls) -> None:
        for member in [*vars(cls).values()]:
            if isinstance(member, RecordField):
                member.offset = cls.SIZE + -cls.SIZE % (32 if member.size >= 32 else 8)
                cls.SIZE = member.offset + member.size
        cls.SIZE += -cls.SIZE % 32

    def moved(self, address: Any) -> Self:
        return type(self)(address)

    def sibling(self, distance: int) -> Self:
        """The record that many places on, in an array of them."""
        return type(self)(self.address + distance * self.SIZE)


class RecordField(Generic[T]):
    """A field that takes `size` bytes. `at` makes its value from its address."""

    offset = 0

    def __init__(self, size: int, at: Callable[[Any], T]) -> None:
        self.size = size
        self._at = at

    def __get__(self, record: Record, _: type) -> T:
        return self._at(record.address + self.offset)

    def __set__(self, record: Record, value: T | int) -> None:
        """Only a number or a pointer can be set, and a pointer also to an address."""
        raise AttributeError("set the parts of an array or a record, not the whole")


class _Word(RecordField[Any]):
    """An integer, or an address that `kind` wraps. Python uses these so often that calls count."""

    size = 8

    def __init__(self, kind: Callable[[Any], Any] | None) -> None:
        self._kind = kind

    def __get__(self, record: Record, _: type) -> Any:
        address = record.address + self.offset
        word = _WORD(address).value if type(address) is int else Table(address, np.int64)[0]
        return self._kind(word) if self._kind else word

    def __set__(self, record: Record, value: Any) -> None:
        address, word = record.address + self.offset, getattr(value, "address", value)
        if type(address) is int:
            _WORD(address).value = word
        else:
            Table(address, np.int64)[0] = word


def number() -> RecordField[int]:
    return _Word(None)


def array(dtype: DTypeLike, count: int) -> RecordField[Table]:
    return RecordField(
        count * np.dtype(dtype).itemsize, lambda address: Table(address, dtype, count)
    )


def nested(kind: type[R]) -> RecordField[R]:
    return RecordField(kind.SIZE, kind)


def table_pointer(dtype: DTypeLike) -> RecordField[Table]:
    return _Word(partial(Table, dtype=np.dtype(dtype)))


def pointer(kind: type[R]) -> RecordField[R]:
    return _Word(kind)


def python_object() -> RecordField[Any]:
    """Set it to the `id` of an object that outlives the record. Compiled code calls its methods."""
    return _Word(_PythonObject)


class _PythonObject:
    """A method takes integers and constant strings, and its result is taken as true or false."""

    def __init__(self, address: Any) -> None:
        self._address = address

    def __getattr__(self, method: str) -> Any:
        if not isinstance(self._address, Int):
            return getattr(ctypes.cast(self._address, ctypes.py_object).value, method)
        return lambda *arguments: self._call(method, arguments)

    def _call(self, method: str, arguments: tuple[Any, ...]) -> Int:
        function = current()
        codes = "".join("s" if isinstance(each, str) else "L" for each in arguments)
        listed = [
            f"ptr {function.string(each)}" if isinstance(each, str) else f"i64 {operand(each)}"
            for each in (method, f"({codes})", *arguments)
        ]
        function.declare("declare ptr @PyObject_CallMethod(ptr, ptr, ptr, ...)")
        result = function.value(
            "call ptr (ptr, ptr, ptr, ...) "
            f"@PyObject_CallMethod(ptr {_pointer(self._address)}, {', '.join(listed)})"
        )
        function.fail_if(function.value(f"icmp eq ptr {result}, null"))
        truth = function.call("i32", "PyObject_IsTrue", ("ptr", result))
        function.call("void", "Py_DecRef", ("ptr", result))
        return from_condition(function.value(f"icmp ne i32 {truth}, 0"))
