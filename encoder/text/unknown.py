"""Words that the table of forms does not explain: naming them, and listing them as raw bits."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from encoder import vendor
from encoder.arch import Arch
from encoder.bits import WORD_BYTES
from encoder.control import CONTROL_MASK, SAFE, encode_control
from encoder.errors import EncodingError
from encoder.image import words
from encoder.instruction import decode, instruction
from encoder.text.program import format_program

_MOST_NAMED = 50_000
_OPCODE = re.compile(r"(?:@\S+ )?([A-Z][\w.]*)")
_MARKER_REFUSED = re.compile(r"Opclass 'nop_'.* at address (0x[0-9a-f]+)")


def opcodes_of(unknown: Iterable[int], arch: Arch) -> dict[int, str]:
    """nvdisasm's mnemonic and modifiers, such as `BRA.U`, for each word that it can read."""
    operations = {word: word & ~CONTROL_MASK | encode_control(SAFE) for word in unknown}
    distinct = [*islice(dict.fromkeys(operations.values()), _MOST_NAMED)]
    try:
        texts = _texts(distinct, arch) if distinct else {}
    except (vendor.ToolMissing, vendor.ToolFailed):
        return {}
    named = {word: _OPCODE.match(texts.get(bare, "")) for word, bare in operations.items()}
    return {word: match[1] for word, match in named.items() if match}


def explained(reason: str, opcode: str | None) -> str:
    return f"{reason}; nvdisasm reads it as {opcode}" if opcode else reason


def _texts(distinct: Sequence[int], arch: Arch) -> dict[int, str]:
    try:
        texts = _disassembled(distinct, arch)
    except vendor.ToolFailed:
        distinct = _legal(distinct, arch)
        texts = _disassembled(distinct, arch) if distinct else []
    return dict(zip(distinct, texts, strict=True)) if len(texts) == len(distinct) else {}


def _disassembled(listed: Sequence[int], arch: Arch) -> list[str]:
    image = b"".join(word.to_bytes(WORD_BYTES, "little") for word in listed)
    return vendor.listed_texts(vendor.nvdisasm(image, "--no-dataflow", "-b", arch.nvdisasm_target))


def _legal(distinct: Sequence[int], arch: Arch) -> list[int]:
    """The words that nvdisasm can read.

    It refuses a whole file for one word, and does not always say which. So each word is followed
    by a NOP that it refuses by address, and any other complaint is about that word.
    """
    marker = instruction("NOP", arch=arch).encode() | 1 << 109
    complaints, legal, objected = "", [], False
    try:
        _disassembled([each for word in distinct for each in (word, marker)], arch)
    except vendor.ToolFailed as error:
        complaints = error.complaints
    for line in complaints.splitlines():
        refused = _MARKER_REFUSED.search(line)
        at, is_marker = divmod(int(refused[1], 16) // WORD_BYTES, 2) if refused else (0, 0)
        if is_marker and not objected:
            legal.append(distinct[at])
        objected = not is_marker
    return legal


class Disassembly(NamedTuple):
    """A listing and, by index, the reason for each word that it gives as raw bits."""

    text: str
    unknown: dict[int, str]


def disassemble_all(image: bytes, arch: Arch) -> Disassembly:
    """Text that assembles to the same bytes, whatever they are."""
    listed, program, reasons = [*words(image)], [], {}
    for index, word in enumerate(listed):
        try:
            decoded = decode(word, arch)
            if problem := decoded.control_problem():
                raise EncodingError(problem)
        except EncodingError as error:
            decoded, reasons[index] = instruction("NOP", arch=arch), error.reason
        program.append(decoded)
    opcodes = opcodes_of((listed[at] for at in reasons), arch)
    unknown = {at: explained(reason, opcodes.get(listed[at])) for at, reason in reasons.items()}
    raw = {at: f".inst {listed[at]:#034x} ;  // unknown: {why}" for at, why in unknown.items()}
    return Disassembly("".join(f"{line}\n" for line in format_program(program, raw)), unknown)
