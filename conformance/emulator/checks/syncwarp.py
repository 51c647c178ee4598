"""The order of a warp's lanes in its source, where only `__syncwarp` gives one.

Lanes that run together are ordered in this machine code (`lockstep`), but another compilation may
part them. So to rely on that is a warning.
"""

import numpy as np

from conformance.emulator.checks.lockstep import FOREVER, stamp_at, team_of, tick
from conformance.emulator.native import bits_of, inline, lowest_bit, routine
from conformance.emulator.state import MASK, MachineState, Warp
from conformance.emulator.values import ALL, LANES, Array, ballot, spread, to_mask
from encoder.arch.limits import WARP


@routine
def synchronise(machine: MachineState, lanes: int, mask: int) -> None:
    """What a lane did before it exited comes first too, if the mask names it."""
    if not machine.checks_lanes:
        return
    warp = machine.warp
    now = stamp_at(machine, machine.block, tick(machine.block))
    exited = mask & ~warp.alive
    if lanes & team_of(warp, lowest_bit(lanes)) | exited == ALL:
        warp.sync_stamp, warp.has_partial_syncs = now, False
        return
    if not warp.has_partial_syncs:
        warp.has_partial_syncs = True
        for lane in range(WARP):
            warp.synced.put(lane * WARP, spread(0, np.int64))
    known = np.where(to_mask(lanes | exited), spread(now, np.int64), 0)
    for lane in bits_of(lanes):
        known = np.maximum(known, warp.synced.lanes(lane * WARP, WARP))
    for lane in bits_of(lanes):
        warp.synced.put(lane * WARP, known)


@inline
def is_synced(warp: Warp, stamp: int, others: int, lane: int) -> int:
    """Whether a `__syncwarp` puts what those lanes did at that stamp before this lane."""
    rest = others & ~(1 << lane)
    if not rest or stamp < warp.sync_stamp:
        return True
    if not warp.has_partial_syncs:
        return False
    return stamp < np.where(to_mask(rest), warp.synced.lanes(lane * WARP, WARP), FOREVER).min()  # type: ignore[no-any-return]


@inline
def check_masks(machine: MachineState, lanes: int, masks: Array) -> None:
    outside, at = lanes & ballot(masks >> LANES & 1 == 0), machine.operation.index
    if outside and not machine.warned[at] & MASK:
        machine.warned[at] |= MASK
        machine.warnings.outside_mask(lowest_bit(outside), masks[lowest_bit(outside)])
