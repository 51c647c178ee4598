"""What a row of the table of forms is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import product

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, NATIVE, Availability
from encoder.bits import Field
from encoder.control import CONTROL_FIELDS
from encoder.modifiers import Modifier, always
from encoder.operands import Operand
from encoder.slots import AddressSlot, AnySlot, ConstantSlot, Modifiers, PredicateSlot, TargetSlot
from encoder.traits import ONLY_COMPUTES, Traits

OPCODE = Field("opcode", 0, 11)
GUARD = PredicateSlot("guard", 12)
UNIFORM_GUARD = GUARD.in_uniform_file().only(NATIVE)
"""Only where the table has a form that sets a uniform predicate."""


class Unit(Enum):
    """The latency class of a form."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and the checks hash these a lot.

    ALU = "ALU"
    EARLY_ALU = "ALU, with predicates read as early as a guard"
    ALU_64 = "ALU, on a pair of registers"
    PACKED = "packed integers, on Blackwell"
    FMA = "FMA"
    HALF = "half-precision widening"
    HALF_FMA = "half-precision arithmetic"
    HALF_ALU = "half-precision comparison"
    HALF_MMA = "half-precision on the tensor core"
    WIDE = "wide multiply"
    HIGH = "high half of a wide multiply"
    PAIR = "register-pair move"
    FP64 = "FP64"
    FP64_TENSOR = "FP64 on the tensor core"
    TENSOR = "tensor core"
    SHORT_TENSOR = "tensor core, half the depth"
    SMALL_TENSOR = "tensor core, 8 by 8"
    WARPGROUP = "tensor core, for four warps and asynchronous"
    MUFU = "MUFU"
    """Also the bit counts, and the conversions of up to 32 bits."""
    CONVERT_64 = "64-bit conversion"
    SHARED = "shared memory"
    MBARRIER = "mbarrier"
    GLOBAL = "global memory"
    BULK = "bulk copy"
    SPECIAL = "special register"
    SPECIAL_UNIFORM = "special register to a uniform one, in order"
    BARRIER_RESULT = "a barrier's vote, in order"
    CONSTANT = "constant load"
    UNIFORM = "uniform move"
    UNIFORM_ALU = "uniform arithmetic"
    TO_UNIFORM = "from the lanes to a uniform register, at a fixed latency"
    REDUX = "warp reduction"
    WARP = "warp-wide, of variable latency"
    CONTROL = "control"


_HINTS_ONLY_WITH_YIELD = (
    Unit.ALU,
    Unit.EARLY_ALU,
    Unit.ALU_64,
    Unit.PACKED,
    Unit.HALF,
    Unit.PAIR,
    Unit.UNIFORM,
    Unit.UNIFORM_ALU,
    Unit.TO_UNIFORM,
)


@dataclass(frozen=True, eq=False)
class Form:
    """An opcode with one shape of operands, and its bits as one architecture has them.

    Every bit outside its fields must equal `fixed`, so nothing in a word goes unread.
    """

    mnemonic: str
    opcode: int
    unit: Unit
    slots: tuple[AnySlot, ...] = ()
    modifiers: tuple[Modifier, ...] = ()
    fixed: int = 0
    scoreboards: str = "RW"
    """Which of the read and write scoreboards it may set."""
    traits: Traits = ONLY_COMPUTES
    available: Availability = EVERYWHERE
    guard: PredicateSlot | None = GUARD
    """None if it cannot take one."""
    alias: Callable[[Modifiers, Sequence[Operand]], str] | None = None
    """A suffix that nvdisasm derives from the operands, and that no bit holds."""
    one_negation: bool = False
    """Whether A or B may be negated, and not both."""
    moved_reuse: int = 0
    """The bit that holds the flag FOURTH_REUSE, if that lies among the operands."""
    hints_only_with_yield: bool = False
    """Set it where the unit does not already say so. See `hint_needs_yield`."""
    can_wait: bool = True
    """Whether its control may have a wait mask."""
    sm86_mnemonic: str | None = None
    """The mnemonic that SM86 has for the same operation, if that is another."""

    def narrowed_to(self, arch: Arch) -> Form:
        """This form without the modifiers and slots that `arch` lacks, whose bits become fixed."""
        if all(
            arch in part.available for part in (*self.modifiers, *self.slots, self.guard) if part
        ):
            return self
        fixed, modifiers, slots = self.fixed, [], []
        for modifier in self.modifiers:
            if arch in modifier.available:
                modifiers.append(modifier)
            else:
                modifiers.append(always(modifier.elsewhere, modifier.name, modifier.implied))
                fixed |= modifier.bits_of(modifier.elsewhere)
        for slot in self.slots:
            if arch in slot.available:
                slots.append(slot)
            else:
                fixed |= slot.encode(slot.default, ())
        guard = self.guard if self.guard and arch in self.guard.available else None
        return replace(
            self, slots=tuple(slots), modifiers=tuple(modifiers), fixed=fixed, guard=guard
        )

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        own = [field for slot in (GUARD, *self.slots) for field in slot.fields]
        own += [modifier.field for modifier in self.modifiers if modifier.field]
        return (OPCODE, *own, *CONTROL_FIELDS)

    @cached_property
    def has_target(self) -> bool:
        return any(isinstance(slot, TargetSlot) for slot in self.slots)

    @cached_property
    def has_dependent_slots(self) -> bool:
        return any(slot.depends_on for slot in self.slots)

    @cached_property
    def a_and_b(self) -> tuple[int, ...]:
        """The positions of the slots A and B."""
        return tuple(at for at, slot in enumerate(self.slots) if slot.name in ("a", "b"))

    @cached_property
    def discriminating_slots(self) -> tuple[int, ...]:
        """The positions of the slots that take only some operands of their type."""
        return tuple(
            at for at, slot in enumerate(self.slots) if isinstance(slot, AddressSlot | ConstantSlot)
        )

    @cached_property
    def field_mask(self) -> int:
        return sum(field.mask for field in self.fields) | self.moved_reuse

    @cached_property
    def modifier_mask(self) -> int:
        return sum(modifier.field.mask for modifier in self.modifiers if modifier.field)

    @cached_property
    def reuse_mask(self) -> int:
        return sum(slot.reuse for slot in self.slots)

    @cached_property
    def hint_needs_yield(self) -> bool:
        """Measured: whether nvdisasm rejects it with the hint H, unless it yields too."""
        return self.hints_only_with_yield or self.unit in _HINTS_ONLY_WITH_YIELD

    @cached_property
    def spellings(self) -> dict[Modifiers, int]:
        """Each legal run of suffixes, with the bits that it sets."""
        return {
            suffixes: sum(map(Modifier.bits_of, self.modifiers, picks))
            for suffixes, picks in self._picks.items()
        }

    def choices(self, suffixes: Modifiers) -> dict[str, str]:
        """What a legal run of suffixes chooses for each modifier, by name."""
        if suffixes not in self._choices:
            pairs = zip(self.modifiers, self._picks[suffixes], strict=True)
            self._choices[suffixes] = {each.name: pick or each.implied for each, pick in pairs}
        return self._choices[suffixes]

    @cached_property
    def _choices(self) -> dict[Modifiers, dict[str, str]]:
        """Only those asked for, since a form may have a thousand."""
        return {}

    @cached_property
    def spelled_by(self) -> dict[int, Modifiers]:
        return {word: modifiers for modifiers, word in self.spellings.items()}

    @cached_property
    def _picks(self) -> dict[Modifiers, tuple[str, ...]]:
        """Each way to pick one spelling for every modifier, by the suffixes that it makes."""
        ways = product(*(modifier.choices for modifier in self.modifiers))
        return {(*filter(None, ".".join(picks).split(".")),): picks for picks in ways}

    def __repr__(self) -> str:
        return (
            f"{self.mnemonic}/{self.opcode:#05x} {', '.join(s.pattern for s in self.slots)}".strip()
        )
