"""The role of each access to memory, from its modifiers and from the code around it."""

from collections.abc import Iterator, Sequence

from conformance.emulator import roles
from conformance.emulator.core.data_flow import checked_loads, compares, stored_volatile_loads
from conformance.emulator.core.idioms import idiom_roles
from encoder.binary import JumpTable
from encoder.form import GUARD
from encoder.image import branch_target
from encoder.instruction import Instruction
from encoder.operands import RZ
from encoder.registers import PhysicalRegister
from encoder.traits import Space, Transfer

_NEARBY = 48
"""The most instructions in a spin loop, or between a flag's load and its comparison."""


def own_role(each: Instruction) -> int:
    """What the instruction says by itself."""
    traits = each.traits
    if traits.clears_shared:
        return roles.WRITES | roles.MATRIX
    if traits.space in (None, Space.CONSTANT) or traits.bulk:
        return 0
    role = roles.STRONG if traits.atomic or each.has("STRONG") or each.has("MMIO") else 0
    role |= roles.NARROW if each.has("SM") else 0
    if traits.mbarrier:
        return role | roles.WRITES | roles.ATOMIC | roles.MBARRIER
    if traits.atomic:
        role |= roles.WRITES | roles.ATOMIC | (roles.SWAPS if compares(each) else 0)
        # A swap may say only in a predicate what it found.
        results = {slot.name: operand for slot, operand in each.filled() if slot.written}
        if results.get("d", results.get("u", RZ)) != RZ:
            role |= roles.OBSERVES
            role |= roles.LOCKS if each.modifier("operation") in ("CAS", "EXCH") else 0
        return role
    if traits.stores:
        is_joint = traits.stores_matrices or each.form.guard is not GUARD
        return role | roles.WRITES | (roles.MATRIX if is_joint else 0)
    if traits.loads_matrices:
        return roles.MATRIX | roles.CACHED
    if each.has("CONSTANT"):
        return roles.NONCOHERENT | roles.CACHED
    bypasses = each.has("BYPASS") or role == roles.STRONG
    return role | (roles.OBSERVES if role else 0) | (0 if bypasses else roles.CACHED)


def sources_of(each: Instruction) -> tuple[PhysicalRegister, ...]:
    guard = each.guard.register
    return each.registers_read + ((guard,) if guard else ())


def _users(load: Instruction, following: Sequence[Instruction]) -> Iterator[Instruction]:
    """Those that its value reaches, if they run in this order."""
    reached = {*load.registers_written}
    for each in following:
        if not reached.isdisjoint(sources_of(each)):
            reached.update(each.registers_written)
            yield each
        elif not each.guard.register:
            reached.difference_update(each.registers_written)


def _varying(body: Sequence[Instruction]) -> set[PhysicalRegister]:
    """The registers that may differ from one round of a loop to the next."""
    varying = {register for each in body for register in each.registers_written}
    while True:
        changed = {
            register
            for each in body
            if each.traits.space not in (None, Space.CONSTANT) or varying & {*sources_of(each)}
            for register in each.registers_written
        }
        if changed == varying:
            return varying
        varying = changed


def _spin_loads(program: Sequence[Instruction], own: Sequence[int]) -> Iterator[int]:
    """A loop that stores nothing, and whose exit depends on a load from one place, waits for it.

    A compiler would hoist a load that was not volatile.
    """
    for end, last in enumerate(program):
        start = branch_target(last, end) if last.traits.transfer is Transfer.BRANCH else None
        if start is None or not max(end - _NEARBY, 0) <= start < end:
            continue
        body = program[start : end + 1]
        if any(role & roles.WRITES for role in own[start:end]) or any(
            each.traits.barrier for each in body
        ):
            continue
        varying = _varying(body)
        for at, load in enumerate(body):
            if not (
                own[start + at] and load.traits.loads and varying.isdisjoint(load.registers_read)
            ):
                continue
            if any(each.traits.transfer for each in _users(load, [*body[at + 1 :], *body[:at]])):
                yield start + at
                # ptxas may peel off the first round.
                for before in range(max(start - _NEARBY // 4, 0), start):
                    twin = program[before]
                    if twin.opcode == load.opcode and twin.operands[1:] == load.operands[1:]:
                        yield before


def roles_of(
    program: Sequence[Instruction], own: Sequence[int], jump_tables: Sequence[JumpTable]
) -> list[int]:
    found = [*own]
    for at in _spin_loads(program, own):
        # A volatile load from shared memory compiles to a plain one.
        is_shared = program[at].traits.space is Space.SHARED
        found[at] |= roles.SPINS | (roles.STRONG | roles.OBSERVES if is_shared else 0)
    for at, role in enumerate(found):
        if role & (roles.OBSERVES | roles.WRITES | roles.SPINS) == roles.OBSERVES:
            users = _users(program[at], program[at + 1 : at + _NEARBY])
            if not any(each.is_predicate for user in users for each in user.registers_written):
                found[at] |= roles.PAYLOAD
    for at, role in idiom_roles(program):
        found[at] |= role
    for at in checked_loads(program, jump_tables):
        found[at] |= roles.STRONG | roles.SWAPS
    for load, store, updates in stored_volatile_loads(program, own, jump_tables):
        found[load] |= roles.FORWARDED if found[load] & roles.PAYLOAD else 0
        found[store] |= roles.UPDATES if updates else 0
    return found
