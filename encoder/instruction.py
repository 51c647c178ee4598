"""One instruction: how it is made, encoded, decoded and printed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, NamedTuple

from encoder.arch import PORTABLE, SM86, Arch
from encoder.bits import bits
from encoder.control import (
    CONTROL_MASK,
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
from encoder.slots import AnySlot, Modifiers
from encoder.table import forms
from encoder.table.uncovered import FEATURES, UNCOVERED

_UNGUARDED = GUARD.encode(PT, ())
_ALIASES = ("MOV", "IADD", "SHL")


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

    def filled(self) -> Iterator[tuple[AnySlot, Operand]]:
        return zip(self.form.slots, self.operands, strict=True)

    def operand(self, name: str) -> Any:
        """The operand in the slot of that name, whose type the caller knows from the table."""
        return next(operand for slot, operand in self.filled() if slot.name == name)

    @property
    def reads(self) -> tuple[str, ...]:
        """The registers and predicates that it reads, apart from its guard."""
        return self._registers(written=False)

    @property
    def writes(self) -> tuple[str, ...]:
        return self._registers(written=True)

    @property
    def negates_a_and_b(self) -> bool:
        a, b = self.form.a_and_b
        return bool(getattr(self.operands[a], "sign", "") and getattr(self.operands[b], "sign", ""))

    def _registers(self, written: bool) -> tuple[str, ...]:
        names: tuple[str, ...] = ()
        for slot, operand in zip(self.form.slots, self.operands, strict=True):
            if slot.written is written:
                names += slot.registers(operand, self.modifiers)
        return names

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
        return self.encode_operation() | encode_control(self.control)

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
        for slot, operand in zip(form.slots, self.operands, strict=True):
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


def instruction(opcode: str, *operands: Operand, arch: Arch = SM86) -> Instruction:
    """Make an instruction as its text would read: `instruction("LDG.E.128", R(8), address)`."""
    return Instruction(*match_form(opcode, operands, arch))


def match_form(
    opcode: str, operands: tuple[Operand, ...], arch: Arch
) -> tuple[Form, Modifiers, tuple[Operand, ...]]:
    """The form that takes these operands, which come back with the optional ones filled in."""
    modifiers, matches = _select_forms(opcode, tuple(map(type, operands)), arch)
    for form, omitted in matches:
        filled = operands
        for at in omitted:
            filled = (*filled[:at], form.slots[at].default, *filled[at:])
        if len(matches) == 1 or all(form.slots[at].fits(filled[at]) for at in form.choosy):
            break
    return form, modifiers, filled


@lru_cache(maxsize=1 << 13)
def _select_forms(
    opcode: str, types: tuple[type, ...], arch: Arch
) -> tuple[Modifiers, list[tuple[Form, tuple[int, ...]]]]:
    """The forms that take operands of these types, with the optional slots that they leave out."""
    mnemonic, *suffixes = opcode.upper().replace("F16X2", "F16x2").split(".")
    known = _forms_by("mnemonic", arch)
    family = known.get(mnemonic)
    if not family:
        if arch.complete and mnemonic in UNCOVERED.values():
            raise EncodingError(f"{mnemonic} is not in the {arch} table of forms")
        raise EncodingError(f"unknown {arch} instruction {mnemonic}{_suggest(mnemonic, [*known])}")
    aliased = bool(suffixes) and suffixes[0] in _ALIASES
    modifiers = tuple(suffixes[aliased:])
    spelled = [
        form for form in family if modifiers in form.spellings and (form.alias or not aliased)
    ]
    if not spelled:
        opcodes = [".".join((mnemonic, *each)) for form in family for each in form.spellings]
        hint = _suggest(opcode.upper(), opcodes, cutoff=0)
        raise EncodingError(f"{opcode} has modifiers that are unknown or out of order{hint}")
    matches = []
    for form in spelled:
        optional = [at for at, slot in enumerate(form.slots) if slot.optional]
        missing = len(form.slots) - len(types)
        if 0 <= missing <= len(optional):
            omitted = tuple(optional[len(optional) - missing :])
            given = [slot for at, slot in enumerate(form.slots) if at not in omitted]
            if all(kind in slot.accepts for kind, slot in zip(types, given, strict=True)):
                matches.append((form, omitted))
    if matches:
        return modifiers, matches
    shapes = [", ".join(s.pattern for s in form.slots if not s.optional) for form in spelled]
    raise EncodingError(f"wrong operands: {opcode} takes {' or '.join(f'({s})' for s in shapes)}")


def _suggest(word: str, known: list[str], cutoff: float = 0.6) -> str:
    transposed = [other for other in known if sorted(other) == sorted(word)]
    close = transposed or get_close_matches(word, known, n=1, cutoff=cutoff)
    return f"; did you mean {close[0]}?" if close else ""


@cache
def _forms_by(attribute: str, arch: Arch) -> dict[Any, list[Form]]:
    index = defaultdict(list)
    for form in forms(arch):
        index[getattr(form, attribute)].append(form)
    return dict(index)


def decode(word: int, arch: Arch = SM86) -> Instruction:
    """The instruction that encodes to exactly this word. Its control is read but not judged."""
    try:
        form, modifiers, operands, guard, _ = _decode_operation(word & ~CONTROL_MASK, arch)
    except EncodingError as error:
        raise EncodingError(error.reason + _likely_source(OPCODE.get(word), arch)) from None
    control = decode_control(word)
    if control.reuse == HINT_FLAGS and not form.reuse_mask:
        control = control._replace(reuse=0, hint=True)
    return Instruction(form, modifiers, operands, guard, control)


def _likely_source(opcode: int, arch: Arch) -> str:
    known = [form.mnemonic for form in _forms_by("opcode", arch).get(opcode, ())]
    feature = FEATURES.get(known[0] if known else UNCOVERED.get(opcode, ""))
    return f"; in CUDA, that is usually {feature}" if feature and arch.complete else ""


def as_portable(each: Instruction) -> Instruction:
    """An SM86 instruction as one of the forms that every architecture has, if it is one."""
    try:
        return _decode_operation(each.encode_operation(), PORTABLE).scheduled(each.control)
    except EncodingError:
        raise EncodingError(f"{each} is not among the portable forms") from None


@lru_cache(maxsize=1 << 15)
def _decode_operation(word: int, arch: Arch) -> Instruction:
    opcode = OPCODE.get(word)
    candidates = _forms_by("opcode", arch).get(opcode)
    if not candidates:
        name = f"{UNCOVERED[opcode]}, " if arch.complete and opcode in UNCOVERED else ""
        raise EncodingError(
            f"{name}opcode {opcode:#05x}{',' * bool(name)} is not in the {arch} table of forms"
        )
    strays = []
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
                stray = decoded.encode_operation() ^ word
            except EncodingError as error:
                raise EncodingError(f"a variant of {form.mnemonic}: {error.reason}") from None
            if not stray:
                return decoded
        strays.append(stray)
    fewest = min(strays, key=int.bit_count)
    places = ", ".join(str(at) for at in range(128) if fewest >> at & 1)
    raise EncodingError(f"a variant of {candidates[0].mnemonic} that is unknown in bits {places}")
