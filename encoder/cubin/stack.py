"""How much local memory a kernel's threads get."""

from encoder.arch import Arch
from encoder.arch.limits import MAX_LOCAL_BYTES
from encoder.cubin import elf
from encoder.cubin.attributes import SYMBOL_RECORD, Attribute, parse_records
from encoder.cubin.linking import Linked
from encoder.errors import EncodingError
from encoder.image import instructions_with
from encoder.operands import R
from encoder.traits import Space

_UNKNOWN = 0xFFFFFFFF
_DEFAULT_BYTES = 1024
"""Assumed: what the driver gives a thread unless cudaLimitStackSize is raised."""
(_STACK_POINTER,) = R(1).registers(1)


def read_stack_bytes(file: elf.Elf, symbol: int, linked: Linked, arch: Arch) -> int:
    """For the kernel that has that symbol."""
    functions, records = linked.functions, parse_records(file.section(".nv.info"))

    def sizes(attribute: Attribute) -> dict[int, int]:
        return {each[0]: each[1] for each in records.unpacked(attribute, SYMBOL_RECORD)}

    frames, texts = sizes(Attribute.FRAME_SIZE), {file.index(each.text) for each in functions}
    own = frames.pop(symbol, 0)
    callees = [size for owner, size in frames.items() if file.symbol(owner).section in texts]
    stack = sizes(Attribute.MINIMUM_STACK_SIZE).get(symbol, own)
    # Of a recursion, ptxas 12.4 says that it cannot tell, and 13.0 leaves it out of the total.
    if stack == _UNKNOWN or stack < own + max(callees, default=0):
        stack = own + _DEFAULT_BYTES
    if functions[1:]:  # In a debug build, the total leaves out calls through pointers too.
        stack = max(stack, own + sum(callees) + _DEFAULT_BYTES)
    elif _leaves_its_frame(linked, arch, has_frame=own > 0):
        stack = max(stack, own + _DEFAULT_BYTES)
    if stack > MAX_LOCAL_BYTES:
        raise EncodingError(
            f"{functions[0].name} has {stack} bytes of local memory; the limit is {MAX_LOCAL_BYTES}"
        )
    return stack


def _leaves_its_frame(linked: Linked, arch: Arch, *, has_frame: bool) -> bool:
    """Whether the stack pointer moves again after it is set up.

    Nothing that a cubin declares shows an `alloca`, nor from SM90 on a recursion.
    """
    local = instructions_with(linked.image, arch, lambda traits: traits.space is Space.LOCAL)
    if not any(local) and (0, arch.local_window_offset) not in linked.constants_read:
        return False  # With no use for a stack, hand-written code may keep anything in R1.
    program = (each for _, each in instructions_with(linked.image, arch, lambda _: True))
    return sum(_STACK_POINTER in each.registers_written for each in program) > 1 + has_frame
