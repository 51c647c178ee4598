"""Failing inputs as plain values, which outlive any release of hypothesis."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any, ClassVar, ParamSpec, TypeVar

import pytest

from conformance.subjects.implementations.implementation import (
    Implementation,
    ReferenceImplementation,
)
from conformance.subjects.implementations.recipe import BuildRecipe
from encoder.errors import BadInput
from reports.stored import Stored

P = ParamSpec("P")
T = TypeVar("T")
CHECKS: dict[str, Callable[..., object]] = {}
"""Filled by `pinnable` as the gates are imported."""
FAILURES = (Exception, pytest.fail.Exception)
"""What a check can raise. A `pytest.raises` that catches nothing raises no `Exception`."""
_SUBJECT = "implementation"

# By parameter name, how to write and read the values that JSON has no form for.
_WRITERS: dict[str, Callable[[Any], Any]] = {"image": bytes.hex, "word": hex}
_READERS: dict[str, Callable[[Any], Any]] = {"image": bytes.fromhex, "word": partial(int, base=16)}


@dataclass(frozen=True)
class PlainCase(Stored):
    """The name of a `pinnable` check, what it was called with, and whose failure it was."""

    KIND: ClassVar[str] = "case"
    FORMAT: ClassVar[int] = 2

    check: str
    values: dict[str, Any]
    implementation: str = ""

    def validate(self) -> None:
        if self.check not in CHECKS:
            raise BadInput(f"no check is called {self.check!r}")
        try:
            inspect.signature(CHECKS[self.check]).bind(**self.arguments())
        except TypeError as error:
            raise BadInput(f"its values do not fit the check {self.check}: {error}") from None

    @property
    def takes_implementation(self) -> bool:
        return _SUBJECT in inspect.signature(CHECKS[self.check]).parameters

    def arguments(self, implementation: Implementation | None = None) -> dict[str, Any]:
        parameters = inspect.signature(CHECKS[self.check]).parameters
        values = {name: _read(name, value, parameters) for name, value in self.values.items()}
        subject = implementation or ReferenceImplementation()
        return values | ({_SUBJECT: subject} if self.takes_implementation else {})

    def save_in(self, folder: Path) -> Path:
        digest = hashlib.sha256(self.to_json().encode()).hexdigest()
        path = folder / f"{self.check}-{digest[:8]}.json"
        self.save(path)
        return path


def pinnable(name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Makes a check's errors carry its arguments, as `plain_case`.

    Pinned files hold `name` and the names of the parameters, so neither may change. A parameter
    that takes a dataclass must be annotated with it. `implementation` is given anew at a replay.
    """

    def register(check: Callable[P, T]) -> Callable[P, T]:
        @wraps(check)
        def checking(*arguments: P.args, **options: P.kwargs) -> T:
            __tracebackhide__ = True
            try:
                return check(*arguments, **options)
            except FAILURES as error:
                values = inspect.signature(check).bind(*arguments, **options).arguments
                plain = {
                    key: _written(key, value) for key, value in values.items() if key != _SUBJECT
                }
                vars(error).setdefault("plain_case", PlainCase(name, plain))
                raise

        CHECKS[name] = check
        return checking

    return register


def describe(error: BaseException) -> str:
    return "\n".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])])


def _written(name: str, value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return _WRITERS[name](value) if name in _WRITERS else value


def _read(name: str, value: Any, parameters: Mapping[str, inspect.Parameter]) -> Any:
    if name in parameters and is_dataclass(parameters[name].annotation):
        record = parameters[name].annotation(**value)
        if isinstance(record, BuildRecipe):
            record.validate()
        return record
    return _READERS[name](value) if name in _READERS else value
