"""The gates. Each test names the subject and the gate that it counts toward."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import pytest

DATA = Path(__file__).with_name("data")
T = TypeVar("T")


def for_each(name: str, values: Iterable[T], subject: Callable[[T], str]) -> Any:
    """Like `pytest.mark.parametrize`, where each value counts toward its own subject."""
    marked = [pytest.param(value, marks=pytest.mark.subject(subject(value))) for value in values]
    return pytest.mark.parametrize(name, marked)
