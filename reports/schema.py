"""JSON values held to a type's annotations, so that a damaged file is refused where it is read."""

import dataclasses
import math
import reprlib
from collections.abc import Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from reports.errors import BadRecord

_NAMES = {str: "text", int: "an integer", float: "a number", bool: "true or false"}
_hints = cache(get_type_hints)


def read_as(kind: Any, value: Any, where: str = "it") -> Any:
    """The value, with dataclasses and tuples built. Raises BadRecord, which names the field.

    A dataclass may have a method `validate`, which raises ValueError for what its annotations
    cannot rule out.
    """
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if kind in _NAMES:
        _require(_is_plain(kind, value), _NAMES[kind], value, where)
        return value
    if origin in (Union, UnionType):
        (other,) = (each for each in parts if each is not NoneType)
        return None if value is None else read_as(other, value, where)
    if origin is Literal:
        _require(value in parts, f"one of {', '.join(parts)}", value, where)
        return value
    if origin in (list, tuple, Sequence):  # Of one kind of value.
        _require(type(value) is list, "a list", value, where)
        items = [read_as(parts[0], each, f"{where}[{at}]") for at, each in enumerate(value)]
        return items if origin is list else tuple(items)
    if origin is None and issubclass(kind, tuple):
        hints = _hints(kind)
        fits = isinstance(value, list | tuple) and len(value) == len(hints)
        _require(fits, f"a list of {len(hints)}", value, where)
        return kind(**_fields(hints, dict(zip(hints, value, strict=True)), hints, where))
    _require(type(value) is dict, "an object", value, where)
    if origin is dict:
        return {key: read_as(parts[1], each, _in(where, key)) for key, each in value.items()}
    if is_typeddict(kind):
        return value | _fields(_hints(kind), value, kind.__required_keys__, where)
    fields = dataclasses.fields(kind)
    required = [each.name for each in fields if each.default is each.default_factory]
    hints = {each.name: _hints(kind)[each.name] for each in fields}
    record = kind(**_fields(hints, value, required, where))
    if hasattr(record, "validate"):
        try:
            record.validate()
        except ValueError as error:
            raise BadRecord(str(error)) from error
    return record


def _fields(hints: dict[str, Any], value: dict[str, Any], required: Any, where: str) -> Any:
    for name in hints:
        if name in required and name not in value:
            raise BadRecord(f"{where} lacks {name!r}")
    present = (name for name in hints if name in value)
    return {name: read_as(hints[name], value[name], _in(where, name)) for name in present}


def _is_plain(kind: type, value: Any) -> bool:
    if type(value) is int:
        return kind in (int, float) and abs(value) < 2**64
    if kind is float:
        return isinstance(value, float) and math.isfinite(value)
    return type(value) is kind


def _in(where: str, key: str) -> str:
    return key[:80] if where == "it" else f"{where}.{key[:80]}"


def _require(holds: bool, wanted: str, value: Any, where: str) -> None:
    if not holds:
        raise BadRecord(f"{where} must be {wanted}, and is {reprlib.repr(value)}")
