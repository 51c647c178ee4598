"""What a row of the table of forms is made of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import product

from encoder.bits import Field
from encoder.control import CONTROL_FIELDS
from encoder.operands import Operand
from encoder.slots import AddressSlot, AnySlot, ConstantSlot, Modifiers, PredicateSlot, TargetSlot

OPCODE = Field("opcode", 0, 11)
GUARD = PredicateSlot("guard", 12)
UNIFORM_GUARD = GUARD.in_uniform_file()


class Unit(Enum):
    """The latency class of a form."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and the checks hash these a lot.

    ALU = "ALU"
    EARLY_ALU = "ALU, with predicates read as early as a guard"
    FMA = "FMA"
    HALF = "half-precision widening"
    HALF_FMA = "half-precision arithmetic"
    HALF_ALU = "half-precision comparison"
    HALF_MMA = "half-precision on the tensor core"
    WIDE = "wide multiply"
    HIGH = "high half of a wide multiply"
    PAIR = "register-pair move"
    FP64 = "FP64"
    TENSOR = "tensor core"
    SHORT_TENSOR = "tensor core, half the depth"
    SMALL_TENSOR = "tensor core, 8 by 8"
    MUFU = "MUFU"
    """Also the bit counts, and the conversions of up to 32 bits."""
    CONVERT_64 = "64-bit conversion"
    SHARED = "shared memory"
    GLOBAL = "global memory"
    SPECIAL = "special register"
    CONSTANT = "constant load"
    UNIFORM = "uniform move"
    UNIFORM_ALU = "uniform arithmetic"
    REDUX = "warp reduction"
    WARP = "warp-wide, of variable latency"
    CONTROL = "control"


_HINTS_ONLY_WITH_YIELD = (
    Unit.ALU,
    Unit.EARLY_ALU,
    Unit.HALF,
    Unit.PAIR,
    Unit.UNIFORM,
    Unit.UNIFORM_ALU,
)


@dataclass(frozen=True)
class Modifier:
    """One choice among the suffixes of a mnemonic. The empty spelling prints as nothing."""

    field: Field | None
    choices: Mapping[str, int]


def choice(low: int, high: int, choices: Mapping[str, int] | Sequence[str]) -> Modifier:
    numbered = choices if isinstance(choices, Mapping) else {s: n for n, s in enumerate(choices)}
    return Modifier(Field("modifier", low, high), numbered)


def flag(spelling: str, at: int) -> Modifier:
    return choice(at, at, ["", spelling])


def always(spelling: str) -> Modifier:
    """A suffix that the form's fixed bits account for."""
    return Modifier(None, {spelling: 0})


@dataclass(frozen=True, eq=False)
class Form:
    """An opcode with one shape of operands, on one architecture.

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
    guard: PredicateSlot | None = GUARD
    """None where it would be a uniform predicate, and the table has no form that sets one."""
    alias: Callable[[Modifiers, Sequence[Operand]], str] | None = None
    """A suffix that nvdisasm derives from the operands, and that no bit holds."""
    one_negation: bool = False
    """Whether A or B may be negated, and not both."""

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        own = [field for slot in (GUARD, *self.slots) for field in slot.fields]
        own += [modifier.field for modifier in self.modifiers if modifier.field]
        return (OPCODE, *own, *CONTROL_FIELDS)

    @cached_property
    def has_target(self) -> bool:
        return any(isinstance(slot, TargetSlot) for slot in self.slots)

    @cached_property
    def a_and_b(self) -> tuple[int, ...]:
        return tuple(at for at, slot in enumerate(self.slots) if slot.name in ("a", "b"))

    @cached_property
    def choosy(self) -> tuple[int, ...]:
        """The slots that take only some operands of their type."""
        return tuple(
            at for at, slot in enumerate(self.slots) if isinstance(slot, AddressSlot | ConstantSlot)
        )

    @cached_property
    def field_mask(self) -> int:
        return sum(field.mask for field in self.fields)

    @cached_property
    def modifier_mask(self) -> int:
        return sum(modifier.field.mask for modifier in self.modifiers if modifier.field)

    @cached_property
    def reuse_mask(self) -> int:
        return sum(slot.reuse for slot in self.slots)

    @cached_property
    def hint_needs_yield(self) -> bool:
        """Measured: nvdisasm rejects these with the hint unless they yield."""
        return self.unit in _HINTS_ONLY_WITH_YIELD or self.mnemonic in ("NOP", "DEPBAR", "ERRBAR")

    @cached_property
    def spellings(self) -> dict[Modifiers, int]:
        """Each legal run of suffixes, with the bits that it sets."""
        return dict(self._spell())

    @cached_property
    def spelled_by(self) -> dict[int, Modifiers]:
        return {word: modifiers for modifiers, word in self.spellings.items()}

    def _spell(self) -> Iterator[tuple[Modifiers, int]]:
        for picks in product(*(modifier.choices.items() for modifier in self.modifiers)):
            suffixes = tuple(part for spelling, _ in picks for part in spelling.split(".") if part)
            values = zip(self.modifiers, picks, strict=True)
            yield suffixes, sum(m.field.put(value) for m, (_, value) in values if m.field)

    def __repr__(self) -> str:
        return (
            f"{self.mnemonic}/{self.opcode:#05x} {', '.join(s.pattern for s in self.slots)}".strip()
        )
