"""Loads, stores, reductions and asynchronous copies."""

import numpy as np

from conformance.emulator.addressing import global_accesses, shared_access
from conformance.emulator.arithmetic import flush, result_bits
from conformance.emulator.memory import CONSTANT_BANK_WORDS, Access
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import WARP, Array, Value, either, only_where, settled


def _span(step: Step) -> int:
    return 4 if "128" in step.modifiers else 2 if "64" in step.modifiers else 1


def _placed(step: Step, lanes: Array, values: Array) -> Array:
    """The running lanes' values, back in their places among all lanes."""
    if len(lanes) == step.batch.size:
        return values
    placed = np.zeros(step.batch.size, values.dtype)
    placed[lanes] = values
    return placed


def _load_global(step: Step, span: int) -> Array:
    loaded = np.zeros((span, step.batch.size), np.uint32)
    for buffer, access in global_accesses(step, span, writes=False):
        if monitor := step.batch.monitor:
            monitor.in_buffer(buffer, "read", access, step.at)
        lanes = slice(None) if len(access.lanes) == step.batch.size else access.lanes
        for word in range(span):
            loaded[word, lanes] = buffer.words[word:].take(access.words)
    return loaded


@executes("LDG")
def ldg(step: Step) -> None:
    for word, bits in enumerate(_load_global(step, _span(step))):
        step.write("d", bits, word)


@executes("STG")
def stg(step: Step) -> None:
    values = [step.spread(step.read("b", word)) for word in range(_span(step))]
    accesses = global_accesses(step, len(values), writes=True)
    name = accesses[0][0].name
    step.require_defined(step.doubt, f"the value stored to {name}", name)
    for buffer, access in accesses:
        if monitor := step.batch.monitor:
            monitor.in_buffer(buffer, "write", access, step.at, values)
        for word, bits in enumerate(values):
            buffer.words[word:][access.words] = bits[access.lanes]


@executes("RED", "REDG")
def red(step: Step) -> None:
    """Colliding additions go in thread order, which is one of the orders that a GPU may take."""
    values = step.spread(step.read_float("b"))
    for buffer, access in global_accesses(step, 1, writes=True):
        step.require_defined(step.doubt, f"the value added to {buffer.name}", buffer.name)
        if monitor := step.batch.monitor:
            monitor.in_buffer(buffer, "atomic", access, step.at)
        order = np.argsort(access.words, kind="stable")
        words, terms = access.words[order], values[access.lanes[order]]
        at = np.flatnonzero(np.diff(words, prepend=-1))
        ends = np.append(at[1:], len(words))
        while len(at):
            total = flush(buffer.words[words[at]].view(np.float32)) + terms[at]
            buffer.words[words[at]] = result_bits(flush(total))
            more = at + 1 < ends
            at, ends = at[more] + 1, ends[more]


def _shared_read(step: Step, span: int) -> Access:
    access = shared_access(step, "address", span)
    if monitor := step.batch.monitor:
        monitor.shared("read", access, step.at)
    return access


def _load_shared(step: Step, lanes: Array, words: Array) -> Value:
    shared = step.batch.shared
    doubt = settled(shared.doubt.take(words))
    bits = _placed(step, lanes, shared.words.take(words))
    return Value(bits, None if doubt is None else _placed(step, lanes, doubt))


def _store_shared(step: Step, access: Access, values: list[Value]) -> None:
    shared = step.batch.shared
    if monitor := step.batch.monitor:
        monitor.shared("write", access, step.at, [step.spread(value.bits) for value in values])
    for word, (bits, doubt) in enumerate(values):
        shared.words[word:][access.words] = step.pick(bits)
        shared.doubt[word:][access.words] = 0 if doubt is None else step.pick(doubt)


@executes("LDS")
def lds(step: Step) -> None:
    access = _shared_read(step, _span(step))
    for word in range(access.span):
        step.write_value("d", _load_shared(step, access.lanes, access.words + word), word)


@executes("STS")
def sts(step: Step) -> None:
    access = shared_access(step, "address", _span(step))
    _store_shared(step, access, [step.peek("b", word) for word in range(access.span)])


@executes("LDSM")
def ldsm(step: Step) -> None:
    """Lanes 8i to 8i + 7 give the 16-byte rows of matrix i; other lanes' addresses go unused."""
    count = 4 if "4" in step.modifiers else 2 if "2" in step.modifiers else 1
    step.require_defined(step.guard_doubt, "whether this lane takes part")
    step.require_whole_warps()
    running, lanes = step.mask, step.lanes
    giving = step.batch.lanes & WARP - 1 < 8 * count
    step.mask = running if count == 4 else giving if running is None else giving & running
    access = _shared_read(step, 4)
    step.mask = running

    rows = access.words.reshape(-1, count, 8)
    for matrix in range(count):
        words = np.repeat(rows[:, matrix], 4) + (step.batch.lanes[: len(lanes)] & 3)
        value = _load_shared(step, lanes, words)
        step.write_value("d", _transposed(value) if "MT88" in step.modifiers else value, matrix)


def _transposed(matrices: Value) -> Value:
    halves = matrices.bits.view(np.uint16).reshape(-1, 8, 8).swapaxes(1, 2)
    bits = np.ascontiguousarray(halves).view(np.uint32).reshape(-1)
    if matrices.doubt is None:
        return Value(bits)
    doubts = np.repeat(matrices.doubt, 2).reshape(-1, 8, 8).swapaxes(1, 2)
    return Value(bits, doubts.reshape(-1, 2).max(axis=1))


@executes("LDGSTS")
def ldgsts(step: Step) -> None:
    loaded = _load_global(step, _span(step))
    access = shared_access(step, "target", len(loaded))
    _store_shared(step, access, [Value(bits) for bits in loaded])
    if monitor := step.batch.monitor:
        monitor.copies.issue(step.at, access)


@executes("LDGDEPBAR")
def ldgdepbar(step: Step) -> None:
    board = step.instruction.control.write
    if (monitor := step.batch.monitor) and board is not None:
        monitor.copies.commit(board, step.running)


@executes("DEPBAR")
def depbar(step: Step) -> None:
    if monitor := step.batch.monitor:
        board = int(step.operands["board"].name.removeprefix("SB"))
        monitor.wait_for_copies(board, step.operands["count"], step.running)


@executes("LDC", "ULDC", "LDCU")
def ldc(step: Step) -> None:
    constant, memory = step.operands["a"], step.batch.launch.memory
    base = step.register(constant.base)
    step.require_defined(base.doubt, "a constant address")
    offsets = step.spread(base.bits).view(np.int32).astype(np.intp) + constant.offset
    if (misaligned := step.pick(offsets) % (4 * _span(step)) != 0).any():
        reason = f"a constant address is not a multiple of {4 * _span(step)}"
        raise step.fault("misaligned", reason, step.lanes[np.argmax(misaligned)])
    unset = step.batch.undefined(f"{constant}, which this launch does not set").doubt
    for word in range(_span(step)):
        words = offsets // 4 + word
        is_set = (words >= 0) & (words < CONSTANT_BANK_WORDS) & (constant.bank == 0)
        is_set &= memory.constant_is_set.take(words, mode="clip")
        bits = memory.constants.take(words, mode="clip")
        step.write_value("d", Value(bits, either(base.doubt, only_where(~is_set, unset))), word)
