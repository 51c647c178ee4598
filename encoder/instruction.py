"""One instruction: how it is made, encoded, decoded and printed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from encoder.arch import PORTABLE, SM86, Arch
from encoder.bits import bits
from encoder.control import (
    CONTROL_MASK,
    FOURTH_REUSE,
    HINT_FLAGS,
    SAFE,
    Control,
    control_problem,
    decode_control,
    encode_control,
)
from encoder.errors import EncodingError
from encoder.form import GUARD, OPCODE, Form
from encoder.operands import PT, Operand, P, Register
from encoder.registers import PhysicalRegister
from encoder.slots import AnySlot, Modifiers
from encoder.table import uncovered
from encoder.table.lookup import forms_by_opcode, match_form
from encoder.traits import Traits

_UNGUARDED = GUARD.encode(PT, ())


class Instruction(NamedTuple):
    """A form with its operands, one for each slot. Ranges are checked when it is encoded."""

    form: Form
    modifiers: Modifiers
    operands: tuple[Operand, ...]
    guard: P = PT
    control: Control = SAFE

    @property
    def mnemonic(self) -> str:
        return self.form.mnemonic

    @property
    def opcode(self) -> str:
        """The mnemonic with its modifiers, such as `LDG.E.128`."""
        return ".".join((self.form.mnemonic, *self.modifiers))

    @property
    def traits(self) -> Traits:
        return self.form.traits

    def has(self, suffix: str) -> bool:
        """Whether it carries a suffix, such as `FTZ`."""
        return suffix in self.modifiers

    def modifier(self, name: str, default: str | None = None) -> str:
        """What it chooses for the modifier of that name, such as `GE` for `comparison`.

        Without a `default`, its form must have that modifier.
        """
        choices = self.form.choices(self.modifiers)
        return choices[name] if default is None else choices.get(name, default)

    def filled(self) -> Iterator[tuple[AnySlot, Operand]]:
        """Each operand with its slot, as the other operands leave that."""
        slots = self.form.slots
        if self.form.has_dependent_slots:
            named = dict(zip((slot.name for slot in slots), self.operands, strict=True))
            slots = tuple(slot.given(named.get(slot.depends_on)) for slot in slots)
        return zip(slots, self.operands, strict=True)

    def operand(self, name: str) -> Any:
        """The operand in the slot of that name, whose type the caller knows from the table."""
        return next(operand for slot, operand in self.filled() if slot.name == name)

    @property
    def registers_read(self) -> tuple[PhysicalRegister, ...]:
        """The registers and predicates that it reads, apart from its guard."""
        return self._registers(written=False)

    @property
    def registers_written(self) -> tuple[PhysicalRegister, ...]:
        return self._registers(written=True)

    @property
    def reads(self) -> tuple[str, ...]:
        """The names of `registers_read`, such as `R2`."""
        return tuple(each.name for each in self.registers_read)

    @property
    def writes(self) -> tuple[str, ...]:
        """The names of `registers_written`."""
        return tuple(each.name for each in self.registers_written)

    @property
    def negates_a_and_b(self) -> bool:
        a, b = self.form.a_and_b
        return bool(getattr(self.operands[a], "sign", "") and getattr(self.operands[b], "sign", ""))

    def _registers(self, written: bool) -> tuple[PhysicalRegister, ...]:
        registers: tuple[PhysicalRegister, ...] = ()
        for slot, operand in self.filled():
            if slot.written is written or slot.also_read:
                registers += slot.registers(operand, self.modifiers)
        return registers

    def when(self, guard: P) -> Instruction:
        return self._replace(guard=guard)

    def sets(self, write: int | None = None, *, read: int | None = None) -> Instruction:
        return self.scheduled(self.control._replace(write=write, read=read))

    def waits(self, *scoreboards: int) -> Instruction:
        return self.scheduled(self.control._replace(wait=self.control.wait | bits(*{*scoreboards})))

    def stalls(self, cycles: int) -> Instruction:
        return self.scheduled(self.control._replace(stall=cycles))

    def scheduled(self, control: Control) -> Instruction:
        return self._replace(control=control)

    def with_operand(self, name: str, value: Operand) -> Instruction:
        operands = (value if slot.name == name else old for slot, old in self.filled())
        return self._replace(operands=tuple(operands))

    def control_problem(self) -> str | None:
        """Why this instruction cannot carry its control, if it cannot."""
        form, control = self.form, self.control
        if control.write is not None and "W" not in form.scoreboards:
            return f"{form.mnemonic} cannot set a write scoreboard"
        if control.read is not None and "R" not in form.scoreboards:
            return f"{form.mnemonic} cannot set a read scoreboard"
        if control.wait and not form.can_wait:
            return f"{self.opcode} cannot wait on a scoreboard"
        if control.reuse & ~form.reuse_mask:
            return f"reuse flags {control.reuse:#06b} name no source that {form.mnemonic} can reuse"
        if control.hint and form.reuse_mask:
            return f"{form.mnemonic} cannot take the hint H here, since those bits mean .reuse"
        if control.hint and form.hint_needs_yield and not control.yields:
            return f"{form.mnemonic} takes the hint H only with the yield flag Y"
        return control_problem(control)

    def encode(self) -> int:
        if problem := self.control_problem():
            raise EncodingError(problem)
        word, control = self.encode_operation(), self.control
        if self.form.moved_reuse and control.reuse & FOURTH_REUSE:
            word |= self.form.moved_reuse
            control = control._replace(reuse=control.reuse & ~FOURTH_REUSE)
        return word | encode_control(control)

    def encode_operation(self) -> int:
        """Every bit but the control's."""
        form, modifiers = self.form, self.modifiers
        if form.one_negation and self.negates_a_and_b:
            raise EncodingError(
                f"{form.mnemonic} cannot negate both of its first two sources: Mesa's NAK holds "
                "that the hardware needs one of them plain, and ptxas never negates both"
            )
        word = form.opcode | form.fixed | form.spellings[modifiers]
        word |= _UNGUARDED if self.guard is PT else self._encode_guard()
        for slot, operand in self.filled():
            word |= slot.encode(operand, modifiers)
        return word

    def _encode_guard(self) -> int:
        slot = self.form.guard
        if self.guard != PT and not (slot and type(self.guard) is slot.file):
            acts = "for each thread" if slot is GUARD else "for a whole warp"
            raise EncodingError(f"{self.mnemonic} acts {acts} and cannot take a guard {self.guard}")
        return GUARD.encode(self.guard, ())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For hypothesis, which would otherwise print every field."""
        printer.text(f"{self.control} {self}")

    def __str__(self) -> str:
        """nvdisasm's text, without the control column or the semicolon."""
        shown = [
            slot.separator
            + (
                operand.show(reuse=True)
                if self.control.reuse & slot.reuse and isinstance(operand, Register)
                else slot.show(operand)
            )
            for slot, operand in self.filled()
        ]
        # Optional predicates drop off from the right, as long as they are PT.
        for at in reversed([at for at, slot in enumerate(self.form.slots) if slot.optional]):
            if self.operands[at] != self.form.slots[at].default:
                break
            del shown[at]
        alias = self.form.alias(self.modifiers, self.operands) if self.form.alias else ""
        opcode = ".".join(part for part in (self.mnemonic, alias, *self.modifiers) if part)
        guard = "" if self.guard == PT else f"@{self.guard} "
        return f"{guard}{opcode}{''.join(shown).removeprefix(',')}"


Code = Iterator[Instruction]
"""What a generator of instructions returns."""


def instruction(opcode: str, *operands: Operand, arch: Arch = SM86) -> Instruction:
    """Make an instruction as its text would read: `instruction("LDG.E.128", R(8), address)`."""
    return Instruction(*match_form(opcode, operands, arch))


def decode(word: int, arch: Arch = SM86) -> Instruction:
    """The instruction that encodes to exactly this word. Its control is read but not judged."""
    try:
        form, modifiers, operands, guard, _ = _decode_operation(word & ~CONTROL_MASK, arch)
    except EncodingError as error:
        raise EncodingError(error.reason + _likely_source(OPCODE.get(word), arch)) from None
    control = decode_control(word)
    if form.moved_reuse and control.reuse & FOURTH_REUSE:
        raise EncodingError(f"a variant of {form.mnemonic} that is unknown in bits 125")
    if word & form.moved_reuse:
        control = control._replace(reuse=control.reuse | FOURTH_REUSE)
    if control.reuse == HINT_FLAGS and not form.reuse_mask:
        control = control._replace(reuse=0, hint=True)
    return Instruction(form, modifiers, operands, guard, control)


def _likely_source(opcode: int, arch: Arch) -> str:
    known = forms_by_opcode(arch).get(opcode)
    mnemonic = known[0].mnemonic if known else uncovered.mnemonic_of(opcode, arch)
    feature = mnemonic and uncovered.likely_feature(mnemonic, arch)
    return f"; in CUDA, that is usually {feature}" if feature else ""


def as_portable(each: Instruction) -> Instruction:
    """The same SM86 instruction in its portable form. Raises EncodingError if it has none."""
    try:
        return _decode_operation(each.encode_operation(), PORTABLE).scheduled(each.control)
    except EncodingError:
        raise EncodingError(f"{each} is not among the portable forms") from None


@lru_cache(maxsize=1 << 15)
def _decode_operation(word: int, arch: Arch) -> Instruction:
    opcode = OPCODE.get(word)
    candidates = forms_by_opcode(arch).get(opcode)
    if not candidates:
        mnemonic = uncovered.mnemonic_of(opcode, arch)
        what = f"{mnemonic}, opcode {opcode:#05x}," if mnemonic else f"opcode {opcode:#05x}"
        raise EncodingError(f"{what} is not in the {arch} table of forms")
    strays, objection = [], ""
    for form in candidates:
        stray = (word & ~form.field_mask) ^ form.fixed
        modifiers = form.spelled_by.get(word & form.modifier_mask)
        if modifiers is None:
            stray |= form.modifier_mask
        elif not stray:
            operands = tuple(slot.decode(word) for slot in form.slots)
            unguarded = word & GUARD.field.mask == _UNGUARDED
            guard = PT if unguarded else (form.guard or GUARD).decode(word)
            decoded = Instruction(form, modifiers, operands, guard)
            try:
                stray = decoded.encode_operation() ^ word & ~form.moved_reuse
            except EncodingError as error:
                objection = objection or f"a variant of {form.mnemonic}: {error.reason}"
                continue
            if not stray:
                return decoded
        strays.append(stray)
    if objection:
        raise EncodingError(objection)
    fewest = min(strays, key=int.bit_count)
    places = ", ".join(str(at) for at in range(128) if fewest >> at & 1)
    raise EncodingError(f"a variant of {candidates[0].mnemonic} that is unknown in bits {places}")
