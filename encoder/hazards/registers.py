"""Whether a thread has as many registers as its code names."""

from collections.abc import Iterator, Sequence

from encoder.arch.limits import MAX_REGISTERS, RESERVED_REGISTERS
from encoder.bits import Field
from encoder.form import OPCODE
from encoder.hazards.code import DecodedCode
from encoder.hazards.effects import Effect
from encoder.hazards.finding import Finding
from encoder.hazards.flow import reachable

# Measured. USETMAXREG, of SM90 and later, is not in the table of forms, and only its count is read.
_USETMAXREG, _COUNT = 0x9C8, Field("register count", 32, 41)


def register_count(
    code: DecodedCode, effects: Sequence[Effect], declared: int
) -> Iterator[Finding]:
    """A finding for the highest register that is past its limit, if one is."""
    limits = _limits(code, effects, declared)
    named = frozenset().union(*(each.reads | each.writes for each in effects))
    general = (each for each in named if each.is_general)
    for register in sorted(general, key=lambda each: each.index, reverse=True):
        name, needed = register.name, register.index + 1 + RESERVED_REGISTERS
        if needed <= min(limits):
            return
        for at, (each, limit) in enumerate(zip(effects, limits, strict=True)):
            if needed > limit and (register in each.reads or register in each.writes):
                given = "are declared" if limit == declared else "are left by USETMAXREG"
                reason = f"{name} needs {needed} registers, two being reserved, and {limit} {given}"
                verb = "declare" if limit == declared else "ask for"
                fix = (
                    f"{verb} {needed} registers"
                    if needed <= MAX_REGISTERS
                    else "use no register above R252"
                )
                yield Finding("register-count", code.site(at), reason, fix, name)
                return


def _limits(code: DecodedCode, effects: Sequence[Effect], declared: int) -> list[int]:
    """How many registers each instruction may use.

    That is the least that is set on a known path to it, or else the most that is set anywhere.
    """
    from_here = {0: declared} | {
        at + 1: _COUNT.get(word)
        for at, (word, _) in code.unknown.items()
        if code.arch.reallocates_registers and OPCODE.get(word) == _USETMAXREG
    }
    most = max(from_here.values())
    limits = [most] * len(effects)
    for start, limit in from_here.items():
        if limit < most:
            for at in reachable([each.successors for each in effects], start):
                limits[at] = min(limits[at], limit)
    return limits
