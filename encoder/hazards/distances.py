"""Fixed latencies: what must not follow an instruction too closely, along any path."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from encoder.arch import Arch
from encoder.form import Unit
from encoder.hazards import latency
from encoder.hazards.effects import Effect, excludes
from encoder.operands import PT, Named
from encoder.registers import PhysicalRegister

_SLOW = latency.TENSOR_CORE | {Unit.FP64, Unit.HALF_MMA, Unit.UNIFORM_ALU, Unit.TO_UNIFORM}


class Spacing(NamedTuple):
    """Instruction `second` needs `needed` cycles after `first`, and on some path has `distance`."""

    kind: str
    first: int
    second: int
    resource: PhysicalRegister | Named
    """The register or the scoreboard through which the two depend on each other."""
    needed: int
    distance: int


def _horizon(first: Effect, arch: Arch) -> int:
    """The distance beyond which nothing can be too close."""
    if latency.is_scoreboarded(first.unit, arch) or first.unit is Unit.CONTROL:
        return latency.SCOREBOARD_SET_TO_WAIT
    if first.unit is Unit.WARPGROUP:
        return 0  # Measured: it reads uniform registers at issue. `products` has the others.
    if first.unit in _SLOW:
        return latency.LONGEST
    return latency.GUARD + 1 if any(each.is_predicate for each in first.writes) else 8


def too_close(
    effects: Sequence[Effect], start: int, arch: Arch, *, cautious: bool = False
) -> Iterator[Spacing]:
    """Walk forward from one instruction until its latencies have run out.

    `cautious` is for code that we generate. It takes the larger figure where sources differ. For
    two writes that is ptxas's, which always leaves what NAK asks only after a guarded one.
    """
    first = effects[start]
    horizon = _horizon(first, arch)
    if latency.cycles_of(first.control.stall) >= horizon:
        return
    fixed = not latency.is_scoreboarded(first.unit, arch)
    sources = first.reads if fixed else frozenset()
    counted = [board for board in (first.control.write, first.control.read) if board is not None]

    results = first.writes if fixed else frozenset()
    involved, guarded = sources | results, cautious or first.guard.index != PT.index
    guard_holds = first.guard_register not in first.writes
    paths = [(at, first.control.stall, sources, results, guard_holds) for at in first.successors]
    seen = set()
    while paths:
        at, distance, sources, results, guard_holds = path = paths.pop()
        if distance >= horizon or not 0 <= at < len(effects) or path in seen:
            continue
        seen.add(path)
        second = effects[at]
        needs: list[tuple[str, PhysicalRegister | Named, int]] = []
        for board in counted:
            if second.control.wait >> board & 1:
                needs.append(
                    ("scoreboard-too-soon", Named(f"SB{board}"), latency.SCOREBOARD_SET_TO_WAIT)
                )
        if (guard := second.guard_register) and guard in results:
            needs.append(("guard-too-soon", guard, latency.guard_after_write(first.unit, guard)))
        touches = not (results.isdisjoint(second.reads) and involved.isdisjoint(second.writes))
        if touches and not (guard_holds and excludes(first, second)):
            units = first.unit, second.unit
            for register in results & second.reads:
                grace = (
                    latency.addend_grace(first.unit, register) if register in second.addend else 0
                )
                needed = latency.read_after_write(*units, register, arch, cautious) - grace
                needs.append(("read-too-soon", register, needed))
            for register in results & second.writes:
                needed = latency.write_after_write(*units, register, arch, guarded)
                needs.append(("write-too-soon", register, needed))
            for register in sources & second.writes:
                needed = latency.write_after_read(*units, register, arch, cautious)
                needs.append(("overwrite-too-soon", register, needed))
        for kind, resource, needed in needs:
            if distance < needed:
                yield Spacing(kind, start, at, resource, needed, distance)

        if touches and second.guard.index == PT.index:
            results = results - second.writes
            # Measured: what overwrites the source again waits only for this write.
            sources = sources if cautious else sources - second.writes
        guard_holds = guard_holds and first.guard_register not in second.writes
        distance += latency.cycles_of(second.control.stall)
        for successor in second.successors if distance < horizon else ():
            # Measured: ptxas ends a long loop with a CALL over the branch back, and counts that
            # branch's stall on both ways out.
            is_loop_exit = second.calls and successor == at + 2 < len(effects) and not cautious
            skipped = latency.cycles_of(effects[at + 1].control.stall) if is_loop_exit else 0
            paths.append((successor, distance + skipped, sources, results, guard_holds))
