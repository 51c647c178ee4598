"""The scheduling fields that every instruction carries, and their text column."""

import re
from functools import lru_cache
from typing import NamedTuple

from encoder.bits import Field
from encoder.errors import EncodingError

SCOREBOARDS = range(6)
MAX_STALL = 15
_NO_SCOREBOARD = 7

_STALL = Field("stall", 105, 108)
_STAY = Field("yield", 109, 109)
_WRITE = Field("write scoreboard", 110, 112)
_READ = Field("read scoreboard", 113, 115)
_WAIT = Field("wait mask", 116, 121)
_REUSE = Field("reuse flags", 122, 125)
CONTROL_FIELDS = (_STALL, _STAY, _WRITE, _READ, _WAIT, _REUSE)
CONTROL_MASK = sum(field.mask for field in CONTROL_FIELDS)

FOURTH_REUSE = 0b1000
"""The reuse flag of a source beyond A, B and C. Some forms keep it outside the control field."""
HINT_FLAGS = 0b0101
"""Measured: cuBLAS sets these reuse flags on some instructions that have no operand to reuse."""

_COLUMN = re.compile(r"\[B([-\d]{6}):R([-\d]):W([-\d]):([-Y]):S(\d{1,3})(:H)?\]")


class Control(NamedTuple):
    """How long to stall after issue, and which scoreboards to count up or wait on.

    `yields` is the `Y` of the text column and means that bit 109 is *clear*, as in CuAssembler.
    The specification calls that value `Continue`. The default is its safe control.

    `hint` is the column's `H`: bits 122 and 124 where they cannot mean `.reuse`. What they do
    there is not known.
    """

    stall: int = MAX_STALL
    yields: bool = True
    write: int | None = None
    read: int | None = None
    wait: int = 0
    reuse: int = 0
    hint: bool = False

    @property
    def waited(self) -> tuple[int, ...]:
        return tuple(board for board in SCOREBOARDS if self.wait >> board & 1)

    def __str__(self) -> str:
        waits = "".join(str(board) if self.wait >> board & 1 else "-" for board in SCOREBOARDS)
        read = "-" if self.read is None else self.read
        write = "-" if self.write is None else self.write
        yields, hint = "Y" if self.yields else "-", ":H" if self.hint else ""
        return f"[B{waits}:R{read}:W{write}:{yields}:S{self.stall:02}{hint}]"


SAFE = Control()


@lru_cache(maxsize=1 << 14)
def control_problem(control: Control) -> str | None:
    """Why no instruction can carry this control, if none can."""
    if not 0 <= control.stall <= MAX_STALL:
        return f"stall {control.stall} is outside 0..{MAX_STALL}"
    for name, board in (("write", control.write), ("read", control.read)):
        if board is not None and board not in SCOREBOARDS:
            return f"{name} scoreboard {board} is outside 0..5"
    # Measured: nvdisasm rejects these on every architecture.
    if not control.yields and not 1 <= control.stall <= 11:
        return f"stall {control.stall} needs the yield flag Y; without it the range is 1..11"
    if control.hint and not control.stall:
        return "the hint H needs a stall of 1 or more"
    # With both, nvdisasm rejects some words and hides the flags of the rest.
    if control.yields and control.reuse:
        return "an operand marked .reuse needs a control without the yield flag Y"
    return None


@lru_cache(maxsize=1 << 14)
def encode_control(control: Control) -> int:
    if problem := control_problem(control):
        raise EncodingError(problem)
    return (
        _STALL.put(control.stall)
        | _STAY.put(not control.yields)
        | _WRITE.put(_NO_SCOREBOARD if control.write is None else control.write)
        | _READ.put(_NO_SCOREBOARD if control.read is None else control.read)
        | _WAIT.put(control.wait)
        | _REUSE.put(HINT_FLAGS if control.hint else control.reuse)
    )


def decode_control(word: int) -> Control:
    """Read the fields as they are, legal or not, so that the hazard check can report them."""
    return _decode(word & CONTROL_MASK)


@lru_cache(maxsize=1 << 14)
def _decode(word: int) -> Control:
    write, read = _WRITE.get(word), _READ.get(word)
    return Control(
        _STALL.get(word),
        not _STAY.get(word),
        None if write == _NO_SCOREBOARD else write,
        None if read == _NO_SCOREBOARD else read,
        _WAIT.get(word),
        _REUSE.get(word),
    )


@lru_cache(maxsize=1 << 14)
def parse_control(column: str) -> Control:
    match = _COLUMN.fullmatch("".join(column.upper().split()))
    if not match:
        raise EncodingError(f"control {column} is not of the form [B0-----:R-:W1:Y:S04]")
    waits, read, write, yields, stall, hint = match.groups()
    wait = 0
    for board, mark in enumerate(waits):
        if mark == str(board):
            wait |= 1 << board
        elif mark != "-":
            raise EncodingError(f"wait mask B{waits} has {mark} where only {board} or - can stand")
    return Control(
        int(stall),
        yields == "Y",
        None if write == "-" else int(write),
        None if read == "-" else int(read),
        wait,
        hint=bool(hint),
    )
