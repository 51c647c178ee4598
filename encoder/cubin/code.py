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
from encoder.traits import Bulk, Space, Traits, Transfer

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
    is_specific: bool = False
    """Whether only an `a` or `f` build may hold it."""
    reallocates_registers: bool = False
    uses_tensor_maps: bool = False
    instruction_class: int = 1
    """What cuobjdump calls ISA_CLASS."""


def code_facts(program: Sequence[Instruction]) -> CodeFacts:
    placed = [(WORD_BYTES * at, each.traits) for at, each in enumerate(program)]
    named = (each.operand("barrier") for each in program if each.traits.barrier)
    barriers = [BARRIERS - 1 if isinstance(each, R) else int(each) for each in named]
    branches = (each for each in program if each.traits.transfer is Transfer.BRANCH)
    may_run = (each.traits for each in program if each.guard != ~PT)
    forms = {each.form for each in program}
    return CodeFacts(
        exits=tuple(place for place, traits in placed if traits.transfer is Transfer.EXIT),
        barriers=max(barriers, default=-1) + 1,
        shuffles=tuple(place for place, traits in placed if traits.shuffles),
        may_diverge=any(each.guard != PT for each in branches),
        uses_shared=any(map(_uses_shared, may_run)),
        is_specific=any(form.available.specific for form in forms),
        reallocates_registers=any(form.traits.sets_register_count for form in forms),
        uses_tensor_maps=any(form.traits.uses_tensor_map for form in forms),
        instruction_class=max((_instruction_class(form.traits) for form in forms), default=1),
    )


def _uses_shared(traits: Traits) -> bool:
    copies = traits.copies_async or traits.bulk not in (None, Bulk.PREFETCH)
    return traits.space is Space.SHARED or copies or traits.multiplies_async or traits.clears_shared


def _instruction_class(traits: Traits) -> int:
    """Measured, on kernels with one such instruction each."""
    if traits.multiplies_async:
        return 4
    if traits.fences_products or traits.waits_for_products:
        return 3
    is_second = traits.sets_register_count or traits.uses_tensor_map or traits.bulk is Bulk.LOAD
    return 2 if is_second else 1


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
