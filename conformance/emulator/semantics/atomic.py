"""Atomics and fences. Colliding updates go in thread order, which is one that a GPU may take."""

from collections.abc import Callable

import numpy as np

from conformance.emulator.addressing import Place, places
from conformance.emulator.arithmetic import result_bits
from conformance.emulator.memory import Access, GlobalBuffer
from conformance.emulator.rounding import F16, half_bits, half_values, rounded
from conformance.emulator.semantics.memory import gathered, require_defined_in_global, watch
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either, joined, settled
from reference_kernels.model.subnormals import flush

Update = Callable[..., Array]
"""From what memory holds, and a thread's operands, to what it holds next."""

_ASSOCIATIVE: dict[str, Update] = {
    "ADD": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "EXCH": lambda _, new: new,
    "POPC.INC": np.add,
}
_TYPES = {"S32": np.int32, "64": np.uint64, "S64": np.int64, "F64.RN": np.uint64}


def _add_singles(old: Array, term: Array) -> Array:
    return result_bits(flush(flush(old.view(np.float32)) + flush(term.view(np.float32))))


def _add_halves(old: Array, term: Array) -> Array:
    shifts = np.array([[0], [16]], np.uint32)
    sums = half_values(old >> shifts, F16).astype(np.float64) + half_values(term >> shifts, F16)
    low, high = half_bits(rounded(sums, F16), F16)
    return np.asarray(high << 16 | low)


def _swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where(old == expected, new, old)


_IN_TURN: dict[str, Update] = {
    "F32.FTZ.RN": _add_singles,
    "F16x2.RN": _add_halves,
    "F64.RN": lambda old, term: (old.view(np.float64) + term.view(np.float64)).view(np.uint64),
    "INC": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "DEC": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "CAS": _swap,
    "CAST": _swap,
    "CAST.SPIN": _swap,
}


def _scanned(update: Update, start: Array, terms: Array, ranks: Array) -> Array:
    """What each update leaves, by a prefix scan within each run of one address."""
    distance, terms = 1, terms.copy()
    while len(later := np.flatnonzero(ranks >= distance)):
        terms[later] = update(terms[later - distance], terms[later])
        distance *= 2
    return update(start, terms)


def _one_by_one(update: Update, start: Array, operands: list[Array], ranks: Array) -> Array:
    after, has_next = np.empty_like(start), np.append(ranks[1:] > 0, False)
    at = np.flatnonzero(ranks == 0)
    held = start[at]
    while len(at):
        after[at] = update(held, *(each[at] for each in operands))
        at = at[has_next[at]] + 1
        held = after[at - 1]
    return after


def _words(values: Array) -> list[Array]:
    return [*np.ascontiguousarray(values).view(np.uint32).reshape(len(values), -1).T]


def _apply(step: Step, place: Place, operands: list[Array]) -> list[Value]:
    """The words that each lane of the access found, if the instruction returns them."""
    memory, access = place
    order = np.argsort(access.cells, kind="stable")
    access = Access(access.lanes[order], access.cells[order], access.span)
    lanes, positions = access.lanes, np.arange(len(order))
    ranks = positions - np.maximum.accumulate(positions * (np.diff(access.cells, prepend=-1) != 0))

    loaded, operands = memory.load(access), [each[lanes] for each in operands]
    start = loaded[0].bits if access.span == 1 else joined(loaded[0].bits, loaded[1].bits)
    start = start.view(operands[0].dtype)
    operation = step.modifier("operation")
    if in_turn := _IN_TURN.get(step.modifier("type")) or _IN_TURN.get(operation):
        after = _one_by_one(in_turn, start, operands, ranks)
    else:
        after = _scanned(_ASSOCIATIVE[operation], start, operands[0], ranks)
    before = np.where(ranks == 0, start, np.roll(after, 1))

    held = left = None
    if (
        undefined := either(loaded[0].undefined_mask, loaded[-1].undefined_mask)
    ) is not None or step.undefined_mask is not None:
        none = np.zeros(len(lanes), np.int32)
        first, added = (
            none if undefined is None else undefined,
            none if step.undefined_mask is None else step.undefined_mask[lanes],
        )
        left = _scanned(_ASSOCIATIVE["EXCH" if operation == "EXCH" else "MAX"], first, added, ranks)
        held = np.where(ranks == 0, first, np.roll(left, 1))
    last = np.append(ranks[1:] == 0, True)
    final = Access(lanes[last], access.cells[last], access.span)
    memory.store(
        final, [Value(bits, None if left is None else left[last]) for bits in _words(after[last])]
    )
    if "d" not in step.operands:
        return []
    if step.has("CAST"):
        before = (before == operands[0]).astype(before.dtype)
    back = np.argsort(order)
    return [
        Value(bits, None if held is None else settled(held[back])) for bits in _words(before[back])
    ]


@executes("RED", "REDG", "ATOMG", "ATOMS", "ATOM")
def atomic(step: Step) -> None:
    dtype = np.dtype(_TYPES.get(step.modifier("type"), np.uint32))
    read = step.read_pair if dtype.itemsize == 8 else step.read
    operands = [step.spread(read(name)).view(dtype) for name in "bc" if name in step.operands]
    operands = operands or [np.ones(step.batch.size, dtype)]  # POPC.INC counts the threads.
    found, done = [], np.ones(step.batch.size, np.bool_)
    for place in places(step, dtype.itemsize, writes=True):
        memory, access = place
        is_global = isinstance(memory, GlobalBuffer)
        # Measured: where ATOM reports that it could not add floats, ptxas falls back on a loop.
        if not is_global and step.has("RN"):
            done[access.lanes] = False
            continue
        require_defined_in_global(step, place, Value(operands[0], step.undefined_mask), "added to")
        watch(step, place, "block atomic" if is_global and step.has("SM") else "atomic")
        found.append([(access.lanes, word) for word in _apply(step, place, operands)])
    if "d" in step.operands and step.batch.monitor:
        step.batch.monitor.ordering.poll(step.lanes)
    for word, parts in enumerate(zip(*found, strict=True)):
        step.write_value("d", gathered(step, parts), word)
    if "u" in step.operands:
        step.write_value("u", Value(done))


@executes("MEMBAR")
def membar(step: Step) -> None:
    if monitor := step.batch.monitor:
        monitor.ordering.fence(step.lanes, device=step.modifier("scope") in ("GPU", "SYS"))
