"""Checking a caller's options. A bad one is a BadInput, which a builder turns into a refusal."""

import operator
from collections.abc import Collection
from difflib import get_close_matches
from typing import SupportsIndex

import numpy as np

from encoder.errors import BadInput


def choice(name: str, value: object, known: Collection[str]) -> str:
    """`value`, if it is one of `known`."""
    if isinstance(value, str) and value in known:
        return value
    close = get_close_matches(str(value).lower(), known, n=1, cutoff=0.7)  # cpu is no gpu.
    hint = f"; did you mean {close[0]}?" if close else ""
    raise BadInput(f"{name} must be one of {', '.join(known)}, and is {value!r}{hint}")


def integer(name: str, value: object) -> int:
    """`value` as an int, if it is a Python or NumPy integer."""
    if type(value) is int:  # Asking a protocol is slow, and a strategy makes thousands of shapes.
        return value
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, bool | np.bool_ | np.ndarray) or not isinstance(value, SupportsIndex):
        raise BadInput(f"{name} must be an integer, and is {value!r}")
    return operator.index(value)


def integers(name: str, value: object) -> tuple[int, ...]:
    """One integer or a sequence of them, such as a grid or a place in it, as a tuple."""
    if type(value) is int:
        return (value,)
    return tuple(integer(name, each) for each in np.atleast_1d(np.asarray(value, object)))


def suggestion(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name: the closest known one, or else all of them."""
    close = get_close_matches(name, known, n=1) or get_close_matches(name.lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
