"""Which architectures have a form, a modifier or an operand."""

from __future__ import annotations

from dataclasses import dataclass

from encoder.arch.record import Arch


@dataclass(frozen=True)
class Availability:
    """The architectures from SM `first` to SM `last`. Ask it with `arch in availability`.

    `portable` is a separate matter: whether SM86 code that uses the thing can be lowered and
    translated to PTX. It alone decides what the table of `encoder.arch.PORTABLE` holds.

    What is `specific` needs a cubin for an `a` or `f` target, such as `sm_90a`.
    """

    first: int = 0
    last: int = 999
    portable: bool = False
    specific: bool = False

    def __contains__(self, arch: Arch) -> bool:
        return self.portable if arch.portable_only else self.first <= arch.sm <= self.last

    def __and__(self, other: Availability) -> Availability:
        first, last = max(self.first, other.first), min(self.last, other.last)
        portable, specific = self.portable and other.portable, self.specific or other.specific
        return Availability(first, last, portable, specific)


EVERYWHERE = Availability(portable=True)
NATIVE = Availability()
"""On every architecture, as its own code. SM86 code that uses it cannot be lowered."""
SM8X = Availability(80, 89)
SM9X = Availability(90, 99)
SM90A = Availability(90, 90, specific=True)
BEFORE_SM100 = Availability(last=99)
FROM_SM86 = Availability(86)
FROM_SM90 = Availability(90)
FROM_SM100 = Availability(100)
