"""Whether a thread has as many registers as its code names."""

from collections.abc import Iterator, Sequence

from encoder.arch.limits import MAX_REGISTERS, RESERVED_REGISTERS
from encoder.hazards.code import DecodedCode
from encoder.hazards.effects import Effect
from encoder.hazards.finding import Finding
from encoder.hazards.register_limits import RegisterLimit, register_limits


def register_count(
    code: DecodedCode, effects: Sequence[Effect], declared: int
) -> Iterator[Finding]:
    """A finding for the highest register that is past its limit, if one is."""
    limits = register_limits(code.program, [each.successors for each in effects], declared)
    fewest = min((each.registers for each in limits), default=declared)
    named = frozenset().union(*(each.reads | each.writes for each in effects))
    general = (each for each in named if each.is_general)
    for register in sorted(general, key=lambda each: each.index, reverse=True):
        needed = register.index + 1 + RESERVED_REGISTERS
        if needed <= fewest:
            return
        for at, (each, limit) in enumerate(zip(effects, limits, strict=True)):
            if needed > limit.registers and (register in each.reads or register in each.writes):
                yield _finding(code, at, register.name, needed, limit)
                return


def _finding(code: DecodedCode, at: int, name: str, needed: int, limit: RegisterLimit) -> Finding:
    cause = None if limit.setter is None else code.site(limit.setter)
    if cause is None:
        given, fix = "are declared", f"declare {needed} registers"
    elif limit.was_refused:
        given = "are left if USETMAXREG gets no more"
        fix = f"repeat {cause.place} until its predicate is true"
    else:
        given, fix = "are left by USETMAXREG", f"ask for {needed} registers"
    if needed > MAX_REGISTERS:
        fix = "use no register above R252"
    reason = f"{name} needs {needed} registers, two being reserved, and {limit.registers} {given}"
    return Finding("register-count", code.site(at), reason, fix, name, cause)
