"""Slots for places in memory."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Self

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
        index_width: int = 8,
    ) -> None:
        super().__init__(name)
        self.offset = Field("constant offset", low, 53, signed=True, scale=1 << max(low - 38, 0))
        self.file = indexed
        self.base = RegisterField("register", 24, 23 + index_width) if indexed else None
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
    """A shared or local address, or with `span` 2 a global or generic one with no descriptor.

    `uniform` is the field of a register that it adds. Where bit `wide_at` is clear, only that one
    has two words, and the base is an unsigned offset from it.
    """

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
        uniform: RegisterField | None = None,
        wide_at: int | None = None,
        narrow_without_base: bool = False,
        needs_base: bool = False,
    ) -> None:
        super().__init__(name)
        self.base = RegisterField("address", at, at + 7)
        self.offset = offset
        self.scale = None if scale_at is None else Field("scale", scale_at, scale_at + 1)
        self._span = span
        self.uniform = uniform
        self.narrow_without_base = narrow_without_base
        self.needs_base = needs_base
        self.wide = None if wide_at is None else Field("address width", wide_at, wide_at)
        self.fields = (self.base, offset, *filter(None, (self.scale, uniform, self.wide)))
        if self.uniform:
            self.pattern = "[Ra+URb+offset]"

    def fits(self, operand: Address) -> bool:
        return (operand.uniform is None) == (self.uniform is None)

    def _base_span(self, operand: Address) -> int:
        return 1 if operand.is_narrow else self.span(())

    def encode(self, operand: Address, modifiers: Modifiers) -> int:
        word = self.base.put_register(operand.base, self._base_span(operand))
        word |= self.offset.put(operand.offset)
        if not self.fits(operand) or (operand.is_narrow and not self.wide):
            raise EncodingError(f"{operand} is not of the form {self.pattern}")
        if operand.base == RZ and self.needs_base:
            raise EncodingError(f"{operand} needs a register other than RZ")
        if operand.base == RZ and operand.is_narrow != self.narrow_without_base:
            right = replace(operand, is_narrow=self.narrow_without_base)
            raise EncodingError(f"{operand} is written {right} on this architecture")
        if self.wide and not operand.is_narrow:
            word |= self.wide.mask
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
        base, is_narrow = R(self.base.get_index(word)), bool(self.wide and not self.wide.get(word))
        return Address(base, self.offset.get(word), scale, uniform, is_narrow)

    def show(self, operand: Address) -> str:
        is_marked_wide = self.uniform and self._base_span(operand) == 2
        return str(operand).replace("+UR", ".64+UR") if is_marked_wide else str(operand)

    def registers(self, operand: Address, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        added = operand.uniform.registers(self.span(())) if operand.uniform else ()
        return operand.base.registers(self._base_span(operand)) + added


class UniformAddressSlot(Slot[Address]):
    """An address in `span` uniform registers, with an offset if the word has room for one."""

    accepts = (Address,)

    def __init__(
        self,
        name: str,
        uniform: RegisterField,
        offset: Field | None = None,
        span: Span = 1,
        *,
        needs_base: bool = False,
    ) -> None:
        super().__init__(name)
        self.needs_base = needs_base
        self._span = span
        self.uniform, self.offset = uniform, offset
        self.fields = (uniform, offset) if offset else (uniform,)
        self.pattern = "[URa+offset]" if offset else "[URa]"

    def encode(self, operand: Address, modifiers: Modifiers) -> int:
        bare = Address(RZ, operand.offset if self.offset else 0, uniform=operand.uniform)
        if operand.uniform is None or operand != bare:
            raise EncodingError(f"{operand} is not of the form {self.pattern}")
        if self.needs_base and operand.uniform == URZ:
            raise EncodingError(f"{operand} needs a register other than URZ")
        word = self.uniform.put_register(operand.uniform, self.span(modifiers))
        return word | self.offset.put(operand.offset) if self.offset else word

    def decode(self, word: int) -> Address:
        offset = self.offset.get(word) if self.offset else 0
        return Address(RZ, offset, 1, UR(self.uniform.get_index(word)))

    def registers(self, operand: Address, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return operand.uniform.registers(self.span(modifiers)) if operand.uniform else ()


class AddressPairSlot(Slot[WideAddress]):
    """Two shared addresses in a pair of registers: that of the data, then that of an mbarrier.

    ptxas adds no offset, so which of them one would move is not known.
    """

    accepts = (WideAddress,)
    pattern = "[Ra.64]"
    base = RegisterField("address", 24, 31)
    fields = (base,)
    _span = 2

    def encode(self, operand: WideAddress, modifiers: Modifiers) -> int:
        if operand != WideAddress(operand.base) or operand.base == RZ:
            raise EncodingError(f"{operand} is not of the form {self.pattern}")
        return self.base.put_register(operand.base, 2)

    def decode(self, word: int) -> WideAddress:
        return WideAddress(R(self.base.get_index(word)))

    def registers(self, operand: WideAddress, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return operand.base.registers(2)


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
            return word | self._without_descriptor()
        if operand.hidden and not self.shown:
            raise EncodingError(f"only SM86 hides a descriptor; write desc[{descriptor}]")
        if self.shown and operand.descriptor and not operand.hidden:
            word |= self.shown.mask
        return word | self._with_descriptor(descriptor) | self.selector.mask

    def _without_descriptor(self) -> int:
        return self.descriptor.mask

    def _with_descriptor(self, descriptor: UR) -> int:
        return self.descriptor.put_register(descriptor, 2)

    def _descriptor_in(self, word: int) -> UR:
        return UR(self.descriptor.get_index(word))

    def decode(self, word: int) -> WideAddress:
        base, offset = R(self.base.get_index(word)), self.offset.get(word)
        descriptor = self._descriptor_in(word)
        hidden = self.shown is not None and not self.shown.get(word)
        if not self.selector.get(word) or (hidden and descriptor == self.implied):
            return WideAddress(base, offset)
        return WideAddress(base, offset, descriptor, hidden)

    def registers(self, operand: WideAddress, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        descriptor = operand.descriptor or self.implied
        return operand.base.registers(2) + (descriptor.registers(2) if descriptor else ())


class PairedDescriptorSlot(WideAddressSlot):
    """The source of a copy whose `target` adds a uniform register.

    The word has room for one such register, so a descriptor can only be the next after that.
    """

    depends_on = "target"
    only_descriptor: UR | None = None

    def __init__(
        self, offset: Field, uniform: RegisterField, *, selector: int, shown_at: int | None
    ) -> None:
        super().__init__(
            "address", offset, uniform, selector=selector, shown_at=shown_at, implied=None,
            required=False,
        )  # fmt: skip
        self.fields = tuple(each for each in self.fields if each is not uniform)

    def given(self, other: Address) -> Self:
        settled = copy(self)
        if other.uniform and other.uniform.index + 1 < self.descriptor.highest:
            settled.only_descriptor = other.uniform + 1
        return settled

    def _without_descriptor(self) -> int:
        return 0

    def _with_descriptor(self, descriptor: UR) -> int:
        if descriptor != self.only_descriptor:
            raise EncodingError(
                f"descriptor {descriptor} must follow the target's uniform register"
            )
        return 0

    def _descriptor_in(self, word: int) -> UR:
        return super()._descriptor_in(word) + 1

    def registers(self, operand: WideAddress, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        descriptor = operand.descriptor.registers(1) if operand.descriptor else ()
        return operand.base.registers(2) + descriptor
