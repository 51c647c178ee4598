"""A kernel's arguments as they are typed on the command line."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from conformance.emulator import Trace
from encoder.errors import BadInput
from reference_kernels.model.arguments import typed_number
from reference_kernels.problems import MAX_ELEMENTS

_TRACED = re.compile(r"(\d+(?:,\d+)*)/(\d+(?:,\d+)*)")
_ZEROS = re.compile(r"(\w+)\[(\d+(?:,\d+)*)\]")
_TYPED = re.compile(r"(\w+):(.+)")


def launch_sizes(text: str) -> tuple[int, ...]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise BadInput(f"{text!r} is not a launch size such as 256 or 32,8")
    return tuple(map(int, text.split(",")))


def trace_of(text: str) -> Trace:
    if not (places := _TRACED.fullmatch(text.replace(" ", ""))):
        raise BadInput(f"--trace takes BLOCK/THREAD, such as 0/3 or 1,2/0,4, and got {text!r}")
    return Trace(*(launch_sizes(place) for place in places.groups()))


def values_of(texts: Sequence[str]) -> list[Any]:
    """One file is one buffer, however its path is spelled."""
    values: list[Any] = []
    by_file: dict[tuple[int, int], Any] = {}
    for text in texts:
        value = value_of(text)
        if isinstance(value, np.ndarray) and is_file(text):
            status = Path(text).stat()
            value = by_file.setdefault((status.st_dev, status.st_ino), value)
        values.append(value)
    return values


def is_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def value_of(text: str) -> Any:
    """An array from a .npy file, zeros as `f32[4,64]`, a number, or a typed one as `f32:2`.

    A file that holds a single record, with no dimensions, is a struct to pass by value.
    """
    if zeros := _ZEROS.fullmatch(text.replace(" ", "")):
        shape = [*map(int, zeros[2].split(","))]
        if math.prod(shape) > MAX_ELEMENTS:
            raise BadInput(f"{text} has more than the limit of {MAX_ELEMENTS} elements")
        return np.zeros(shape, typed_number(text, zeros[1], 0).dtype)
    if is_file(text):
        array = _array(Path(text))
        return array[()] if array.dtype.names and not array.ndim else np.atleast_1d(array)
    if typed := _TYPED.fullmatch(text):
        return typed_number(text, typed[1], _number(typed[2]))
    return _number(text)


def _array(path: Path) -> Any:
    try:
        # Mapped, so that a header which promises more than the file holds allocates nothing.
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError, TypeError) as error:
        raise BadInput(f"{path} is not a whole .npy file of numbers") from error
    # The kernel sees raw bytes, in C order and little-endian.
    return np.array(array, array.dtype.newbyteorder("<"), order="C")


def _number(text: str) -> int | float:
    for number in (lambda: int(text, 16 if "x" in text.lower() else 10), lambda: float(text)):
        try:
            return number()
        except ValueError:
            continue
    if text.startswith("--"):
        raise BadInput(f"there is no option {text}; see sassgate run --help")
    raise BadInput(
        f"{text!r} is neither a .npy file nor a number such as 2, 2.0 or f64:2, nor f32[64]"
    )
