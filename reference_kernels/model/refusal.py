"""How a builder says no."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from encoder.errors import BadInput
from reference_kernels.model.options import integer

if TYPE_CHECKING:
    from reference_kernels.model.telemetry import Telemetry


class Refused(BadInput):
    """A kernel was not built, or its arguments were not accepted.

    `code` is the specification's where it has one. `rule` names what was broken and `value` what
    broke it. `nearest` holds the arguments to change, and to what, for the nearest admitted call.
    """

    def __init__(
        self,
        code: str,
        rule: str,
        reason: str,
        *,
        value: object = None,
        nearest: Mapping[str, Any] | None = None,
        telemetry: Telemetry | None = None,
    ) -> None:
        self.code = code
        self.rule = rule
        self.value = value
        self.nearest = dict(nearest or {})
        self.telemetry = telemetry
        changes = ", ".join(f"{name}={new!r}" for name, new in self.nearest.items())
        hint = f"; nearest admitted: {changes}" if changes else ""
        super().__init__(f"{reason}{hint} [{code}, rule {rule}]")


def whole_number(name: str, value: object) -> int:
    """A builder's argument as an int. Anything else is refused."""
    try:
        return integer(name, value)
    except BadInput as error:
        raise Refused("InvalidArgument", f"{name}-integer", str(error), value=value) from None


def within(code: str, name: str, value: object, low: int, high: int, why: str) -> int:
    """`value`, if it is an integer from `low` to `high`. `why` explains the upper limit."""
    number = whole_number(name, value)
    if number < low:
        rule, reason, nearest = "minimum", f"{name} must be at least {low}", low
    elif number > high:
        rule, reason, nearest = "maximum", f"{name} must be at most {high}, since {why}", high
    else:
        return number
    reason += f", and is {number}"
    raise Refused(code, f"{name}-{rule}", reason, value=number, nearest={name: nearest})


def one_of(name: str, value: object, known: Collection[str]) -> str:
    """A builder's argument, if it is one of `known`. Anything else is refused, with the nearest."""
    if isinstance(value, str) and value in known:
        return value
    by_lower = {option.lower(): option for option in known}
    closest = by_lower[get_close_matches(str(value).lower(), by_lower, n=1, cutoff=0)[0]]
    reason = f"{name} must be one of {', '.join(known)}, and is {value!r}"
    raise Refused("InvalidArgument", f"{name}-known", reason, value=value, nearest={name: closest})


def require_tuned(tuned: bool, **options: object) -> None:
    """Refuses, on a faithful kernel, each of these options that is not None."""
    for name, value in options.items():
        if value is not None and not tuned:
            reason = f"only the tuned kernel takes {name}={value!r}"
            raise Refused("InvalidArgument", "tuned", reason, value=value, nearest={"tuned": True})
