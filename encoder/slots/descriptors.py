"""Slots for uniform registers that describe data: a cache policy, or the layout of matrices."""

from collections.abc import Collection

from encoder.bits import Field
from encoder.errors import EncodingError
from encoder.operands import UR, CachePolicy, MatrixDescriptors
from encoder.registers import PhysicalRegister
from encoder.slots.base import Modifiers, Slot
from encoder.slots.registers import RegisterField


class CachePolicySlot(Slot[CachePolicy]):
    """The pair of registers that `createpolicy` fills."""

    accepts = (CachePolicy,)
    pattern = "desc[URd]"
    _span = 2

    def __init__(self, name: str, field: RegisterField) -> None:
        super().__init__(name)
        self.field, self.fields = field, (field,)

    def encode(self, operand: CachePolicy, modifiers: Modifiers) -> int:
        return self.field.put_register(operand.base, 2)

    def decode(self, word: int) -> CachePolicy:
        return CachePolicy(UR(self.field.get_index(word)))

    def registers(self, operand: CachePolicy, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return operand.base.registers(2)


class MatrixDescriptorsSlot(Slot[MatrixDescriptors]):
    """Four registers, with some of the options that an operand may have.

    Measured: unless it `describes_a`, ptxas leaves the first two unset or keeps other values there.
    """

    accepts = (MatrixDescriptors,)
    pattern = "gdesc[URd]"
    _span = 4
    _OPTION_BITS = (72, 63, 61, 62)

    def __init__(
        self, name: str, field: RegisterField, options: Collection[str], *, describes_a: bool
    ) -> None:
        super().__init__(name)
        self.field, self.describes_a = field, describes_a
        self.options = {
            option: Field(option, at, at)
            for option, at in zip(MatrixDescriptors.OPTIONS, self._OPTION_BITS, strict=True)
            if option in options
        }
        self.fields = (field, *self.options.values())

    def encode(self, operand: MatrixDescriptors, modifiers: Modifiers) -> int:
        word = self.field.put_register(operand.base, 4)
        for option in operand.options:
            if option not in self.options:
                known = ", ".join(f".{each}" for each in self.options) or "none"
                raise EncodingError(f"{operand} cannot take .{option} here; it takes {known}")
            word |= self.options[option].mask
        return word

    def decode(self, word: int) -> MatrixDescriptors:
        options = (option for option, field in self.options.items() if field.get(word))
        return MatrixDescriptors(UR(self.field.get_index(word)), (*options,))

    def registers(
        self, operand: MatrixDescriptors, modifiers: Modifiers
    ) -> tuple[PhysicalRegister, ...]:
        return operand.base.registers(4)[0 if self.describes_a else 2 :]
