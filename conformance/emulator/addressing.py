"""From an address operand to words of memory, or to a fault."""

import numpy as np

from conformance.emulator.memory import REGION_BITS, Access, GlobalBuffer
from conformance.emulator.step import Step
from conformance.emulator.values import Array, either
from encoder.operands import Address, WideAddress


def _check_alignment(step: Step, lanes: Array, addresses: Array, size: int, where: str) -> None:
    if np.bitwise_or.reduce(addresses) & size - 1:
        at = int(np.argmax(addresses & size - 1 != 0))
        past = addresses[at] % size
        reason = f"a {size}-byte access to {where} lies {past} bytes past a multiple of {size}"
        raise step.fault("misaligned", reason, lanes[at], buffer=where)


def _check_bounds(
    step: Step, lanes: Array, offsets: Array, size: int, where: str, limit: int
) -> tuple[int, int]:
    first, end = int(offsets.min()), int(offsets.max()) + size
    if first < 0 or end > limit:
        at = int(np.argmax((offsets < 0) | (offsets + size > limit)))
        reason = f"a {size}-byte access at byte {offsets[at]} of {where}, which has {limit} bytes"
        raise step.fault("out-of-bounds", reason, lanes[at], buffer=where)
    return first, end


def shared_access(step: Step, name: str, span: int) -> Access:
    """The words are indices into the batch's shared memory."""
    address: Address = step.operands[name]
    shared, lanes = step.batch.shared, step.lanes
    base = step.register(address.base)
    step.require_defined(either(base.doubt, step.guard_doubt), "a shared address", shared.name)
    scaled = step.pick(base.bits) * np.uint32(address.scale)
    offsets = scaled.view(np.int32).astype(np.intp) + (address.offset - shared.first)
    _check_bounds(step, lanes, offsets, 4 * span, shared.name, shared.size)
    _check_alignment(step, lanes, offsets, 4 * span, shared.name)
    access = Access(lanes, (offsets >> 2) + step.pick(step.batch.shared_start), span)
    step.batch.launch.sample(step.at, shared.name, access)
    return access


def global_accesses(step: Step, span: int, *, writes: bool) -> list[tuple[GlobalBuffer, Access]]:
    """One access for each buffer that the threads point into, which is nearly always one."""
    operand: Address | WideAddress = step.operands["address"]
    slot = next(slot for slot in step.instruction.form.slots if slot.name == "address")
    doubt = step.guard_doubt
    for name in slot.registers(operand, step.modifiers):
        doubt = either(doubt, step.batch.register(name).doubt)
    step.require_defined(doubt, "a global address")

    low, high = (step.pick(step.register(operand.base, word).bits) for word in range(2))
    addresses = (high.astype(np.int64) << 32 | low) + operand.offset
    regions = (addresses + (1 << REGION_BITS - 1)) >> REGION_BITS
    lanes = step.lanes
    if (regions == regions[0]).all():
        return [_within_buffer(step, lanes, addresses, int(regions[0]), span, writes)]
    return [
        _within_buffer(step, lanes[regions == each], addresses[regions == each], each, span, writes)
        for each in np.unique(regions).tolist()
    ]


def _within_buffer(
    step: Step, lanes: Array, addresses: Array, region: int, span: int, writes: bool
) -> tuple[GlobalBuffer, Access]:
    buffer = step.batch.launch.memory.buffers.get(region)
    if buffer is None:
        reason = f"address {int(addresses[0]) % 2**64:#x} is in none of the kernel's buffers"
        raise step.fault("out-of-bounds", reason, lanes[0])
    offsets = addresses - buffer.address
    first, end = _check_bounds(step, lanes, offsets, 4 * span, buffer.name, buffer.size)
    _check_alignment(step, lanes, addresses, 4 * span, buffer.name)
    if writes and not buffer.writable:
        reason = f"a write to byte {offsets[0]} of {buffer.name}, which is only to be read"
        raise step.fault("read-only", reason, lanes[0], buffer=buffer.name)
    reach = buffer.reach
    reach.first, reach.end = min(reach.first, first), max(reach.end, end)
    reach.words_written += writes * span * len(lanes)
    access = Access(lanes, (offsets - buffer.lead) >> 2, span)
    step.batch.launch.sample(step.at, buffer.name, access)
    return buffer, access
