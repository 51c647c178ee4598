"""Words, a Binary or text, read as far as they are understood."""

from dataclasses import dataclass, field

from encoder.arch import SM86, Arch, get_arch
from encoder.binary import Binary
from encoder.errors import BadInput, EncodingError
from encoder.hazards.finding import Site
from encoder.image import words
from encoder.instruction import Instruction, decode
from encoder.text.listing import Listing
from encoder.text.program import format_at, parse_listing


@dataclass
class DecodedCode:
    """The code that the hazard check reads.

    `program` has None for each word that is `unknown`, or that is listed `without_controls`.
    """

    arch: Arch
    binary: Binary | None = None
    source: str | None = None
    program: list[Instruction | None] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    unknown: dict[int, tuple[int, str]] = field(default_factory=dict)
    """By index, the word and why it is not understood."""
    without_controls: dict[int, str] = field(default_factory=dict)
    """By index, its text."""

    def add_word(self, word: int) -> None:
        try:
            self.program.append(decode(word, self.arch))
        except EncodingError as error:
            self.unknown[len(self.program)] = word, error.reason
            self.program.append(None)

    def site(self, index: int) -> Site:
        word = f"{self.unknown[index][0]:#034x}" if index in self.unknown else None
        if (each := self.program[index]) is None:
            text = word or self.without_controls[index]
        else:
            text = f"{each.control} {format_at(each, index)}"
        if self.binary and (origin := self.binary.source_of(index)):
            text += f"  // {origin}"
        return Site(index, text, self.lines[index] if self.lines else None, self.source, word)


def read_any(image: bytes | Binary | str, arch: str | None, source: str | None) -> DecodedCode:
    if isinstance(image, str):
        return _of_text(image, get_arch(arch or SM86), source)
    if isinstance(image, Binary):
        if arch is not None and get_arch(arch).generation != image.code_arch.generation:
            raise BadInput(f"{image.name} is code for {image.arch}, not {arch}")
        code = DecodedCode(image.code_arch, image, source)
    else:
        code = DecodedCode(get_arch(arch or SM86), None, source)
    for word in words(image.image if isinstance(image, Binary) else image):
        code.add_word(word)
    return code


def _of_text(text: str, arch: Arch, source: str | None) -> DecodedCode:
    listing = Listing(text, arch, source)
    code = DecodedCode(listing.arch, None, source)
    statements = listing.statements
    code.lines = [each.line for each in statements]
    code.without_controls = {
        at: each.text for at, each in enumerate(statements) if each.lacks_control
    }
    if len(code.without_controls) == len(statements):  # Then nothing in it is worth parsing.
        code.program = [None] * len(statements)
        return code
    for at, (line, parsed) in enumerate(parse_listing(listing, code.arch, source)):
        if isinstance(parsed, int):
            code.add_word(parsed)
        elif at in code.without_controls:
            code.program.append(None)
        else:
            try:
                decoded = decode(parsed.encode_operation(), code.arch)
            except EncodingError as error:
                raise EncodingError(error.reason, source=source, line=line) from None
            code.program.append(decoded.scheduled(parsed.control))
    return code
