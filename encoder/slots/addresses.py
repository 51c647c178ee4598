"""Slots for places in memory."""

from collections.abc import Mapping

from encoder.bits import Field
from encoder.errors import EncodingError
from encoder.operands import (
    RZ,
    UR,
    URZ,
    Address,
    Constant,
    R,
    WideAddress,
)
from encoder.registers import PhysicalRegister
from encoder.slots.base import NO_SELECTORS, NO_SIGNS, Modifiers, Selectors, Signs, Slot, Span
from encoder.slots.registers import RegisterField


class ConstantSlot(Slot[Constant]):
    """A place in a constant bank.

    `origin` is the zero register that nvdisasm prints in place of an offset of zero.
    `indexed` is the file of a register that it adds. `narrow` gives the bytes of a load that is
    less than a word, by modifier.
    """

    accepts = (Constant,)
    pattern = "c[bank][offset]"
    BANK = Field("constant bank", 54, 58)
    # Measured: nvdisasm rejects banks 18 to 23. It reads offsets from 0x8000 as negative, and so do
    # we, though with no register added they reach the upper half of the bank.
    BANKS = range(18)

    def __init__(
        self,
        name: str,
        *,
        low: int = 40,
        span: Span = 1,
        signs: Signs = NO_SIGNS,
        selectors: Selectors = NO_SELECTORS,
        indexed: type[R] | type[UR] | None = None,
        narrow: Mapping[str, int] | None = None,
        origin: str = "",
    ) -> None:
        super().__init__(name)
        self.offset = Field("constant offset", low, 53, signed=True, scale=1 << max(low - 38, 0))
        self.file = indexed
        self.base = RegisterField("register", 24, 31 if indexed is R else 29) if indexed else None
        self.narrow = narrow or {}
        self.selectors = selectors
        self.origin = origin
        self.signs = signs
        self._span = span
        self.fields = (self.offset, self.BANK, *signs.fields, *selectors.fields)
        self.fields += (self.base,) if self.base else ()

    def size(self, modifiers: Modifiers) -> int:
        narrow = (self.narrow[name] for name in modifiers if name in self.narrow)
        return next(narrow, 4 * self.span(modifiers))

    def fits(self, operand: Constant) -> bool:
        return isinstance(operand.base, UR) == (self.file is UR)

    def encode(self, operand: Constant, modifiers: Modifiers) -> int:
        size = self.size(modifiers)
        if operand.offset % size:
            raise EncodingError(f"constant offset {operand.offset:#x} is not a multiple of {size}")
        if operand.bank not in self.BANKS:
            raise EncodingError(f"constant bank {operand.bank:#x} is outside 0x0..0x11")
        word = self.offset.put(operand.offset) | self.BANK.put(operand.bank)
        if self.base and self.fits(operand) and operand.base != URZ:
            word |= self.base.put_register(operand.base)
        elif self.base or operand.base != RZ:
            raise EncodingError(f"{operand} cannot be indexed by {operand.base} here; use LDC")
        return word | self.signs.encode(operand) | self.selectors.encode(operand)

    def decode(self, word: int) -> Constant:
        base = self.file(self.base.get_index(word)) if self.file and self.base else RZ
        place = self.BANK.get(word), self.offset.get(word)
        return Constant(*place, *self.signs.decode(word), base, self.selectors.decode(word))

    def show(self, operand: Constant) -> str:
        bare = self.origin and operand.offset == 0 and operand.base == RZ
        return f"c[{operand.bank:#x}][{self.origin}]" if bare else str(operand)

    def registers(self, operand: Constant, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return operand.base.registers(1)


class AddressSlot(Slot[Address]):
    """A shared or local address, or with `span` 2 a global or generic one with no descriptor."""

    accepts = (Address,)
    pattern = "[Ra+offset]"
    SCALES = (1, 4, 8, 16)

    def __init__(
        self,
        name: str,
        at: int,
        offset: Field,
        *,
        span: int = 1,
        scale_at: int | None = None,
        uniform_at: int | None = None,
    ) -> None:
        super().__init__(name)
        self.base = RegisterField("address", at, at + 7)
        self.offset = offset
        self.scale = None if scale_at is None else Field("scale", scale_at, scale_at + 1)
        self._span = span
        self.uniform = (
            None if uniform_at is None else RegisterField("address", uniform_at, uniform_at + 5)
        )
        self.fields = (self.base, offset, *(each for each in (self.scale, self.uniform) if each))
        if self.uniform:
            self.pattern = "[Ra+URb+offset]"

    def fits(self, operand: Address) -> bool:
        return (operand.uniform is None) == (self.uniform is None)

    def encode(self, operand: Address, modifiers: Modifiers) -> int:
        word = self.base.put_register(operand.base, self.span(())) | self.offset.put(operand.offset)
        if not self.fits(operand):
            raise EncodingError(f"{operand} is not of the form {self.pattern}")
        if self.uniform and operand.uniform:
            word |= self.uniform.put_register(operand.uniform, self.span(()))
        # With no base, the hardware reads the field as an absolute address.
        if operand.base == RZ and ((operand.offset < 0 and not self.uniform) or operand.scale != 1):
            raise EncodingError(f"{operand} has no base, so it cannot be negative or scaled")
        if operand.scale == 1:
            return word
        if not self.scale or operand.scale not in self.SCALES:
            allowed = "use .X4, .X8 or .X16" if self.scale else "only LDS, STS and ATOMS scale"
            raise EncodingError(f"{operand} cannot be scaled by {operand.scale}; {allowed}")
        return word | self.scale.put(self.SCALES.index(operand.scale))

    def decode(self, word: int) -> Address:
        scale = self.SCALES[self.scale.get(word)] if self.scale else 1
        uniform = UR(self.uniform.get_index(word)) if self.uniform else None
        return Address(R(self.base.get_index(word)), self.offset.get(word), scale, uniform)

    def show(self, operand: Address) -> str:
        is_marked_wide = self.uniform and self.span(()) == 2
        return str(operand).replace("+UR", ".64+UR") if is_marked_wide else str(operand)

    def registers(self, operand: Address, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        span = self.span(())
        return operand.base.registers(span) + (
            operand.uniform.registers(span) if operand.uniform else ()
        )


class UniformAddressSlot(Slot[Address]):
    """An address of `span` words that is the same for a whole warp."""

    accepts = (Address,)
    pattern = "[URa+offset]"

    def __init__(self, name: str, at: int, offset: Field, span: int = 1) -> None:
        super().__init__(name)
        self._span = span
        self.uniform, self.offset = RegisterField("address", at, at + 5), offset
        self.fields = (self.uniform, offset)

    def encode(self, operand: Address, modifiers: Modifiers) -> int:
        if operand.base != RZ or operand.uniform is None:
            raise EncodingError(f"{operand} is not of the form {self.pattern}")
        word = self.uniform.put_register(operand.uniform, self.span(modifiers))
        return word | self.offset.put(operand.offset)

    def decode(self, word: int) -> Address:
        return Address(RZ, self.offset.get(word), 1, UR(self.uniform.get_index(word)))

    def registers(self, operand: Address, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return operand.uniform.registers(self.span(modifiers)) if operand.uniform else ()


class WideAddressSlot(Slot[WideAddress]):
    """A global address with a descriptor, which bit `selector` switches on.

    Bare text such as `[R2.64]` stands for the `implied` descriptor or, if one is not `required`,
    for none. `shown_at` is the bit that makes nvdisasm print the descriptor on SM86.
    """

    accepts = (WideAddress,)
    pattern = "desc[URd][Ra.64+offset]"

    def __init__(
        self,
        name: str,
        offset: Field,
        descriptor: RegisterField,
        *,
        selector: int,
        shown_at: int | None,
        implied: UR | None,
        required: bool,
        needs_base: bool = False,
    ) -> None:
        super().__init__(name)
        self.base = RegisterField("address", 24, 31)
        self.offset = offset
        self.descriptor = descriptor
        self.selector = Field("descriptor selector", selector, selector)
        self.shown = None if shown_at is None else Field("descriptor flag", shown_at, shown_at)
        self.implied = implied
        self.required = required
        self.needs_base = needs_base
        self.fields = (self.base, offset, descriptor, self.selector)
        self.fields += (self.shown,) if self.shown else ()

    def encode(self, operand: WideAddress, modifiers: Modifiers) -> int:
        word = self.base.put_register(operand.base, 2) | self.offset.put(operand.offset)
        if self.needs_base and operand.base == RZ:
            raise EncodingError(f"{operand} needs a register other than RZ")
        descriptor = operand.descriptor or self.implied
        if descriptor is None:
            if self.required:
                raise EncodingError(f"{operand} needs a descriptor; write desc[UR4]{operand}")
            return word | self.descriptor.mask
        if operand.hidden and not self.shown:
            raise EncodingError(f"only SM86 hides a descriptor; write desc[{descriptor}]")
        if self.shown and operand.descriptor and not operand.hidden:
            word |= self.shown.mask
        return word | self.descriptor.put_register(descriptor, 2) | self.selector.mask

    def decode(self, word: int) -> WideAddress:
        base, offset = R(self.base.get_index(word)), self.offset.get(word)
        descriptor = UR(self.descriptor.get_index(word))
        hidden = self.shown is not None and not self.shown.get(word)
        if not self.selector.get(word) or (hidden and descriptor == self.implied):
            return WideAddress(base, offset)
        return WideAddress(base, offset, descriptor, hidden)

    def registers(self, operand: WideAddress, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        descriptor = operand.descriptor or self.implied
        return operand.base.registers(2) + (descriptor.registers(2) if descriptor else ())
