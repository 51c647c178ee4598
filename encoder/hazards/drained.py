"""Two results that cuBLAS reads with no wait, long after they are known to be on their way.

Each allowance is as narrow as that code permits, and the scheduler uses neither.
"""

from collections.abc import Sequence

from encoder.arch import Arch
from encoder.form import Unit
from encoder.hazards.effects import Effect
from encoder.hazards.scoreboards import Conflict

_FP64_TENSOR_CYCLES = 128
"""Assumed: at full rate, DMMA has its result this long after a wait shows its sources read."""
_SHARED_CYCLES, _SHARED_BRANCHES = 60, 3
"""Measured: the least from a barrier to the use of a shared load that came before it."""


def has_drained(effects: Sequence[Effect], conflict: Conflict, arch: Arch) -> bool:
    """Whether the first instruction must have finished, on every path to the second."""
    first = effects[conflict.first]
    if first.unit is Unit.FP64_TENSOR and not arch.latencies.fp64_is_scoreboarded:
        least = _FP64_TENSOR_CYCLES, 0
    elif first.unit is Unit.SHARED and arch.latencies.barriers_drain_shared_loads:
        least = _SHARED_CYCLES, _SHARED_BRANCHES
    else:
        return False
    # Until it is under way, `boards` are those that would show it. From then on they are None.
    boards: frozenset[int | None] | None = frozenset({first.control.read})
    paths = [(at, boards, least) for at in first.successors]
    seen = set()
    while paths:
        at, boards, (cycles, branches) = path = paths.pop()
        if path in seen or cycles == branches == 0 or not 0 <= at < len(effects):
            continue
        if at == conflict.second:
            return False
        seen.add(path)
        effect = effects[at]
        if boards is None or _shows_it_under_way(effect, first.unit, boards):
            boards, cycles = None, max(cycles - effect.control.stall, 0)
            branches = max(branches - (len(effect.successors) > 1), 0)
        elif effect.unit is first.unit:
            boards |= {effect.control.read}
        paths += [(successor, boards, (cycles, branches)) for successor in effect.successors]
    return True


def _shows_it_under_way(effect: Effect, unit: Unit, boards: frozenset[int | None]) -> bool:
    if unit is Unit.SHARED:
        return effect.meets
    return any(board is not None and effect.control.wait >> board & 1 for board in boards)
