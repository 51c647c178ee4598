"""Finding a form in the table: by its text, by its opcode, or by its twin on SM86."""

import re
from collections import defaultdict
from difflib import get_close_matches
from functools import cache, lru_cache

from encoder.arch import Arch
from encoder.errors import EncodingError
from encoder.form import Form
from encoder.operands import Operand
from encoder.slots import Modifiers
from encoder.table import entries, forms, uncovered

_TIMES = re.compile(r"(?<=\d)X(?=\d)")
"""The one small letter in an opcode, as in `F16x2`."""
_ALIASES = ("MOV", "IADD", "SHL")
"""The suffixes that a form's `alias` may add, and that no bit holds."""


@cache
def forms_by_opcode(arch: Arch) -> dict[int, list[Form]]:
    index = defaultdict(list)
    for form in forms(arch):
        index[form.opcode].append(form)
    return dict(index)


@cache
def _forms_by_mnemonic(arch: Arch) -> dict[str, list[Form]]:
    index = defaultdict(list)
    for form in forms(arch):
        index[form.mnemonic].append(form)
    return dict(index)


@cache
def written_without_commas(arch: Arch) -> tuple[str, ...]:
    """The mnemonics whose operands have only a space between them, available or not."""
    spaced = (form for form in entries(arch) if any(slot.separator == " " for slot in form.slots))
    return tuple(dict.fromkeys(form.mnemonic for form in spaced))


@cache
def spelled_on(arch: Arch, form: Form, modifiers: Modifiers) -> str:
    """The mnemonic and suffixes with which `arch` writes the same operation as an SM86 form."""

    def chosen(choices: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in choices.items() if value}

    wanted = chosen(form.choices(modifiers))
    for other in forms(arch):
        if form.mnemonic == (other.sm86_mnemonic or other.mnemonic):
            for suffixes in other.spellings:
                if chosen(other.choices(suffixes)) == wanted:
                    return ".".join((other.mnemonic, *suffixes))
    raise EncodingError(
        f"{'.'.join((form.mnemonic, *modifiers))} is not in the {arch} table of forms"
    )


def match_form(
    opcode: str, operands: tuple[Operand, ...], arch: Arch
) -> tuple[Form, Modifiers, tuple[Operand, ...]]:
    """The form that takes these operands, which come back with the optional ones filled in."""
    modifiers, matches = _select_forms(opcode, tuple(map(type, operands)), arch)
    for form, omitted in matches:
        filled = operands
        for at in omitted:
            filled = (*filled[:at], form.slots[at].default, *filled[at:])
        if len(matches) == 1 or all(
            form.slots[at].fits(filled[at]) for at in form.discriminating_slots
        ):
            break
    return form, modifiers, filled


@lru_cache(maxsize=1 << 13)
def _select_forms(
    opcode: str, types: tuple[type, ...], arch: Arch
) -> tuple[Modifiers, list[tuple[Form, tuple[int, ...]]]]:
    """The forms that take operands of these types, with the optional slots that they leave out."""
    mnemonic, *suffixes = _TIMES.sub("x", opcode.upper()).split(".")
    known = _forms_by_mnemonic(arch)
    candidates = known.get(mnemonic)
    if not candidates:
        if uncovered.exists(mnemonic, arch) or mnemonic in {
            form.mnemonic for form in entries(arch)
        }:
            raise EncodingError(f"{mnemonic} is not in the {arch} table of forms")
        raise EncodingError(f"unknown {arch} instruction {mnemonic}{_suggest(mnemonic, [*known])}")
    aliased = bool(suffixes) and suffixes[0] in _ALIASES
    modifiers = tuple(suffixes[aliased:])
    spelled = [
        form for form in candidates if modifiers in form.spellings and (form.alias or not aliased)
    ]
    if not spelled:
        opcodes = [".".join((mnemonic, *each)) for form in candidates for each in form.spellings]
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
