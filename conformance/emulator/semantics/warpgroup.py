"""wgmma, and the registers that warpgroups trade.

Each warp works out its own 16 rows of a product as it issues it. The hazard check keeps other
instructions off its registers until a wait, and tickets keep them off its shared memory.
"""

import math
from typing import NamedTuple

import numpy as np

from conformance.emulator.memory import descriptors, pieces
from conformance.emulator.memory.descriptors import GROUP
from conformance.emulator.native import Table, fill_bytes, inline, routine, scratch
from conformance.emulator.numerics.arithmetic import result_bits
from conformance.emulator.numerics.narrow import TYPES, values_of
from conformance.emulator.numerics.tensor_core import (
    ROWS,
    FloatProduct,
    multiply_floats,
    multiply_integers,
)
from conformance.emulator.semantics.control_flow import transfers
from conformance.emulator.semantics.fragments import put_like_a, row_major
from conformance.emulator.semantics.registry import executes
from conformance.emulator.semantics.sparse_and_scaled import place_sparse_elements
from conformance.emulator.semantics.tensor import packed_halves
from conformance.emulator.state import MachineState, RegisterRow
from conformance.emulator.step import Step, origins_in, set_register
from conformance.emulator.threads import warpgroups
from conformance.emulator.values import (
    ALL,
    LANES,
    Array,
    UndefinedMask,
    either,
    spoiling,
    spread,
    within,
)
from conformance.tensor_maps import PIECE
from encoder.arch.limits import WARP, WARPGROUP_WARPS

_ROW_BYTES = 32
"""What A holds of a row. A column of B has as much, or twice that in a sparse product."""
_WIDEST_TILE = 32
_INTEGERS = {"U8": np.uint8, "S8": np.int8, "B1": np.uint32}


class _Factor(NamedTuple):
    """How A or B lies in the staging area. An element of B1 is a word of 32 bits."""

    kind: str
    line_bytes: int
    is_transposed: bool

    @property
    def raw(self) -> np.dtype:
        return np.dtype(_INTEGERS.get(self.kind) or f"u{TYPES[self.kind].room // 8}")

    @property
    def depth(self) -> int:
        return self.line_bytes // self.raw.itemsize

    def order(self) -> Array:
        """Where each element of a group lies, by line and k."""
        places = np.arange(GROUP * self.depth)
        return places.reshape(-1, GROUP).T if self.is_transposed else places.reshape(GROUP, -1)

    def group(self, machine: MachineState, number: int) -> Array:
        count = GROUP * self.depth
        return Table(machine.staging.data, self.raw).lanes(number * count, count)

    def widened(self, raw: Array, sign: int) -> Array:
        if self.kind in _INTEGERS:
            return raw.astype(np.int32)
        return values_of(raw.astype(np.uint32), self.kind).view(np.uint32) ^ sign


@routine
def _fill_a(machine: MachineState, negates: int, *, a: _Factor) -> None:
    raw = scratch(a.raw, ROWS * a.depth)
    for group in range(ROWS // GROUP):
        raw.put(group * GROUP * a.depth, a.group(machine, group)[a.order().ravel()])
    for at in range(0, raw.count, WARP):
        machine.tiles.a.put(at, a.widened(raw.lanes(at, WARP), negates << 31))


@routine
def _fill_b(machine: MachineState, first: int, negates: int, *, b: _Factor, columns: int) -> None:
    """With so many columns, from the `first` on."""
    raw, by_k = scratch(b.raw, columns * b.depth), scratch(b.raw, GROUP * b.depth)
    for column in range(0, columns, GROUP):
        by_k[:] = b.group(machine, (first + column) // GROUP)[b.order().T.ravel()]
        for k in range(b.depth):
            raw.put(k * columns + column, by_k.lanes(k * GROUP, GROUP))
    for at in range(0, raw.count, WARP):
        machine.tiles.b.put(at, b.widened(raw.lanes(at, WARP), negates << 31))


def _registers(first: RegisterRow, column: int, down: int, kind: str) -> list[RegisterRow]:
    """Those that hold 8 rows by 8 columns of an accumulator."""
    count = 1 if kind == "F16" else 2
    return [first.sibling((column // GROUP * 2 + down) * count + at) for at in range(count)]


def _put_matrix(machine: MachineState, start: int, columns: int, words: list[Array]) -> None:
    if len(words) == 1:
        words = [values_of(words[0] >> shift, "F16").view(np.uint32) for shift in (0, 16)]
    for row, numbers in enumerate(np.split(row_major(words), GROUP)):
        machine.tiles.c.put(start + row * columns, numbers)


def _matrix_at(machine: MachineState, start: int, columns: int, kind: str) -> list[Array]:
    rows = [machine.tiles.c.lanes(start + row * columns, GROUP) for row in range(GROUP)]
    pair = [np.concatenate(rows)[side::2] for side in (0, 1)]
    if kind == "S32":
        return pair
    floats = [each.view(np.float32) for each in pair]
    return packed_halves(*floats) if kind == "F16" else [*map(result_bits, floats)]


@routine
def _fill_c(machine: MachineState, c: RegisterRow, first: int, *, kind: str, columns: int) -> None:
    for column in range(0, columns, GROUP):
        for down in range(2):
            words = [*map(_bits_of, _registers(c, first + column, down, kind))]
            _put_matrix(machine, down * GROUP * columns + column, columns, words)


def _bits_of(row: RegisterRow) -> Array:
    return row.bits[:]


def _undefined(
    machine: MachineState, c: UndefinedMask, column: int, down: int, sides: dict[int, int]
) -> UndefinedMask:
    """`sides` has the bits of a register that hold each of a lane's two neighbours."""
    of_rows = machine.tiles.undefined_rows.lanes(down * GROUP, GROUP)[LANES >> 2]
    of_columns = machine.tiles.undefined_columns.lanes(column, GROUP)
    return either(
        *(
            spoiling(either(within(c, bits), of_rows, of_columns[2 * (LANES & 3) + side]), bits)
            for side, bits in sides.items()
        )
    )


@routine
def _empty_c(
    machine: MachineState,
    d: RegisterRow,
    c: RegisterRow,
    first: int,
    is_spoiled: int,
    *,
    kind: str,
    columns: int,
) -> None:
    """C is null if it was not added. `is_spoiled` says that some of A or B is undefined."""
    for column in range(first, first + columns, GROUP):
        for down in range(2):
            words = _matrix_at(machine, down * GROUP * columns + column - first, columns, kind)
            rows = zip(
                _registers(d, column, down, kind),
                _registers(c, column, down, kind),
                words,
                _SIDES[kind == "F16"],
                strict=True,
            )
            for target, added, bits, sides in rows:
                if c.address and added.undefined:
                    set_register(
                        target,
                        ALL,
                        bits,
                        _undefined(machine, origins_in(added), column, down, sides),
                    )
                elif is_spoiled:
                    set_register(target, ALL, bits, _undefined(machine, None, column, down, sides))
                else:
                    set_register(target, ALL, bits, None)


_SIDES = [{0: ALL}, {1: ALL}], [{0: 0xFFFF, 1: 0xFFFF0000}]


def _fetch(
    machine: MachineState,
    descriptor: int,
    first: int,
    lines: int,
    factor: _Factor,
    undefined: Table,
) -> None:
    per_line = factor.line_bytes // PIECE
    descriptors.fetch(
        machine, descriptor, first, lines, per_line=per_line, is_transposed=factor.is_transposed
    )
    descriptors.note_undefined(machine, undefined.address, lines, per_line, factor.is_transposed)


@inline
def _multiply(step: Step, b: _Factor, product: FloatProduct, adds_c: int, negates: bool) -> None:
    """A is in its tile, and B in the staging area."""
    machine, tiles, columns = step.machine, step.machine.tiles, product.columns
    is_spoiled = machine.marked_pieces or np.bitwise_or.reduce(tiles.undefined_rows[:])
    c = RegisterRow(step.row("c").address if adds_c else 0)
    for first in range(0, _width_of(step), columns):
        _fill_b(machine, first, negates, b=b, columns=columns)
        if adds_c:
            _fill_c(machine, c, first, kind=product.c, columns=columns)
        else:
            fill_bytes(tiles.c.address, 0, 4 * ROWS * columns)
        if product.c == "S32":
            logic = step.modifier("logic", "")
            multiply_integers(
                machine,
                ROWS,
                product.depth,
                step.has("SAT"),
                is_sparse=product.is_sparse,
                logic=logic,
                columns=columns,
            )
        else:
            multiply_floats(machine, product=product)
        _empty_c(machine, step.row("d"), c, first, is_spoiled, kind=product.c, columns=columns)


def _width_of(step: Step) -> int:
    return int(step.modifier("shape").split("x")[1])


def _descriptor(step: Step, first: int) -> int:
    words = [step.register(step.row("descriptors", first + word)) for word in (0, 1)]
    step.require_defined(either(*(each.undefined_mask for each in words)), "this descriptor")
    return words[1].bits[0] << 32 | words[0].bits[0]  # type: ignore[no-any-return]


def _add_to_rows(machine: MachineState, of_rows: list[UndefinedMask]) -> None:
    """What any of the four lanes of a row has undefined."""
    for down, undefined in enumerate(of_rows):
        if undefined is not None:
            known = machine.tiles.undefined_rows.lanes(down * GROUP, GROUP)
            quarters = (undefined[quarter::4] for quarter in range(4))
            machine.tiles.undefined_rows.put(down * GROUP, either(known, *quarters))


def _start_product(step: Step) -> None:
    machine, tiles, options = step.machine, step.machine.tiles, step.operands["descriptors"].options
    kinds = [step.modifier(name, step.modifier("type", "B1")) for name in ("a_type", "b_type")]
    a = _Factor(kinds[0], _ROW_BYTES, "tnspA" in options)
    b = _Factor(kinds[1], _ROW_BYTES << step.has("SP"), "tnspB" in options)
    adds_c, of_b, of_rows = step.read("adds_c")[0], _descriptor(step, 2), [None, None]
    step.require_defined(step.take_undefined(), "whether this product adds to its accumulator")
    words = [step.peek("a", word) for word in range(4)] if "a" in step.operands else []
    of_a = 0 if words else _descriptor(step, 0)
    if step.has("SP"):
        place_sparse_elements(step, 2, 4 // a.raw.itemsize, of_rows)

    warpgroups.issue_product(machine)
    if words:
        pieces.start(machine, machine.source, 0, 0, 0)
        put_like_a(Table(machine.staging.data, np.uint32), [[each.bits] for each in words], 2)
        tiles.undefined_rows[:] = 0
        of_rows = [
            either(of_rows[at], *(each.undefined_mask for each in words[at::2])) for at in (0, 1)
        ]
    else:
        first = machine.warp.first_thread // WARP % WARPGROUP_WARPS * ROWS
        _fetch(machine, of_a, first, ROWS, a, tiles.undefined_rows)
    _add_to_rows(machine, of_rows)
    _fill_a(machine, "negA" in options or bool(words and step.sign("a")), a=a)
    _fetch(machine, of_b, 0, _width_of(step), b, tiles.undefined_columns)
    columns = math.gcd(_width_of(step), _WIDEST_TILE)
    product = FloatProduct(
        a.kind, b.kind, step.modifier("accumulator"), a.depth, step.has("SP"), columns=columns
    )
    _multiply(step, b, product, adds_c, "negB" in options)


@inline
def _start_unless_empty(step: Step) -> None:
    """Measured: with -G, a group is committed by a product of this shape with null descriptors."""
    if _descriptor(step, 2) or step.read("adds_c")[0]:
        _start_product(step)


@executes("HGMMA", "QGMMA", "IGMMA", "BGMMA")
def multiply(step: Step) -> None:
    step.require_whole_warp()
    warpgroups.join_in(step.machine)
    if not step.is_dropped("d"):
        is_small = step.modifier("shape") == "64x8x16" and step.modifier("accumulator") == "F16"
        (_start_unless_empty if is_small else _start_product)(step)
    if step.instruction.traits.commits_products:
        warpgroups.commit_products(step.machine)


@transfers("WARPGROUP")
def synchronise(step: Step) -> int | None:
    step.require_whole_warp()
    warpgroups.join_in(step.machine)
    if step.instruction.traits.waits_for_products:
        return warpgroups.wait_for_products(step.machine, step.operands["count"])
    return None


@executes("USETMAXREG")
def set_registers(step: Step) -> None:
    step.require_whole_warp()
    warpgroups.join_in(step.machine)
    if step.instruction.traits.frees_registers:
        warpgroups.free_registers(step.machine, step.operands["count"])
    else:
        step.write(
            "u", spread(warpgroups.take_registers(step.machine, step.operands["count"]), bool)
        )
