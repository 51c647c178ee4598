"""The nine rules, which rewrite SM86 instructions for a target under the CUDA driver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from encoder.arch import PORTABLE, SM80, SM86, Arch
from encoder.arch.limits import RESERVED_REGISTERS
from encoder.binary import Binary
from encoder.errors import EncodingError
from encoder.image import registers_needed
from encoder.instruction import Code, Instruction, instruction
from encoder.lowering.classifying import LoweringRule, rule_of
from encoder.lowering.constants import ConstantMap
from encoder.operands import PT, RZ, UR, Address, Constant, Label, Operand, R, WideAddress
from encoder.table.addresses import DESCRIPTOR
from encoder.table.lookup import spelled_on
from encoder.traits import Space

_SUBSTITUTES = {"I2FP.F32.S32": "I2F", "I2FP.F32.U32": "I2F.U32"}
"""Measured: what ptxas uses on SM80, which lacks I2FP. These need a scoreboard."""


@dataclass(frozen=True)
class Choices:
    """Which forms of address lowering uses.

    Both default to what ptxas emits. The other forms decode, but have not been seen to run.
    """

    plain_addresses: bool = False
    scaled_shared: bool = False


class Rewriter:
    """Applies the rules to one program.

    SM8x needs only its constants moved and a descriptor, and SM80 another conversion. Every later
    target takes all the rules. SM90 could keep its constant operands, but this way an H100
    exercises what SM121 needs.
    """

    def __init__(self, binary: Binary, arch: Arch, choices: Choices) -> None:
        self.arch = arch
        self.choices = choices
        self._stays_on_sm8x = arch.generation == SM86.generation
        self.constants = ConstantMap(binary, arch)
        program = binary.instructions
        first_free = registers_needed(program) - RESERVED_REGISTERS
        self._first_spare = first_free + first_free % 2
        used = {r for each in set(program) for r in each.registers_read + each.registers_written}
        free = (
            UR(at) for at in range(DESCRIPTOR.index, 62, 2) if used.isdisjoint(UR(at).registers(2))
        )
        self._descriptor = next(free, None)
        self._needs_descriptor = False
        self._scaled: tuple[R, int] | None = None  # What the address spare holds now.
        self._follows_a_copy = False

    def rewrite(self, items: Sequence[Instruction | Label]) -> list[Instruction | Label]:
        lowered: list[Instruction | Label] = []
        index = 0
        for item in items:
            if isinstance(item, Label):
                lowered.append(item)
                self._scaled = None
                continue
            try:
                lowered += self._RULES[rule_of(item)](self, item)
            except EncodingError as error:
                raise EncodingError(
                    f"cannot lower to {self.arch}: {error.reason}", index=index
                ) from None
            if self._scaled and not {*item.registers_written}.isdisjoint(
                self._scaled[0].registers(1)
            ):
                self._scaled = None
            self._follows_a_copy, index = item.traits.copies_async, index + 1
        return [*self._prologue(), *lowered]

    def add_descriptor(self, program: Sequence[Instruction]) -> list[Instruction]:
        """Gives the global accesses a descriptor, and changes nothing else."""
        described = [self._described(each) for each in program]
        return [*self._prologue(), *described]

    def _described(self, old: Instruction) -> Instruction:
        if old.traits.copies_async:
            source = self._global(old.operand("address"), implied=None)
            return self._like(old, [old.operand("target"), source])
        return self._like(old, self._with_descriptor(old))

    def _prologue(self) -> list[Instruction]:
        if not self._needs_descriptor or self._descriptor is None:
            return []
        place = Constant(0, self.arch.descriptor_offset)
        load = instruction("ULDC.64", self._descriptor, place, arch=PORTABLE)
        return [self._like(load, load.operands)]

    def _make(self, opcode: str, *operands: Operand) -> Instruction:
        return instruction(opcode, *operands, arch=self.arch)

    def _like(
        self, old: Instruction, operands: Sequence[Operand], opcode: str | None = None
    ) -> Instruction:
        """The target's instruction for the same operation, with the same guard and control."""
        opcode = opcode or self._spelled(old)
        return self._make(opcode, *operands).when(old.guard).scheduled(old.control)

    def _spelled(self, old: Instruction) -> str:
        own = ".".join((old.mnemonic, *old.modifiers))
        if self.arch is SM80 and own in _SUBSTITUTES:
            return _SUBSTITUTES[own]
        return spelled_on(self.arch, old.form, old.modifiers)

    def _spare(self, offset: int) -> R:
        """A register beyond the program's own. 0 and 1 hold a constant, and 2 a shared address."""
        if self._first_spare + (offset or 1) > 254 - RESERVED_REGISTERS:
            raise EncodingError("it needs a spare register, and the program leaves none")
        return R(self._first_spare + offset)

    def _global(self, address: Address | WideAddress, implied: UR | None = DESCRIPTOR) -> Operand:
        if isinstance(address, WideAddress) and (own := address.descriptor or implied):
            descriptor = own
        elif self.choices.plain_addresses:
            return address
        elif self._descriptor is None:
            raise EncodingError("it needs two uniform registers, and the program leaves none")
        else:
            descriptor, self._needs_descriptor = self._descriptor, True
        return WideAddress(address.base, address.offset, descriptor, hidden=self._stays_on_sm8x)

    def _with_descriptor(self, old: Instruction) -> list[Operand]:
        is_global = old.traits.space is Space.GLOBAL
        return [
            self._global(each) if is_global and isinstance(each, Address | WideAddress) else each
            for each in old.operands
        ]

    def _relocated(self, old: Instruction) -> tuple[list[Operand], int, int]:
        """The operands with the constant moved, its position among them, and its words."""
        at, constant = next(
            (at, each) for at, each in enumerate(old.operands) if isinstance(each, Constant)
        )
        operands, words = list(old.operands), old.form.slots[at].span(old.modifiers)
        operands[at] = self.constants.relocate(constant, words)
        return operands, at, words

    def _past_reserve(self, address: Address) -> Address:
        return replace(address, offset=address.offset + self.arch.reserved_shared_bytes)

    # The rules

    def _same(self, old: Instruction) -> Code:
        yield self._like(old, self._with_descriptor(old))

    def _constant_move(self, old: Instruction) -> Code:
        opcode = "LDC" if old.traits.moves and not self._stays_on_sm8x else None
        yield self._like(old, self._relocated(old)[0], opcode)

    def _constant_operand(self, old: Instruction) -> Code:
        operands, at, words = self._relocated(old)
        if self._stays_on_sm8x:
            yield self._like(old, operands)
            return
        constant, spare = operands[at], self._spare(0)
        assert isinstance(constant, Constant)
        yield self._make("LDC.64" if words == 2 else "LDC", spare, Constant(0, constant.offset))
        operands[at] = replace(spare, sign=constant.sign, absolute=constant.absolute)
        yield from self._same(old._replace(operands=tuple(operands)))

    def _shared(self, old: Instruction) -> Code:
        address: Address = old.operand("address")
        if address.scale != 1 and not (self._stays_on_sm8x or self.choices.scaled_shared):
            if self._scaled != (address.base, address.scale):
                yield self._make("IMAD.U32", self._spare(2), address.base, address.scale, RZ)
                self._scaled = address.base, address.scale
            address = Address(self._spare(2), address.offset)
        yield self._like(old, old.with_operand("address", self._past_reserve(address)).operands)

    def _async_copy(self, old: Instruction) -> Code:
        if not self._follows_a_copy:
            # ptxas often puts three of these before a run of copies, for reasons unknown.
            yield from [self._make("LDS", RZ, Address(RZ)).when(~PT)] * 3
        target, source = old.operand("target"), old.operand("address")
        yield self._like(old, [self._past_reserve(target), self._global(source, implied=None)])

    def _branch(self, old: Instruction) -> Code:
        """The target's own form splits the distance, once the labels are resolved again."""
        if not isinstance(old.operand("target"), Label):
            raise EncodingError("this branch leaves the program")
        yield self._like(old, old.operands)

    _RULES = {  # noqa: RUF012
        LoweringRule.SAME: _same,
        LoweringRule.CONSTANT_MOVE: _constant_move,
        LoweringRule.CONSTANT_MULTIPLY_ADD: _constant_operand,
        LoweringRule.CONSTANT_MULTIPLY_ADD_WIDE: _constant_operand,
        LoweringRule.SHARED: _shared,
        LoweringRule.SHARED_MATRIX: _shared,
        LoweringRule.ASYNC_COPY: _async_copy,
        LoweringRule.REDUCTION: _same,  # `_like` gives it the target's name and bits.
        LoweringRule.BRANCH: _branch,
    }
