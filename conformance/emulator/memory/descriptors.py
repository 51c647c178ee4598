"""Reading the matrix that a wgmma descriptor points to, into the staging area.

A line is a row of A or a column of B. Each eight lines come to lie together: one after another, or
if they are transposed, as eight elements for each k. The layouts are those that CUTLASS publishes.
"""

import numpy as np

from conformance.emulator.checks.in_flight import WHOLE_PIECE, hold
from conformance.emulator.memory import marks, pieces
from conformance.emulator.memory.layout import RANK_AT
from conformance.emulator.native import Table, choose, fill_bytes, routine
from conformance.emulator.roles import ASYNC, MATRIX
from conformance.emulator.state import MachineState
from conformance.emulator.values import ALL, LANES, USED, Array, spread
from conformance.tensor_maps import PIECE
from encoder.arch.limits import WARP

GROUP = 8
_FIELD = 0x3FFF


def _offset(descriptor: int, at: int) -> int:
    return (descriptor >> at & _FIELD) * PIECE


def _addresses(descriptor: int, numbers: Array, per_line: int, is_transposed: bool) -> Array:
    """Of the pieces with those numbers."""
    start, leading, stride = (_offset(descriptor, at) for at in (0, 16, 32))
    mode, base = descriptor >> 62 & 3, descriptor >> 49 & 7
    width_bits = choose(mode, 8 - mode, 4)
    width, per_group = 1 << width_bits, GROUP * per_line
    group, rest = numbers >> per_group.bit_length() - 1, numbers & per_group - 1
    if is_transposed:
        along, slow, fast, steps = group * PIECE, rest >> 3, rest & 7, (stride, leading)
        across_step, slow_step = choose(mode, steps[1], steps[0]), choose(mode, *steps)
    else:
        along, slow, fast = (rest & per_line - 1) * PIECE, group, rest >> per_line.bit_length() - 1
        across_step, slow_step = leading, stride
    plain = (along >> width_bits) * across_step + (along & width - 1) + slow * slow_step
    plain = plain + fast * width + start
    return (plain ^ ((plain >> 7) - base << 4 & width - PIECE)) & _FIELD * PIECE


@routine
def fetch(
    machine: MachineState,
    descriptor: int,
    first_line: int,
    lines: int,
    *,
    per_line: int,
    is_transposed: bool,
) -> None:
    """A line has `per_line` pieces. The machine's ticket is left on them."""
    source = machine.source
    pieces.start(machine, source, ASYNC | MATRIX, lines * per_line, 0)
    for at in range(0, source.count, WARP):
        numbers = spread(first_line * per_line + at) + LANES
        addresses = _addresses(descriptor, numbers, per_line, is_transposed)
        source.places.put(at, addresses | machine.block.rank << RANK_AT)
        source.masks.put(at, spread(WHOLE_PIECE, np.uint16))
    pieces.locate(machine, source, machine.block.shared, 0)
    pieces.fetch(machine, 0, 0)
    hold(machine, source)


@routine
def note_undefined(
    machine: MachineState, table: int, lines: int, per_line: int, is_transposed: int
) -> None:
    """Fills in the undefined mask of each line that was fetched."""
    found, transfer = Table(table, np.int64), machine.transfer
    transfer.region = machine.staging
    if not machine.marked_pieces:
        fill_bytes(table, 0, 8 * lines)
        return
    for line in range(lines):
        undefined, size = 0, per_line * PIECE
        for byte in range(0, size, 2):
            across = (line & -GROUP) * size + byte * GROUP + line % GROUP * 2
            place = across if is_transposed else line * size + byte
            if machine.staging.marks[place >> 2]:
                undefined = max(undefined, marks.load(transfer, place, 2))
        found[line] = undefined | USED | ALL if undefined else 0
