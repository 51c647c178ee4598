"""The tensor core: D = A B + C, for a whole warp. A shape such as 16816 is m, n and k.

A sparse product (SP) holds half of A, and its `metadata` says where those elements belong. A
scaled one (SF) has a factor for each run of k, in each row of A and each column of B.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from encoder.arch import Arch
from encoder.arch.availability import (
    BEFORE_SM100,
    EVERYWHERE,
    FROM_SM100,
    NATIVE,
    SM8X,
    Availability,
)
from encoder.bits import SplitField, bits
from encoder.control import FOURTH_REUSE
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import UP
from encoder.slots import (
    AnySlot,
    IntegerSlot,
    InvertedPredicateSlot,
    RegisterSlot,
    Selectors,
    SplitUniformSlot,
)
from encoder.table.layout import ROUNDING, D, Source, arithmetic, destination
from encoder.traits import Traits

_MULTIPLIES = Traits(tensor=True, needs_whole_warp=True)
_SCALED = 1 << 10
"""In place of the opcode's bit 9."""


class _MmaShape(NamedTuple):
    """`spans` are the registers of A, of B, and of C if its elements have 32 bits."""

    name: str
    spans: tuple[int, int, int]
    fixed: int
    available: Availability = NATIVE

    @property
    def is_sparse(self) -> bool:
        return self.name.startswith("SP.")

    def unit(self, arch: Arch, of_floats: bool) -> Unit:
        """Measured: the time goes with the size of A, but on Blackwell with its type alone."""
        if arch.sm >= 100:
            return Unit.TENSOR if of_floats else Unit.SHORT_TENSOR
        return {1: Unit.SMALL_TENSOR, 2: Unit.SHORT_TENSOR, 4: Unit.TENSOR}[self.spans[0]]

    def modifiers(self, arch: Arch) -> list[Modifier]:
        if not self.is_sparse:
            return [always(self.name, "shape")]
        # Measured: from Blackwell on, ptxas sorts most metadata that may not be in order.
        order = always("", "metadata", implied="ANY_ORDER" if arch.sm < 100 else "ORDERED")
        return [always("SP"), order, always(self.name.removeprefix("SP."), "shape")]


def _fragments(
    arch: Arch, shape: _MmaShape, in_halves: bool, ordered: bool
) -> list[AnySlot | Source]:
    a, b, c = shape.spans
    c = c // 2 if in_halves else c
    row, column = (Selectors({name if ordered else "": 0}) for name in ("ROW", "COL"))
    return [
        destination(c),
        # Measured: on Blackwell, nvdisasm takes .reuse on B alone.
        Source("a", span=a, reuse=arch.sm < 100, selectors=row),
        Source("b", span=b, selectors=column),
        Source("c", span=c, reuse=False),
    ]


def _product(
    arch: Arch,
    mnemonic: str,
    opcode: int,
    shape: _MmaShape,
    types: Sequence[Modifier],
    *,
    fixed: int = 0,
    in_halves: bool = False,
    ordered: bool = False,
    extra: Sequence[AnySlot] = (),
) -> Form:
    """`ordered` says that the text marks A as ROW and B as COL."""
    operands = [*_fragments(arch, shape, in_halves, ordered), *extra]
    reuses_metadata = shape.is_sparse and arch.sm < 100
    if shape.is_sparse:
        reuse = FOURTH_REUSE if reuses_metadata else 0
        operands += RegisterSlot("metadata", 40, reuse=reuse), IntegerSlot("selector", 48, 49)
    unit = shape.unit(arch, of_floats=any(each.name == "accumulator" for each in types))
    (form,) = arithmetic(
        arch, mnemonic, opcode, unit, operands, [*shape.modifiers(arch), *types],
        layouts="RR", fixed=shape.fixed | fixed, traits=_MULTIPLIES, available=shape.available,
    )  # fmt: skip
    return replace(form, moved_reuse=bits(50)) if reuses_metadata and arch.sm < 90 else form


def _with_scales(form: Form) -> Form:
    """If it is sparse, its metadata is a pair of registers, the second of which has A's scales."""
    fragments, sparsity = form.slots[:4], form.slots[4:]
    slots = (
        RegisterSlot("metadata", 40, span=2) if sparsity else RegisterSlot("a_scales", 40),
        RegisterSlot("b_scales", 52, reuse=FOURTH_REUSE),
        SplitUniformSlot("scale_selectors", (60, 62), (73, 77)),
    )
    return replace(
        form, opcode=form.opcode & 0x1FF | _SCALED, slots=(*fragments, *slots, *sparsity[1:]),
        modifiers=(always("SF"), *form.modifiers), moved_reuse=bits(51),
    )  # fmt: skip


def _halves_and_tf32(arch: Arch) -> Iterator[Form]:
    hmma = partial(_product, arch, "HMMA", 0x03C)
    single, half = always("F32", "accumulator"), always("F16", "accumulator")
    for shape in (
        _MmaShape("16816", (4, 2, 4), bits(75), EVERYWHERE),
        _MmaShape("1688", (2, 1, 4), 0),
        _MmaShape("SP.16832", (4, 4, 4), bits(73, 75, 78)),
        _MmaShape("SP.16816", (2, 2, 4), bits(73, 75)),
    ):
        factors = choice("type", 82, 82, ["", "BF16"], implied="F16")
        yield hmma(shape, [single, factors], fixed=bits(76))
        factors = always("", "type", implied="F16")
        yield hmma(shape._replace(available=NATIVE), [half, factors], in_halves=True)
    for shape in (
        _MmaShape("1688", (4, 2, 4), 0),
        _MmaShape("1684", (2, 1, 4), bits(78)),
        _MmaShape("SP.16816", (4, 4, 4), bits(73, 75)),
        _MmaShape("SP.1688", (2, 2, 4), bits(73)),
    ):
        yield hmma(shape, [single, always("TF32", "type")], fixed=bits(76, 83))


def _small_floats(arch: Arch) -> Iterator[Form]:
    """QMMA has a byte for each element, whatever its type."""
    codes = {"E4M3": 0, "E5M2": 1}
    if arch.sm >= 100:
        codes |= {"E3M2": 3, "E2M3": 4, "E2M1": 5}
    factors = [
        Modifier(name, SplitField("modifier", first, rest), codes)
        for name, first, rest in (("a_type", (78, 78), (82, 83)), ("b_type", (79, 79), (84, 85)))
    ]
    fp8 = [choice(name, at, at, ["E4M3", "E5M2"]) for name, at in (("a_type", 78), ("b_type", 79))]
    single, half = always("F32", "accumulator"), always("F16", "accumulator")
    qmma = partial(_product, arch, "QMMA", 0x07A, ordered=arch.sm < 100)
    # Hopper lacks it: ptxas converts to FP16 there.
    available = Availability(89, 89) if arch.sm < 100 else FROM_SM100
    for shape, types in (
        (_MmaShape("16832", (4, 2, 4), bits(74, 75), available), factors),
        (_MmaShape("16816", (2, 1, 4), bits(74), available), fp8),
        (_MmaShape("SP.16864", (4, 4, 4), bits(74, 76, 80), available), factors),
    ):
        extra = [] if shape.is_sparse else [InvertedPredicateSlot("adds_c", 87, UP)]
        yield qmma(shape, [single, *types], fixed=bits(77), extra=extra)
        yield qmma(shape, [half, *types], in_halves=True, extra=extra)
    scales = always("E8", "scale_type"), always("", "scales", implied="1X")
    for shape in (
        _MmaShape("16832", (4, 2, 4), 0, FROM_SM100),
        _MmaShape("SP.16864", (4, 4, 4), bits(80), FROM_SM100),
    ):
        yield _with_scales(qmma(shape, [single, *factors, *scales]))


def _packed_fp4(arch: Arch) -> Iterator[Form]:
    types = always("F32", "accumulator"), always("E2M1", "a_type"), always("E2M1", "b_type")
    for shape in (
        _MmaShape("16864", (4, 2, 4), 0, FROM_SM100),
        _MmaShape("SP.168128", (4, 4, 4), bits(80), FROM_SM100),
    ):
        for scales, fixed in (
            ((always("E8", "scale_type"), always("", "scales", implied="2X")), bits(83)),
            ((always("E8", "scale_type"), always("4X", "scales")), 0),
            ((always("UE4M3", "scale_type"), always("4X", "scales")), bits(82)),
        ):
            yield _with_scales(_product(arch, "OMMA", 0x07F, shape, types + scales, fixed=fixed))


def _integers(arch: Arch) -> Iterator[Form]:
    """Where a width or a shape is gone, ptxas builds it out of those that are left."""
    for width, shape in (
        (8, _MmaShape("8816", (1, 1, 2), 0, BEFORE_SM100)),
        (8, _MmaShape("16816", (2, 1, 4), bits(86))),
        (8, _MmaShape("16832", (4, 2, 4), bits(75, 86))),
        (8, _MmaShape("SP.16832", (2, 2, 4), bits(72, 75, 86))),
        (8, _MmaShape("SP.16864", (4, 4, 4), bits(72, 85, 86))),
        (4, _MmaShape("8832", (1, 1, 2), bits(85), SM8X)),
        (4, _MmaShape("16832", (2, 1, 4), bits(75, 86), SM8X)),
        (4, _MmaShape("16864", (4, 2, 4), bits(85, 86), SM8X)),
        (4, _MmaShape("SP.16864", (2, 2, 4), bits(72, 85, 86), SM8X)),
        (4, _MmaShape("SP.168128", (4, 4, 4), bits(72, 75, 85, 86), SM8X)),
    ):
        names = [f"U{width}", f"S{width}"]
        types = choice("a_type", 76, 76, names), choice("b_type", 78, 78, names), flag("SAT", 82)
        fixed = bits(74, 83, 84) if width == 4 else bits(74)
        yield _product(arch, "IMMA", 0x037, shape, types, fixed=fixed, ordered=True)
    logic = choice("logic", 78, 78, ["XOR", "AND"]).only(SM8X, elsewhere="AND"), always("POPC")
    for shape in (
        _MmaShape("88128", (1, 1, 2), 0, BEFORE_SM100),
        _MmaShape("168128", (2, 1, 4), bits(75), BEFORE_SM100),
        _MmaShape("168256", (4, 2, 4), bits(76), BEFORE_SM100),
    ):
        yield _product(arch, "BMMA", 0x03D, shape, logic, fixed=bits(74, 80), ordered=True)


def _doubles(arch: Arch) -> Iterator[Form]:
    hopper, reuse = Availability(90, 90), arch.sm < 100
    for name, (a, b, c), fixed, available in (
        _MmaShape("884" if arch.sm < 90 else "8x8x4", (2, 2, 4), 0),
        _MmaShape("16x8x4", (4, 2, 8), bits(76), hopper),
        _MmaShape("16x8x8", (8, 4, 8), bits(77), hopper),
        _MmaShape("16x8x16", (16, 8, 8), bits(76, 77), hopper),
    ):
        sources = (
            Source("a", "-|", span=a, reuse=reuse),
            Source("b", "-|", span=b, reuse=reuse),
            Source("c", "-|", span=c, reuse=False),
        )
        yield from arithmetic(
            arch, "DMMA", 0x03F, Unit.FP64_TENSOR, [destination(c), *sources],
            [always(name, "shape"), ROUNDING], layouts="RR", fixed=fixed, traits=_MULTIPLIES,
            available=available,
        )  # fmt: skip


def _moves() -> Iterator[Form]:
    """One transposes a matrix of halves, and the other widens one of 4-bit integers."""
    move = partial(Form, "MOVM", 0x23A, Unit.SHARED, traits=Traits(needs_whole_warp=True))
    source = RegisterSlot("a", 24)
    yield move((D, source), (always("16", "type"), always("MT88", "shape")), available=NATIVE)
    widening = always("U4TO8", "type"), always("M832", "shape")
    yield move((destination(2), source), widening, bits(75, 78), available=FROM_SM100)


def entries(arch: Arch) -> Iterator[Form]:
    for part in (_halves_and_tf32, _small_floats, _packed_fp4, _integers, _doubles):
        yield from part(arch)
    yield from _moves()
