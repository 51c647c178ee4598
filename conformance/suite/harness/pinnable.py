"""Failing inputs as plain values, which outlive any release of hypothesis."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar, ParamSpec

import pytest

from encoder.errors import BadInput
from reference_kernels.matmul.shape import Shape
from reports.stored import Stored

P = ParamSpec("P")
CHECKS: dict[str, Callable[..., None]] = {}
FAILURES = (Exception, pytest.fail.Exception)
"""What a check can raise. A `pytest.raises` that catches nothing raises no `Exception`."""

# By parameter name, how to write and read the values that JSON has no form for.
_WRITERS: dict[str, Callable[[Any], Any]] = {"shape": asdict, "image": bytes.hex, "word": hex}
_READERS: dict[str, Callable[[Any], Any]] = {
    "shape": lambda fields: Shape(**fields),
    "image": bytes.fromhex,
    "word": lambda text: int(text, 16),
}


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
        return _converted(self.values, _READERS)

    def save_in(self, folder: Path) -> Path:
        digest = hashlib.sha256(self.to_json().encode()).hexdigest()
        path = folder / f"{self.check}-{digest[:8]}.json"
        self.save(path)
        return path


def pinnable(name: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Makes a check's errors carry its arguments, as `plain_case`.

    Pinned files hold `name` and the names of the parameters, so neither may change.
    """

    def register(check: Callable[P, None]) -> Callable[P, None]:
        @wraps(check)
        def checking(*arguments: P.args, **options: P.kwargs) -> None:
            __tracebackhide__ = True
            try:
                check(*arguments, **options)
            except FAILURES as error:
                values = inspect.signature(check).bind(*arguments, **options).arguments
                vars(error).setdefault("plain_case", PlainCase(name, _converted(values, _WRITERS)))
                raise

        CHECKS[name] = check
        return checking

    return register


def _converted(values: dict[str, Any], how: dict[str, Callable[[Any], Any]]) -> dict[str, Any]:
    return {name: how[name](value) if name in how else value for name, value in values.items()}
