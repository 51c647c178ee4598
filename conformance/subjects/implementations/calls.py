"""One question to an outside implementation, and what answers it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import Any, Protocol

from encoder.errors import BadInput
from reference_kernels.catalogue import Build
from reference_kernels.families import families

LOWER = "lower"
MAX_CODE_BYTES = 16 * 2**20
_SECONDS_VARIABLE, _DEFAULT_SECONDS = "SASSGATE_CALL_SECONDS", 20


@dataclass(frozen=True)
class Call:
    """A function and its arguments. `defaults` are those that were left out."""

    function: str
    positional: Mapping[str, Any]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, function: str, build: Build) -> "Call":
        """The call for a build, with the fewest options that it needs."""
        specification = build.family.specification
        assert specification
        assert build.is_specified, build
        given, declared = specification.simplify(build.arguments), signature(build.family.build)
        keywords, defaults = dict[str, Any](), dict[str, Any]()
        for name in specification.keywords:
            default = declared.parameters[name].default
            value = given.get(name, default)
            (defaults if value == default else keywords)[name] = value
        positional = {name: given[name] for name in specification.positional}
        return cls(function, positional, keywords, defaults)

    def __str__(self) -> str:
        keywords = (f"{name}={value!r}" for name, value in self.keywords.items())
        return f"{self.function}({', '.join([*map(repr, self.positional.values()), *keywords])})"


class Generator(Protocol):
    """A user's code, in this process or in another."""

    offered: frozenset[str]

    def answer(self, call: Call) -> object:
        """What it returns. Raises Declined if it refuses, and else ImplementationFailed."""

    def repeat(self, call: Call, kernel_from: Call | None = None) -> str:
        """A line to paste, which makes the call again. `kernel_from` built what it lowers."""

    def files(self) -> dict[str, Path]:
        """What another machine needs of it, by the relative path to keep each file under."""

    def close(self) -> None: ...


def known_functions() -> list[str]:
    """The names of all the functions that an implementation can offer."""
    functions = [
        function
        for family in families()
        if family.specification
        for function in (family.specification.admission, family.build)
    ]
    return [*(each.__name__ for each in functions if each), LOWER]


def call_seconds() -> float:
    """How long a call may take."""
    text = os.environ.get(_SECONDS_VARIABLE) or str(_DEFAULT_SECONDS)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86400:
        raise BadInput(f"{_SECONDS_VARIABLE} must be a number of seconds, and is {text!r}")
    return seconds


def too_slow(seconds: float) -> str:
    return f"did not answer within {seconds:g} s (${_SECONDS_VARIABLE} allows more)"
