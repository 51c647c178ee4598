"""What a cubin has to declare about its code, and the padding that ends the code."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from encoder.arch import Arch
from encoder.arch.limits import BARRIERS
from encoder.bits import WORD_BYTES
from encoder.control import Control
from encoder.image import encode_program
from encoder.instruction import Instruction, instruction
from encoder.operands import PT, R, Relative
from encoder.traits import Space, Transfer

# Measured, all three.
TEXT_ALIGNMENT = 128
_FEWEST_NOPS = 8
_PADDING_CONTROL = Control(stall=0)


class CodeFacts(NamedTuple):
    """What a cubin declares about its code. Places are byte offsets into the code."""

    exits: tuple[int, ...]
    barriers: int = 0
    shuffles: tuple[int, ...] = ()
    may_diverge: bool = False
    uses_shared: bool = False


def code_facts(program: Sequence[Instruction]) -> CodeFacts:
    placed = [(WORD_BYTES * at, each.traits) for at, each in enumerate(program)]
    named = (each.operand("barrier") for each in program if each.traits.barrier)
    barriers = [BARRIERS - 1 if isinstance(each, R) else int(each) for each in named]
    branches = (each for each in program if each.traits.transfer is Transfer.BRANCH)
    may_run = (each.traits for each in program if each.guard != ~PT)
    return CodeFacts(
        exits=tuple(place for place, traits in placed if traits.transfer is Transfer.EXIT),
        barriers=max(barriers, default=-1) + 1,
        shuffles=tuple(place for place, traits in placed if traits.shuffles),
        may_diverge=any(each.guard != PT for each in branches),
        uses_shared=any(traits.space is Space.SHARED or traits.copies_async for traits in may_run),
    )


@cache
def _padding_words(arch: Arch) -> tuple[bytes, bytes]:
    trap = instruction("BRA", Relative(-WORD_BYTES), arch=arch).scheduled(_PADDING_CONTROL)
    nop = instruction("NOP", arch=arch).scheduled(_PADDING_CONTROL)
    return encode_program([trap]), encode_program([nop])


def padded(image: bytes, arch: Arch) -> bytes:
    """The code, then a branch to itself and 8 to 15 NOPs, as ptxas ends every kernel."""
    trap, nop = _padding_words(arch)
    text = image + trap + nop * _FEWEST_NOPS
    return text + nop * (-len(text) % TEXT_ALIGNMENT // WORD_BYTES)


def unpadded(text: bytes, arch: Arch) -> bytes:
    """The inverse of `padded`. Code that does not end in exactly that way is returned whole."""
    image = text.rpartition(_padding_words(arch)[0])[0]
    return image if padded(image, arch) == text else text
