"""A launch's sizes and arguments from text, such as `32,8`, `x.npy`, `f32[64]` and `f16:2`."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from conformance.emulator import Trace
from conformance.subjects.integers import parse_decimal, require_short
from encoder.errors import BadInput
from reference_kernels.model.arguments import typed_number
from reference_kernels.model.problem import MAX_ELEMENTS
from reports.files import replacing

_TRACED = re.compile(r"(\d+(?:,\d+)*)/(\d+(?:,\d+)*)")
_ZEROS = re.compile(r"(\w+)\[(\d+(?:,\d+)*)\]")
_TYPED = re.compile(r"(\w+):(.+)")


class TextArguments:
    """A kernel's arguments, read from their texts. It remembers what each buffer first held."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self._values = values = _values_of(texts)
        self._first_contents = {
            at: value.tobytes()
            for at, value in enumerate(values)
            if isinstance(value, np.ndarray) and not any(value is other for other in values[:at])
        }

    def by_name(self) -> dict[str, Any]:
        """The values in order. A buffer is named by its text, if that alone identifies it."""
        names = (
            text
            if at in self._first_contents and self.texts.count(text) == 1
            else f"{text} (argument {at})"
            for at, text in enumerate(self.texts)
        )
        return dict(zip(names, self._values, strict=True))

    def save_changed(self, folder: Path) -> dict[int, Path]:
        """Saves each buffer that has changed, and returns the files by the argument's position."""
        saved = {}
        for at, first in self._first_contents.items():
            if self._values[at].tobytes() != first:
                stem = Path(self.texts[at]).stem if _is_file(self.texts[at]) else "buffer"
                # Numbered, so that neither an input nor another output is ever overwritten.
                saved[at] = folder / f"{stem}.{at}.npy"
                with replacing(saved[at]) as file:
                    np.save(file, self._values[at])
        return saved


def launch_sizes(text: str) -> tuple[int, ...]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise BadInput(f"{text!r} is not a launch size such as 256 or 32,8")
    return tuple(map(parse_decimal, text.split(",")))


def trace_of(text: str) -> Trace:
    if not (places := _TRACED.fullmatch(text.replace(" ", ""))):
        raise BadInput(f"--trace takes BLOCK/THREAD, such as 0/3 or 1,2/0,4, and got {text!r}")
    return Trace(*(launch_sizes(place) for place in places.groups()))


def _values_of(texts: Sequence[str]) -> list[Any]:
    """The value of each text. One file is one buffer, however its path is spelled."""
    values: list[Any] = []
    by_file: dict[tuple[int, int], Any] = {}
    for text in texts:
        value = value_of(text)
        if isinstance(value, np.ndarray) and _is_file(text):
            status = Path(text).stat()
            value = by_file.setdefault((status.st_dev, status.st_ino), value)
        values.append(value)
    return values


def _is_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def value_of(text: str) -> Any:
    """An array from a .npy file, zeros as `f32[4,64]`, a number, or a typed one as `f32:2`.

    A file that holds a single record, with no dimensions, is a struct to pass by value.
    """
    if zeros := _ZEROS.fullmatch(text.replace(" ", "")):
        return _zeros(text, zeros[1], [*map(parse_decimal, zeros[2].split(","))])
    if _is_file(text):
        array = _array(Path(text))
        return array[()] if array.dtype.names and not array.ndim else np.atleast_1d(array)
    if typed := _TYPED.fullmatch(text):
        return typed_number(text, typed[1], _number(typed[2]))
    return _number(text)


def _zeros(text: str, type_name: str, shape: list[int]) -> Any:
    if math.prod(shape) > MAX_ELEMENTS:
        raise BadInput(f"{text} has more than the limit of {MAX_ELEMENTS} elements")
    dtype = typed_number(text, type_name, 0).dtype
    try:
        return np.zeros(shape, dtype)
    except ValueError as error:  # Too many axes, or a huge one beside an empty one.
        raise BadInput(f"{text} is no shape that an array can have: {error}") from None


def _array(path: Path) -> Any:
    try:
        # Mapped, so that a header which promises more than the file holds allocates nothing.
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError, TypeError) as error:
        raise BadInput(f"{path} is not a whole .npy file of numbers") from error
    # The kernel sees raw bytes, in C order and little-endian.
    return np.array(array, array.dtype.newbyteorder("<"), order="C")


def _number(text: str) -> int | float:
    require_short(text)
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
