"""Marking Python functions as code to compile."""

import ctypes
import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from conformance.emulator.native.function import FAILED, current, is_compiling
from conformance.emulator.native.library import LIBRARY
from conformance.emulator.native.records import Record
from conformance.emulator.native.scalars import Int, condition, operand
from conformance.emulator.native.statements import Expansion

P = ParamSpec("P")
T = TypeVar("T")


def inline(function: Callable[P, T]) -> Callable[P, T]:
    """Its body is written out wherever compiled code calls it. Python runs it as it stands."""

    @wraps(function)
    def expand(*arguments: P.args, **options: P.kwargs) -> Any:
        if not is_compiling():
            return function(*arguments, **options)
        bound = inspect.signature(function).bind(*arguments, **options)
        bound.apply_defaults()
        return Expansion(function, bound.arguments).write()

    return expand


def routine(function: Callable[P, T]) -> Callable[P, T]:
    """It is compiled on first use, and may be called from Python or from compiled code.

    Its positional parameters are integers and records, and it returns an integer or nothing.
    Keyword-only parameters are constants: it is compiled once for each choice of them.
    """
    parameters = inspect.signature(function).parameters.values()
    kinds = {each.name: each.annotation for each in parameters if each.kind != each.KEYWORD_ONLY}

    @cache
    def linked(**constants: Any) -> tuple[str, Any]:
        def write(*words: Int) -> Any:
            arguments = {
                name: kind(word) if issubclass(kind, Record) else word
                for (name, kind), word in zip(kinds.items(), words, strict=True)
            }
            return Expansion(function, arguments | constants).write()

        symbol = f"{function.__module__}.{function.__name__}{constants or ''}"
        return symbol, entry_point(LIBRARY.link(symbol, len(kinds), write), len(kinds))

    @wraps(function)
    def call(*arguments: Any, **constants: Any) -> Any:
        symbol, entry = linked(**constants)
        words = [getattr(each, "address", each) for each in arguments]
        if not is_compiling():
            return entry(*words)
        current().callees.add(symbol)
        return _checked(current().call("i64", symbol, *(("i64", operand(each)) for each in words)))

    return call


@cache
def entry_point(address: int, arity: int) -> Any:
    """It keeps the interpreter's lock, and raises any exception that a call into Python left."""
    return ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arity)(address)


def call_at(address: int, *arguments: Record | int) -> Any:
    """Calls the compiled function that lies at an address."""
    words = [getattr(each, "address", each) for each in arguments]
    if not is_compiling():
        return entry_point(address, len(words))(*words)
    target = current().value(f"inttoptr i64 {operand(address)} to ptr")
    listed = ", ".join(f"i64 {operand(each)}" for each in words)
    return _checked(current().value(f"call i64 {target}({listed})"))


def leave_if(test: int, result: int) -> None:
    """Returns from the whole function that is being compiled, however deep the caller is."""
    function = current()
    leaves, stays = function.label(), function.label()
    function.branch(condition(test), leaves, stays)
    function.enter(leaves)
    function.leave(operand(result))
    function.enter(stays)


def _checked(result: str) -> Int:
    current().fail_if(current().value(f"icmp eq i64 {result}, {FAILED}"))
    return Int(result)
