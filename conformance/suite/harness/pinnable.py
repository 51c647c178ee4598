"""Failing inputs as plain values, which outlive any release of hypothesis."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any, ClassVar, ParamSpec

import pytest

from encoder.errors import BadInput
from reports.stored import Stored

P = ParamSpec("P")
CHECKS: dict[str, Callable[..., None]] = {}
"""Filled by `pinnable` as the gates are imported."""
FAILURES = (Exception, pytest.fail.Exception)
"""What a check can raise. A `pytest.raises` that catches nothing raises no `Exception`."""

# By parameter name, how to write and read the values that JSON has no form for.
_WRITERS: dict[str, Callable[[Any], Any]] = {"image": bytes.hex, "word": hex}
_READERS: dict[str, Callable[[Any], Any]] = {"image": bytes.fromhex, "word": partial(int, base=16)}


@dataclass(frozen=True)
class PlainCase(Stored):
    """The name of a `pinnable` check, and what it was called with."""

    KIND: ClassVar[str] = "case"

    check: str
    values: dict[str, Any]

    def validate(self) -> None:
        if self.check not in CHECKS:
            raise BadInput(f"no check is called {self.check!r}")
        try:
            inspect.signature(CHECKS[self.check]).bind(**self.arguments())
        except TypeError as error:
            raise BadInput(f"its values do not fit the check {self.check}: {error}") from None

    def arguments(self) -> dict[str, Any]:
        parameters = inspect.signature(CHECKS[self.check]).parameters
        return {name: _read(name, value, parameters) for name, value in self.values.items()}

    def save_in(self, folder: Path) -> Path:
        digest = hashlib.sha256(self.to_json().encode()).hexdigest()
        path = folder / f"{self.check}-{digest[:8]}.json"
        self.save(path)
        return path


def pinnable(name: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Makes a check's errors carry its arguments, as `plain_case`.

    Pinned files hold `name` and the names of the parameters, so neither may change. A parameter
    that takes a dataclass must be annotated with it.
    """

    def register(check: Callable[P, None]) -> Callable[P, None]:
        @wraps(check)
        def checking(*arguments: P.args, **options: P.kwargs) -> None:
            __tracebackhide__ = True
            try:
                check(*arguments, **options)
            except FAILURES as error:
                values = inspect.signature(check).bind(*arguments, **options).arguments
                plain = {key: _written(key, value) for key, value in values.items()}
                vars(error).setdefault("plain_case", PlainCase(name, plain))
                raise

        CHECKS[name] = check
        return checking

    return register


def _written(name: str, value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return _WRITERS[name](value) if name in _WRITERS else value


def _read(name: str, value: Any, parameters: Mapping[str, inspect.Parameter]) -> Any:
    if name in parameters and is_dataclass(parameters[name].annotation):
        return parameters[name].annotation(**value)
    return _READERS[name](value) if name in _READERS else value
