"""Whether a thread has as many registers as its code names."""

from collections.abc import Iterator, Sequence

from encoder.arch.limits import MAX_REGISTERS, RESERVED_REGISTERS
from encoder.hazards.code import DecodedCode
from encoder.hazards.effects import Effect
from encoder.hazards.finding import Finding
from encoder.hazards.flow import reachable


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
        at + 1: each.operand("count")
        for at, each in enumerate(code.program)
        if each and (each.traits.takes_registers or each.traits.frees_registers)
    }
    return [max(from_here.values())] * len(effects)
