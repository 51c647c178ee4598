"""From an address operand to cells of memory, or to a fault."""

import numpy as np

from conformance.emulator.launch_memory import LOCAL_REGION, REGION_BITS, SHARED_REGION
from conformance.emulator.memory import Access, GlobalBuffer, Memory
from conformance.emulator.step import Step
from conformance.emulator.values import Array, either
from encoder.operands import URZ, Address, WideAddress
from encoder.traits import Space

Place = tuple[Memory, Access]


def places(step: Step, size: int, *, writes: bool) -> list[Place]:
    """One access for each memory that the threads point into, which is nearly always one."""
    space = step.instruction.traits.space
    if space is Space.SHARED:
        return [scratch_place(step, step.batch.shared, "address", size)]
    if space is Space.LOCAL:
        return [scratch_place(step, step.batch.local, "address", size)]
    return wide_places(step, step.lanes, wide_addresses(step), size, writes=writes)


def scratch_place(step: Step, memory: Memory, name: str, size: int) -> Place:
    address: Address = step.operands[name]
    base, uniform = step.register(address.base), step.register(address.uniform or URZ)
    undefined = either(either(base.undefined_mask, uniform.undefined_mask), step.undefined_guard)
    step.require_defined(undefined, f"a {memory.name.split()[0]} address", memory.name)
    bits = base.bits * np.uint32(address.scale)
    bits = bits + uniform.bits if address.uniform else bits
    addresses = step.pick(bits).view(np.int32).astype(np.intp) + address.offset
    return _within(step, memory, step.lanes, addresses, size, writes=False)


def wide_addresses(step: Step) -> Array:
    """The 64-bit address of each running thread."""
    operand: Address | WideAddress = step.operands["address"]
    slot = next(slot for slot in step.instruction.form.slots if slot.name == "address")
    undefined = step.undefined_guard
    for register in slot.registers(operand, step.modifiers):
        undefined = either(undefined, step.batch.register(register.name).undefined_mask)
    step.require_defined(undefined, "a global address")
    low, high = (step.pick(step.register(operand.base, word).bits) for word in range(2))
    return np.asarray((high.astype(np.int64) << 32 | low) + operand.offset)


def regions_of(addresses: Array) -> Array:
    return np.asarray((addresses + (1 << REGION_BITS - 1)) >> REGION_BITS)


def wide_places(
    step: Step, lanes: Array, addresses: Array, size: int, *, writes: bool
) -> list[Place]:
    regions = regions_of(addresses)
    if (regions == regions[0]).all():
        return [_in_region(step, int(regions[0]), lanes, addresses, size, writes)]
    return [
        _in_region(step, each, lanes[regions == each], addresses[regions == each], size, writes)
        for each in np.unique(regions).tolist()
    ]


def _in_region(
    step: Step, region: int, lanes: Array, addresses: Array, size: int, writes: bool
) -> Place:
    batch = step.batch
    if buffer := batch.launch.memory.buffers.get(region):
        return _within(step, buffer, lanes, addresses, size, writes=writes)
    if region in (SHARED_REGION, LOCAL_REGION) and step.instruction.traits.space is Space.GENERIC:
        memory = batch.shared if region == SHARED_REGION else batch.local
        return _within(
            step, memory, lanes, addresses - (region << REGION_BITS), size, writes=writes
        )
    reason = f"address {int(addresses[0]) % 2**64:#x} is in none of the kernel's buffers"
    raise step.fault("out-of-bounds", reason, lanes[0])


def _within(
    step: Step, memory: Memory, lanes: Array, addresses: Array, size: int, *, writes: bool
) -> Place:
    name, offsets = memory.name, addresses - memory.first
    first, end = int(offsets.min()), int(offsets.max()) + size
    if first < 0 or end > memory.size:
        at = int(np.argmax((offsets < 0) | (offsets + size > memory.size)))
        reason = (
            f"a {size}-byte access at byte {offsets[at]} of {name}, which has {memory.size} bytes"
        )
        raise step.fault("out-of-bounds", reason, lanes[at], buffer=name)
    if np.bitwise_or.reduce(addresses) & size - 1:
        at = int(np.argmax(addresses & size - 1 != 0))
        past = addresses[at] % size
        reason = f"a {size}-byte access to {name} lies {past} bytes past a multiple of {size}"
        raise step.fault("misaligned", reason, lanes[at], buffer=name)
    if writes and not memory.writable:
        reason = f"a write to byte {offsets[0]} of {name}, which is only to be read"
        raise step.fault("read-only", reason, lanes[0], buffer=name)

    access = memory.access(lanes, offsets, size)
    if isinstance(memory, GlobalBuffer):
        reach = memory.reach
        reach.first, reach.end = min(reach.first, first), max(reach.end, end)
        if writes:
            reach.words_written += access.span * len(lanes)
    if memory is not step.batch.local:
        step.batch.launch.sample(step.at, name, access)
    return memory, access
