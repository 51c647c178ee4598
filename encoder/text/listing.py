"""Splitting a file into statements, whether it was typed or pasted from NVIDIA's tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from encoder.arch import ARCHS, Arch
from encoder.errors import EncodingError
from encoder.text.operands import LABEL

NO_CONTROLS = "this listing has no controls, so its stalls and waits cannot be judged"
PRINT_CONTROLS = "print it with nvdisasm -hex or cuobjdump -sass, or give the cubin itself"

_LONGEST_LINE = 8192
_NEWLINE = re.compile(r"\r\n|\r|\n")
_COMMENT = re.compile(r"//.*|#.*|/\*.*?(?:\*/|$)")
_ADDRESS = re.compile(r"/\*([0-9a-fA-F]{4,})\*/")
_HALF_WORD = re.compile(r"/\* 0[xX]([0-9a-fA-F]{16}) \*/")
_LABEL = re.compile(rf"({LABEL})\s*:\s*")
_TARGET = re.compile(r"(?:code for|arch =|\.target)\s+sm_(\d{1,4})", re.IGNORECASE)
_FUNCTION = re.compile(r"Function\s*:\s*(\S+)|\.section\s+\.text\.([^\s,]+)", re.IGNORECASE)
# What cuobjdump and nvdisasm print around the code, none of which takes up bytes.
_BOILERPLATE = re.compile(
    r"\.{3,}$|={3,}$|Fatbin \w+ code:|compressed$|(?:code version|host|compile_size|identifier) ="
    r"|\.(?:headerflags|elftype|section\w*|align|global|weak|type|size|other)\b",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Statement:
    """An instruction's text, with the address and the word that a listing printed beside it."""

    line: int
    text: str
    address: int | None = None
    low_half: int | None = None
    high_half: int | None = None

    @property
    def lacks_control(self) -> bool:
        """Whether a disassembler printed it, and without the hex that holds its control."""
        return self.address is not None and self.low_half is None and self.text[0] not in "[."


class Listing:
    """The statements of one kernel, and the statement that each label marks.

    `arch` is the one given, unless the text names a target that is only launched as that one.
    """

    def __init__(self, text: str, arch: Arch, source: str | None) -> None:
        if not isinstance(text, str):
            raise EncodingError(f"SASS text is a str, not {type(text).__name__}")
        self.statements: list[Statement] = []
        self.arch = arch
        self.labels: dict[str, int] = {}
        self._given = arch
        self._source = source
        self._function: str | None = None
        self._in_code = True
        for number, code, comments in self._lines(text):
            try:
                self._read(number, code, comments)
            except EncodingError as error:
                raise EncodingError(error.reason, source=source, line=number) from None

    def _lines(self, text: str) -> Iterator[tuple[int, str, list[str]]]:
        opened = None
        for number, line in enumerate(_NEWLINE.split(text.removeprefix("\ufeff")), start=1):
            if opened:
                if "*/" not in line:
                    continue
                line, opened = line.partition("*/")[2], None  # noqa: PLW2901
            comments = _COMMENT.findall(line) if "/" in line or "#" in line else []
            if comments and comments[-1].startswith("/*") and "*/" not in comments[-1][2:]:
                opened = number
            yield number, (_COMMENT.sub(" ", line) if comments else line).strip(), comments
        if opened:
            raise EncodingError("this comment is never closed", source=self._source, line=opened)

    def _read(self, number: int, code: str, comments: list[str]) -> None:
        if code and code[-1] != ";" and self._is_boilerplate(code):
            return
        if not self._in_code:
            return
        # Runs of spaces, and sheer length, are what makes a pattern backtrack for minutes.
        code = " ".join(code.split())
        if len(code) > _LONGEST_LINE:
            raise EncodingError(f"this line has over {_LONGEST_LINE} characters of code")
        while code[:1] != "[" and (label := _LABEL.match(code)):
            if label[1] in self.labels:
                raise EncodingError(f"label {label[1]} is defined twice")
            self.labels[label[1]] = len(self.statements)
            code = code[label.end() :]
        if code:
            self.statements.append(Statement(number, code))
        if comments and self.statements:
            self._annotate(self.statements[-1], comments, own_line=bool(code))

    def _is_boilerplate(self, code: str) -> bool:
        if target := _TARGET.match(code):
            named = ARCHS.get(f"sm_{int(target[1])}")
            if named is None or named.generation != self._given.generation:
                raise EncodingError(f"this listing is for sm_{target[1]}, not {self._given}")
            self.arch = named
        elif function := _FUNCTION.match(code):
            name = function[1] or function[2]
            if self._function:
                bare = any(each.lacks_control for each in self.statements)
                raise EncodingError(
                    f"a second kernel, {name}, starts here; assemble one at a time"
                    + (f". Besides, {NO_CONTROLS}; {PRINT_CONTROLS}" if bare else "")
                )
            self._function, self._in_code = name, True
        elif code.lower().split()[0] == ".section":
            self._in_code = False
        else:
            return bool(_BOILERPLATE.match(code))
        return True

    @staticmethod
    def _annotate(statement: Statement, comments: list[str], own_line: bool) -> None:
        for comment in comments:
            if own_line and (address := _ADDRESS.fullmatch(comment)):
                statement.address = int(address[1], 16)
            elif half := _HALF_WORD.fullmatch(comment):
                if own_line and statement.low_half is None:
                    statement.low_half = int(half[1], 16)
                elif statement.low_half is not None and statement.high_half is None:
                    statement.high_half = int(half[1], 16)
