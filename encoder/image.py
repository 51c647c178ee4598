"""Whole programs as bytes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from encoder.arch import SM86, Arch
from encoder.arch.limits import RESERVED_REGISTERS
from encoder.bits import WORD_BYTES
from encoder.errors import EncodingError
from encoder.form import OPCODE
from encoder.instruction import Instruction, decode
from encoder.operands import PT, RZ, UR, Constant, Label, R, Relative
from encoder.table import forms
from encoder.telemetry import EncodingTelemetry
from encoder.traits import Traits


def encoding_telemetry(program: Sequence[Instruction]) -> EncodingTelemetry:
    uses = Counter(instruction.form for instruction in program)
    return EncodingTelemetry(
        instructions=len(program),
        bytes=WORD_BYTES * len(program),
        fields=sum(count * len(form.fields) for form, count in uses.items()),
        bits=sum(count * form.field_mask.bit_count() for form, count in uses.items()),
        highest_bit=max((form.field_mask.bit_length() - 1 for form in uses), default=0),
    )


def resolve_labels(items: Iterable[Instruction | Label]) -> list[Instruction]:
    """Drop the labels and turn the branches to them into distances."""
    program: list[Instruction] = []
    places: dict[Label, int] = {}
    for item in items:
        if not isinstance(item, Label):
            program.append(item)
        elif places.setdefault(item, len(program)) != len(program):
            raise EncodingError(f"label {item.name} is defined twice", index=len(program))
    for index, instruction in enumerate(program if places else ()):
        if instruction.form.has_target and instruction.operand("target") in places:
            program[index] = branch_to(instruction, index, places[instruction.operand("target")])
    return program


def with_labels(program: Sequence[Instruction]) -> list[Instruction | Label]:
    """Undoes `resolve_labels`, so that instructions can be added. A stray branch stays as is."""
    targets = [branch_target(each, index) for index, each in enumerate(program)]
    inside = sorted({at for at in targets if at is not None and 0 <= at <= len(program)})
    labels = {at: Label(f".L_x_{count}") for count, at in enumerate(inside)}
    items: list[Instruction | Label] = []
    for index, (each, target) in enumerate(zip(program, targets, strict=True)):
        items += [labels[index]] if index in labels else []
        items.append(each.with_operand("target", labels[target]) if target in labels else each)
    return items + ([labels[len(program)]] if len(program) in labels else [])


def branch_to(branch: Instruction, index: int, target: int) -> Instruction:
    """The branch at `index`, aimed at the instruction at `target`."""
    return branch.with_operand("target", Relative(WORD_BYTES * (target - index - 1)))


def branch_target(instruction: Instruction, index: int) -> int | None:
    """The index that the instruction at `index` names, if it has a target."""
    if not instruction.form.has_target:
        return None
    target: Relative = instruction.operand("target")
    return index + 1 + target.offset // WORD_BYTES


def encode_program(items: Iterable[Instruction | Label]) -> bytes:
    program = resolve_labels(items)
    image = bytearray()
    for index, instruction in enumerate(program):
        try:
            image += instruction.encode().to_bytes(WORD_BYTES, "little")
        except EncodingError as error:
            done = encoding_telemetry(program[:index])
            raise EncodingError(error.reason, index=index, telemetry=done) from None
    return bytes(image)


def words(image: bytes) -> Iterator[int]:
    if not isinstance(image, bytes | bytearray | memoryview):
        raise EncodingError(f"an image is bytes, not {type(image).__name__}")
    if image[:4] == b"\x7fELF":
        raise EncodingError("this is an ELF file, such as a cubin, and not raw instruction words")
    if len(image) % WORD_BYTES:
        raise EncodingError(
            f"the image has {len(image)} bytes, which is not a whole number of 16-byte instructions"
        )
    for start in range(0, len(image), WORD_BYTES):
        yield int.from_bytes(image[start : start + WORD_BYTES], "little")


def decode_program(image: bytes, arch: Arch = SM86) -> list[Instruction]:
    program = []
    for index, word in enumerate(words(image)):
        try:
            program.append(decode(word, arch))
        except EncodingError as error:
            raise EncodingError(error.reason, index=index) from None
    return program


def instructions_with(
    image: bytes, arch: Arch, wanted: Callable[[Traits], bool]
) -> Iterator[tuple[int, Instruction]]:
    """Those whose traits are wanted, with their indices. Unknown words are passed over."""
    opcodes = {form.opcode for form in forms(arch) if wanted(form.traits)}
    for index, word in enumerate(words(image)):
        if OPCODE.get(word) in opcodes:
            with suppress(EncodingError):
                if wanted((each := decode(word, arch)).traits):
                    yield index, each


def _number_moved(each: Instruction) -> int | None:
    """The number that the instruction always puts in its register, if it is such a move."""
    if not each.traits.loads_immediates or each.guard != PT:
        return None
    match each.operands[1:]:
        case (int(number),) | (R(index=RZ.index), R(index=RZ.index), int(number)):
            return number
    return None


def constants_read(code: bytes, arch: Arch) -> set[tuple[int, int | None]]:
    """The bank and offset of each constant operand. The offset is None if it is computed.

    ptxas often moves a fixed offset into a register first. That counts as fixed if no branch can
    come between. An unknown word is passed over: the emulator refuses it, and a GPU gets the file.
    """
    known: dict[int, Instruction] = {}
    for word in set(words(code)):
        with suppress(EncodingError):
            known[word] = decode(word, arch)
    program = [known.get(word) for word in words(code)]
    targets = {branch_target(each, index) for index, each in enumerate(program) if each}

    def value_before(index: int, register: R | UR) -> int | None:
        while index and index not in targets and (each := program[index - 1]):
            if register.registers(1)[0] in each.registers_written:
                return _number_moved(each)
            index -= 1
        return None

    reads = set()
    for index, each in enumerate(program):
        for operand in each.operands if each else ():
            if isinstance(operand, Constant):
                added = 0 if operand.base == RZ else value_before(index, operand.base)
                if added is None and operand.bank == 0 and operand.position < arch.parameter_base:
                    added = 0  # The driver's words for each size of cluster. The first is for none.
                reads.add((operand.bank, None if added is None else added + operand.position))
    return reads


def registers_needed(program: Iterable[Instruction]) -> int:
    """The register count that a launch must declare."""
    operations = {(i.form, i.modifiers, i.operands): i for i in program}.values()
    used = {each for i in operations for each in i.registers_read + i.registers_written}
    return max((each.index for each in used if each.is_general), default=0) + 1 + RESERVED_REGISTERS
