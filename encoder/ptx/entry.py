"""A whole program as one PTX entry."""

import re

from encoder.arch import SM86, get_arch
from encoder.binary import Binary
from encoder.errors import EncodingError
from encoder.instruction import as_portable
from encoder.ptx.constants import declare_parameter
from encoder.ptx.emitter import Emitter
from encoder.ptx.memory import wait_as_the_control_does
from encoder.ptx.registry import TRANSLATIONS
from encoder.ptx.scope import Scope, label
from encoder.text.program import format_at

# 7.0 is the first version that has sm_80.
_HEADER = (".version 7.0", ".target sm_80", ".address_size 64")
_IDENTIFIER = re.compile(r"[A-Za-z][\w$]*|[_$][\w$]+", re.ASCII)
_COMMENT_COLUMN = 48


def to_ptx(binary: Binary) -> str:
    """PTX with one entry, which takes the binary's parameters in order and naturally packed.

    Shared memory is declared in the entry, so a launch asks for none. Raises EncodingError for
    whatever has no exact translation.
    """
    if get_arch(binary.arch).generation != SM86.generation:
        raise EncodingError(f"only sm_8x code is translated to PTX, and this is {binary.arch}")
    if not _IDENTIFIER.fullmatch(binary.name):
        raise EncodingError(f"{binary.name!r} cannot name a PTX entry; use a C identifier")
    last = len(binary.parameters) - 1
    parameters = [
        _commented(declare_parameter(each, at) + ("," if at < last else ""), each.name)
        for at, each in enumerate(binary.parameters)
    ]
    scope = Scope(binary)
    targets = {*scope.branches.values()}
    body = []
    for index in range(len(scope.program)):
        if index in targets:
            body.append(f"{label(index)}:")
        body += _translate(scope, index)
    return "\n".join(
        [
            *_HEADER,
            "",
            f".visible .entry {binary.name}(",
            *parameters,
            ")",
            "{",
            *(f"    {statement}" for statement in scope.prologue()),
            "",
            *body,
            _commented("trap;", "Running off the end is a fault, where PTX would return."),
            "}\n",
        ]
    )


def _translate(scope: Scope, index: int) -> list[str]:
    ptx = Emitter(scope, index)
    text = format_at(ptx.instruction, index)
    try:
        as_portable(ptx.instruction)
        wait_as_the_control_does(ptx)
        TRANSLATIONS[ptx.instruction.mnemonic](ptx)
    except EncodingError as error:
        raise EncodingError(f"{text} has no exact PTX: {error.reason}", index=index) from None
    first, *rest = ptx.statements or [""]
    return [_commented(first, text), *(f"    {statement}" for statement in rest)]


def _commented(statement: str, comment: str) -> str:
    one_line = comment.encode("unicode_escape").decode()  # ptxas takes only ASCII.
    return f"    {statement:<{_COMMENT_COLUMN}} // {one_line}"
