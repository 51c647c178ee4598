"""Text to bytes and back, in nvdisasm's syntax with an optional control column."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches

from encoder.arch import Arch, get_arch
from encoder.bits import WORD_BYTES
from encoder.control import FOURTH_REUSE, SAFE, Control, parse_control
from encoder.errors import EncodingError
from encoder.floats import to_float
from encoder.image import branch_to, decode_program, with_labels
from encoder.instruction import Instruction, decode
from encoder.operands import PT, FloatBits, Label, Operand, P, Relative, WideAddress
from encoder.table.lookup import match_form, written_without_commas
from encoder.text.listing import Listing, Statement
from encoder.text.operands import parse_operand

_STATEMENT = re.compile(r"(\[[^\]]*\])?\s*(?:@\s*(!?\s*\w+)\s+)?([A-Za-z][\w.]*)(\s[^;]*)?;?")
_RAW_WORD = re.compile(r"\.inst\s+0x([0-9a-f]{32})\s*;?", re.IGNORECASE)
_ANNOTATION = re.compile(r'\(\*".*?"\*\)')
_OUTSIDE_BRACES = re.compile(r",(?![\d\s,]*\})")
_REUSING = Control(stall=11, yields=False)  # The longest stall that can go with .reuse.
_REUSE = re.compile(r"\.reuse\b", re.IGNORECASE)


def assemble(text: str, arch: str = "sm_86", *, source: str | None = None) -> bytes:
    """Encode SASS text, 16 bytes an instruction. `source` is the file name that errors give.

    With no control column, an instruction stalls 15 cycles (11 with `.reuse`) and uses no
    scoreboard. `.inst` and 32 hex digits is a word as it stands.
    """
    image, target = bytearray(), get_arch(arch)
    for line, parsed in parse_listing(Listing(text, target, source), target, source):
        try:
            word = parsed if isinstance(parsed, int) else parsed.encode()
            image += word.to_bytes(WORD_BYTES, "little")
        except EncodingError as error:
            raise EncodingError(error.reason, source=source, line=line) from None
    return bytes(image)


def disassemble(image: bytes, arch: str = "sm_86") -> str:
    """Text that assembles to the same bytes. A word that no form explains is refused."""
    program = decode_program(image, get_arch(arch))
    for index, decoded in enumerate(program):
        if problem := decoded.control_problem():
            raise EncodingError(problem, index=index)
    return "".join(f"{line}\n" for line in format_program(program))


def format_program(
    program: Sequence[Instruction], instead: Mapping[int, str] | None = None
) -> Iterator[str]:
    """The lines of a listing. Those in `instead` replace the instructions at their indices."""
    index, instead = 0, instead or {}
    for item in with_labels(program):
        if isinstance(item, Label):
            yield f"{item.name}:"
        else:
            yield instead.get(index) or f"{item.control} {format_at(item, index)} ;"
            index += 1


def format_at(each: Instruction, index: int) -> str:
    """The text of the instruction at `index`, with a branch target as an absolute address."""
    if each.form.has_target and isinstance(target := each.operand("target"), Relative):
        each = each.with_operand("target", Relative(target.offset + WORD_BYTES * index))
    return str(each)


def parse(text: str, arch: Arch, source: str | None = None) -> Iterator[tuple[int, Instruction]]:
    """Each instruction with its line. Ranges and controls are not checked until it is encoded."""
    for line, parsed in parse_listing(Listing(text, arch, source), arch, source):
        yield line, decode(parsed, arch) if isinstance(parsed, int) else parsed


def parse_listing(
    listing: Listing, arch: Arch, source: str | None
) -> Iterator[tuple[int, Instruction | int]]:
    """Like `parse`, but a word that is given by its bits stays a number."""
    listed = {s.address: at for at, s in enumerate(listing.statements) if s.address is not None}
    for index, statement in enumerate(listing.statements):
        try:
            parsed = _parse_statement(statement, arch)
            if not isinstance(parsed, int) and parsed.form.has_target:
                parsed = _aim(parsed, index, statement, listing.labels, listed)
        except EncodingError as error:
            raise EncodingError(error.reason, source=source, line=statement.line) from None
        yield statement.line, parsed


def _parse_statement(statement: Statement, arch: Arch) -> Instruction | int:
    match = _STATEMENT.fullmatch(statement.text)
    if not match:
        if raw := _RAW_WORD.fullmatch(statement.text):
            return int(raw[1], 16)
        if statement.text.lower().startswith(".inst"):
            raise EncodingError(".inst takes one word, as 0x and 32 hex digits")
        raise EncodingError(f"cannot read {statement.text[:80]!r} as one instruction")
    column, guard_text, opcode, rest = match.groups()
    if opcode.upper().startswith(written_without_commas(arch)):
        rest = ",".join(_ANNOTATION.sub("", rest or "").replace(",", " ").split())
    texts = rest.split(",") if rest and not rest.isspace() else []
    if texts and "{" in rest:
        texts = _OUTSIDE_BRACES.split(rest)
    reused = []
    if texts and ".reuse" in rest.lower():
        reused = [at for at, text in enumerate(texts) if _REUSE.search(text)]
        texts = [_REUSE.sub("", text, count=1) for text in texts]
    form, modifiers, operands = match_form(opcode, tuple(map(parse_operand, texts)), arch)

    guard = parse_operand(guard_text) if guard_text else PT
    if not isinstance(guard, P):
        raise EncodingError(f"guard @{guard_text} is not one of P0..P6 and PT")
    control = parse_control(column) if column else SAFE
    if reused:
        optional = [slot for slot in form.slots if slot.optional]
        omitted = optional[len(optional) - (len(form.slots) - len(texts)) :]
        given = [slot for slot in form.slots if slot not in omitted]
        flags = [given[at].reuse for at in reused]
        if not all(flags):
            raise EncodingError(f"{texts[reused[flags.index(0)]].strip()} cannot take .reuse here")
        control = (control if column else _REUSING)._replace(reuse=sum(flags))
    parsed = Instruction(form, modifiers, operands, guard, control)
    if statement.low_half is not None:
        parsed = _with_listed_word(parsed, statement, control if column else None, arch)
    return parsed


def _with_listed_word(
    parsed: Instruction, statement: Statement, column: Control | None, arch: Arch
) -> Instruction:
    """Take from a listing's hex what its text does not show. Where both speak, the text wins."""
    if statement.low_half is None or statement.high_half is None:
        raise EncodingError("the second half of this word's hex, with its controls, is missing")
    word = statement.high_half << 64 | statement.low_half
    try:
        listed = decode(word, arch)
    except EncodingError as error:
        raise EncodingError(f"the hex beside this instruction is {error.reason}") from None
    reuse = parsed.control.reuse
    if arch.sm == 90 and parsed.has("SP") and listed.form is parsed.form:
        # There nvdisasm does not print the metadata's flag.
        reuse |= listed.control.reuse & FOURTH_REUSE
    control = (column or listed.control)._replace(reuse=reuse)
    operands, modifiers = parsed.operands, parsed.modifiers
    if listed.form is parsed.form:
        operands = tuple(map(_with_unprinted, operands, listed.operands))
        modifiers = listed.modifiers if listed.modifiers == (*modifiers, "NODESC") else modifiers
    return parsed._replace(modifiers=modifiers, operands=operands, control=control)


def _with_unprinted(written: Operand, listed: Operand) -> Operand:
    if isinstance(written, WideAddress) and isinstance(listed, WideAddress):
        if written.descriptor is None and listed.hidden:
            return replace(written, descriptor=listed.descriptor, hidden=True)
    elif isinstance(written, Decimal) and written.is_nan() and isinstance(listed, FloatBits):
        same_sign = written.is_signed() == bool(listed.value >> listed.width - 1)
        if same_sign and Decimal(to_float(listed)).is_nan():
            return listed
    return written


def _aim(
    branch: Instruction,
    index: int,
    statement: Statement,
    labels: dict[str, int],
    listed: dict[int, int],
) -> Instruction:
    target = branch.operand("target")
    if isinstance(target, Label):
        if target.name not in labels:
            close = get_close_matches(target.name, labels, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise EncodingError(f"label {target.name} is not defined{hint}")
        return branch_to(branch, index, labels[target.name])
    if isinstance(target, Decimal) and target.as_tuple().exponent != 0:
        raise EncodingError(f"branch target {target} is not an address")
    # A listing's own addresses keep a branch right when lines were added, or only part was pasted.
    if int(target) in listed:
        return branch_to(branch, index, listed[int(target)])
    here = WORD_BYTES * index if statement.address is None else statement.address
    return branch.with_operand("target", Relative(int(target) - here - WORD_BYTES))
