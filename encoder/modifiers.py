"""Modifiers: the suffixes of a mnemonic, such as the `E` and the `128` of `LDG.E.128`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from encoder.arch.availability import EVERYWHERE, Availability
from encoder.bits import Field


@dataclass(frozen=True)
class Modifier:
    """One named choice among suffixes, each with the value that it puts in `field`.

    The empty spelling prints as nothing, and means `implied`.
    """

    name: str
    field: Field | None
    choices: Mapping[str, int]
    implied: str = ""
    available: Availability = EVERYWHERE
    elsewhere: str = ""
    """The one choice that is left where the modifier is not available."""

    def only(self, available: Availability, *, elsewhere: str = "") -> Modifier:
        return replace(self, available=available, elsewhere=elsewhere)

    def bits_of(self, spelling: str) -> int:
        return self.field.put(self.choices[spelling]) if self.field else 0


def choice(
    name: str, low: int, high: int, choices: Mapping[str, int] | Sequence[str], implied: str = ""
) -> Modifier:
    """A modifier in bits `low` to `high`. A sequence of choices is numbered from zero."""
    numbered = choices if isinstance(choices, Mapping) else {s: n for n, s in enumerate(choices)}
    return Modifier(name, Field("modifier", low, high), numbered, implied)


def flag(spelling: str, at: int) -> Modifier:
    """A suffix that is there if bit `at` is set. Its spelling is its name too."""
    return choice(spelling, at, at, ["", spelling])


def always(spelling: str, name: str = "", implied: str = "") -> Modifier:
    """A suffix that the form's fixed bits account for. By default its spelling is its name."""
    return Modifier(name or spelling, None, {spelling: 0}, implied)
