"""Assembling a user's file of SASS text, and disassembling a file of code."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from conformance.subjects.files import as_text, is_elf, name_of, read_input, reading
from encoder import assemble
from encoder.arch import get_arch
from encoder.errors import BadInput
from encoder.hazards.code import read_any
from encoder.image import encoding_telemetry, words
from encoder.text.listing import PRINT_CONTROLS, Listing

DEFAULT_ARCH = "sm_86"


@dataclass(frozen=True)
class Assembled:
    """The raw words that a text assembled to."""

    image: bytes
    arch: str

    @property
    def hex_words(self) -> list[str]:
        return [f"{word >> 64:016x}_{word % 2**64:016x}" for word in words(self.image)]

    def facts(self) -> dict[str, Any]:
        """Its digest, counts and words, as plain values."""
        known = [each for each in read_any(self.image, self.arch, None).program if each is not None]
        return {
            "sha256": hashlib.sha256(self.image).hexdigest(),
            **asdict(encoding_telemetry(known)),
            "instructions": len(self.hex_words),
            "bytes": len(self.image),
            "words": self.hex_words,
        }


@dataclass(frozen=True)
class Disassembled:
    """The text of a file's code. `unknown` says, by index, why a word is shown as raw bits."""

    source: str
    arch: str
    text: str
    word_count: int
    unknown: dict[int, str]

    @property
    def warning(self) -> str | None:
        if not self.unknown:
            return None
        first = min(self.unknown)
        return (
            f"{self.source}: {len(self.unknown)} of {self.word_count} words are unknown, and were "
            f"printed as raw bits; the first, instruction {first}: {self.unknown[first]}"
        )


def assemble_file(path: Path, arch: str | None, warn: Callable[[str], None]) -> Assembled:
    """`warn` is told if the text is a pasted listing that has lost its controls."""
    arch, name = arch or DEFAULT_ARCH, name_of(path)
    text = as_text(read_input(path), name)
    image = assemble(text, arch, source=name)
    # Only a listing, which has its addresses in comments, is worth parsing again.
    if "/*" in text and any(
        each.lacks_control for each in Listing(text, get_arch(arch), None).statements
    ):
        warn(f"{name} has no controls, so none of its words waits; {PRINT_CONTROLS}")
    if not image:
        raise BadInput(f"{name} holds no instruction")
    return Assembled(image, arch)


def disassemble_file(
    path: Path,
    arch: str | None = None,
    kernel: str | None = None,
    include: list[Path] | None = None,
    define: list[str] | None = None,
) -> Disassembled:
    """Takes raw words, or one kernel of a cubin or of a source file."""
    # Imported here, so that assembling does not wait for them.
    from conformance.subjects.compiling import read_machine_code
    from encoder.cubin import kernel_names, read_code
    from encoder.cubin.names import choose
    from encoder.text.unknown import disassemble_all

    target, name = get_arch(arch or DEFAULT_ARCH), name_of(path)
    code, *others = read_machine_code(path, arch, include, define, kernel)
    with reading(code, name):
        if is_elf(code):
            symbols = [symbol for each in (code, *others) for symbol in kernel_names(each)]
            kernel = choose(symbols, kernel, "kernel")
            binary = read_code(code, kernel)
            if arch and target.generation != binary.code_arch.generation:
                raise BadInput(f"{binary.name} is code for {binary.arch}, not {arch}")
            target, code = binary.code_arch, binary.image
        text, unknown = disassemble_all(code, target)
    listing = as_listing(text, target.name)
    return Disassembled(name, target.name, listing, len(code) // 16, unknown)


def as_listing(text: str, arch: str) -> str:
    """The text with a `.target` line if it is not SM86's, so that it cannot be misread as that."""
    return text if arch == DEFAULT_ARCH else f".target {arch}\n{text}"
