"""The PTX that `-lineinfo` leaves in a cubin, as statements. Only what ptxas took is ever there."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from encoder.cubin import elf

_SECTION = ".nv_debug_ptx_txt"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*\.(?:loc|file)\b[^\n]*", re.DOTALL | re.M)
_HEADING = re.compile(r"\.(?:entry|func)\b\s*(?:\([^()]*\)\s*)?([\w$]+)[^;{]{0,65536}+\{")
NAME = re.compile(r"(?<![\w.$%])[A-Za-z_$%][\w$]*")
_BRACE = re.compile(r"[{}]")
_STATEMENT = re.compile(
    r"[\s{}]*+(?P<labels>(?:[\w$%]++\s*+:(?!:)[\s{}]*+)*+)(?P<guard>@!?[\w$%]+\s+)?"
    r"(?P<opcode>[\w.:]*+)(?P<operands>[^;]*+)(?:;|\Z)"
)
_OUTER_COMMA = re.compile(r",(?![^{}()]{0,4096}+[})])")


class PtxStatement(NamedTuple):
    """An instruction or a declaration. Those of one basic block have the same `block`."""

    line: int
    block: int
    opcode: tuple[str, ...]
    """Its parts, such as `ld`, `shared` and `u32`. A declaration's first is empty."""
    operands: tuple[str, ...]


class _Scopes:
    """Gives a register that is declared inside braces a name of its own, as each `%tmp` needs."""

    def __init__(self) -> None:
        self._names: list[dict[str, str]] = [{}]

    def operands_of(self, statement: re.Match[str]) -> str:
        for brace in _BRACE.findall(statement.string, statement.start(), statement.start("opcode")):
            if brace == "{":
                self._names.append(self._names[-1])
            elif len(self._names) > 1:
                self._names.pop()
        text = statement["operands"]
        if len(self._names) > 1 and statement["opcode"].startswith(".reg"):
            own = {name: f"{name}${statement.start()}" for name in NAME.findall(text)}
            self._names[-1] = self._names[-1] | own
        names = self._names[-1]
        return NAME.sub(lambda name: names.get(name[0], name[0]), text) if names else text


class EmbeddedPtx:
    """It is empty if the cubin has none. Lines are numbered as in its line table."""

    def __init__(self, file: elf.Elf) -> None:
        section = file.find(_SECTION)
        self._data = section.data if section else b""

    @cached_property
    def _text(self) -> str:
        text = self._data.replace(b"\0", b"\n").decode(errors="replace")
        return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)

    @cached_property
    def _bodies(self) -> dict[str, tuple[int, int]]:
        """Where each function's body starts and ends."""
        bodies, end = {}, 0
        while heading := _HEADING.search(self._text, end):
            depth, end = 1, len(self._text)
            for brace in _BRACE.finditer(self._text, heading.end()):
                if not (depth := depth + (1 if brace[0] == "{" else -1)):
                    end = brace.start()
                    break
            bodies[heading[1]] = heading.end(), end
        return bodies

    def body_of(self, function: str) -> list[PtxStatement]:
        return [*self._statements(*self._bodies.get(function, (0, 0)))]

    def text_of(self, function: str) -> str:
        return self._text[slice(*self._bodies.get(function, (0, 0)))]

    def outside_functions(self) -> str:
        edges = [0, *(edge for body in self._bodies.values() for edge in body), len(self._text)]
        return "\n".join(self._text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))

    def _statements(self, start: int, end: int) -> Iterator[PtxStatement]:
        line, block = self._text.count("\n", 0, start) + 1, 0
        scopes = _Scopes()
        for each in _STATEMENT.finditer(self._text, start, end):
            line += self._text.count("\n", start, each.start("opcode"))
            start, opcode = each.start("opcode"), (*each["opcode"].split("."),)
            block += bool(each["labels"])
            operands = (part.strip() for part in _OUTER_COMMA.split(scopes.operands_of(each)))
            yield PtxStatement(line, block, opcode, (*operands,))
            block += opcode[0] in ("bra", "brx", "ret", "exit")
