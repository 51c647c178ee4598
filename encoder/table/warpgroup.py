"""What the four warps of a warpgroup do together: wgmma's products, and trading registers.

A product is D = A B + C, or just A B where `adds_c` is false. B lies in shared memory, and so does
A unless there is an operand of that name. A shape such as 64x128x16 is m, n and k. A sparse product
(SP) holds half of A, and its `metadata` says where those elements belong.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, SM90A, Availability
from encoder.bits import bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import UP, MatrixDescriptors
from encoder.slots import (
    AnySlot,
    IntegerSlot,
    InvertedPredicateSlot,
    MatrixDescriptorsSlot,
    NamedSlot,
    RegisterSlot,
    Signs,
)
from encoder.table.layout import PT_AS_U, predicate_out, uniform_field
from encoder.traits import Traits

_MULTIPLIES = Traits(tensor=True, needs_whole_warp=True, multiplies_async=True)
_GROUP = NamedSlot("group", None, {"gsb0": 0})
_NO_GROUP = 7 << 84
_FLOAT_WIDTHS = range(8, 257, 8)
_INTEGER_WIDTHS = (8, 16, 24, *range(32, 257, 16))
_NEGATIONS = ("negA", "negB")


class _WgmmaKind(NamedTuple):
    """Products that differ only in n, in their operands and in `types`.

    `codes` has the value of the shape's field for each n. `options` are those of the descriptors.
    """

    mnemonic: str
    opcode: int
    depth: int
    codes: Mapping[int, int]
    types: Sequence[Modifier]
    fixed: int = 0
    options: Sequence[str] = ()
    columns_per_register: int = 2
    sparsity: Sequence[AnySlot] = ()


def _codes(widths: Sequence[int], first: int, step: int = 1) -> dict[int, int]:
    return {n: first + step * at for at, n in enumerate(widths)}


def _kinds(*, is_sparse: bool) -> Iterator[_WgmmaKind]:
    metadata: tuple[AnySlot, ...] = (RegisterSlot("metadata", 40),) if is_sparse else ()
    selected = (*metadata, IntegerSlot("selector", 48, 48)) if is_sparse else ()
    scale = 2 if is_sparse else 1
    single, half = always("F32", "accumulator"), always("F16", "accumulator")

    def hgmma(
        depth: int, types: Sequence[Modifier], fixed: int, options: Sequence[str]
    ) -> _WgmmaKind:
        codes = _codes(_FLOAT_WIDTHS, {16: 0, 8: 32, 32: 64}[depth])
        return _WgmmaKind("HGMMA", 0x1F0, depth, codes, types, fixed, options, sparsity=selected)

    every = MatrixDescriptors.OPTIONS
    halves = choice("type", 76, 76, ["", "BF16"], implied="F16")
    yield hgmma(16 * scale, [single, halves], bits(75), every)
    in_halves = hgmma(16 * scale, [half, always("", "type", implied="F16")], 0, every)
    yield in_halves._replace(columns_per_register=4)
    yield hgmma(8 * scale, [single, always("TF32", "type")], bits(75, 77), _NEGATIONS)

    fp8 = [choice(name, at, at, ["E4M3", "E5M2"]) for name, at in (("a_type", 76), ("b_type", 77))]
    codes = _codes(_FLOAT_WIDTHS, 32 if is_sparse else 0)
    qgmma = partial(
        _WgmmaKind, "QGMMA", 0x1F3, 32 * scale, codes, options=_NEGATIONS, sparsity=metadata
    )
    yield qgmma([single, *fp8], bits(75))
    yield qgmma([half, *fp8], columns_per_register=4)

    whole = always("", "accumulator", implied="S32")
    signs = [choice(name, at, at, ["U8", "S8"]) for name, at in (("a_type", 76), ("b_type", 82))]
    codes = _codes(_INTEGER_WIDTHS, 1 if is_sparse else 0, 3)
    types = [whole, *signs, flag("SAT", 75)]
    yield _WgmmaKind("IGMMA", 0x1F1, 32 * scale, codes, types, sparsity=metadata)
    if not is_sparse:
        types = [whole, always("AND", "logic"), always("POPC")]
        yield _WgmmaKind("BGMMA", 0x1F2, 256, _codes(_INTEGER_WIDTHS, 0), types, bits(78, 80))


def _factors(arch: Arch, kind: _WgmmaKind, *, a_in_registers: bool) -> list[AnySlot]:
    descriptors = partial(MatrixDescriptorsSlot, "descriptors", describes_a=not a_in_registers)
    field = uniform_field(arch, 32 if a_in_registers else 24, "descriptor")
    if not a_in_registers:
        return [descriptors(field, kind.options)]
    signs = Signs(72 if "negA" in kind.options else None)
    of_b = {"negB", "tnspB"}.intersection(kind.options)
    return [RegisterSlot("a", 24, span=4, signs=signs), descriptors(field, of_b)]


def _products(arch: Arch, kind: _WgmmaKind) -> Iterator[Form]:
    names = {n: f"64x{n}x{kind.depth}" for n in kind.codes}
    shape = choice("shape", 53, 59, {names[n]: code for n, code in kind.codes.items()})
    spans = {name: n // kind.columns_per_register for n, name in names.items()}
    sums = partial(RegisterSlot, span=spans, widest_alignment=4)
    modifiers = (always("SP" if kind.sparsity else "", "SP"), shape, *kind.types)
    fixed = kind.fixed | (bits(73, 91) if kind.sparsity else bits(91))
    for a_in_registers, commits in product((False, True), repeat=2):
        slots = (
            sums("d", 16, written=True), *_factors(arch, kind, a_in_registers=a_in_registers),
            sums("c", 64), InvertedPredicateSlot("adds_c", 87, UP), *kind.sparsity,
        )  # fmt: skip
        yield Form(
            kind.mnemonic, kind.opcode | (0xC00 if a_in_registers else 0x800), Unit.WARPGROUP,
            (*slots, _GROUP) if commits else slots, modifiers,
            fixed if commits else fixed | _NO_GROUP, scoreboards="",
            traits=replace(_MULTIPLIES, commits_products=commits), available=SM90A,
        )  # fmt: skip


def _synchronisation() -> Iterator[Form]:
    warpgroup = partial(Form, "WARPGROUP", 0x9C5, Unit.CONTROL, scoreboards="", available=SM90A)
    yield warpgroup(
        (), (always("ARRIVE", "operation"),),
        traits=Traits(needs_whole_warp=True, fences_products=True),
    )  # fmt: skip
    yield warpgroup(
        (_GROUP, IntegerSlot("count", 72, 74)), (always("DEPBAR", "operation"), always("LE")),
        bits(47, 80), traits=Traits(needs_whole_warp=True, waits_for_products=True),
        can_wait=False,  # Measured: nvdisasm rejects it with any wait mask.
    )  # fmt: skip


def _resources() -> Iterator[Form]:
    count, pool = IntegerSlot("count", 32, 41), always("CTAPOOL")
    setmaxreg = partial(
        Form, "USETMAXREG", 0x9C8, Unit.WARP, available=Availability(90, specific=True),
        guard=UNIFORM_GUARD,
    )  # fmt: skip
    yield setmaxreg(
        (count,), (always("DEALLOC", "operation"), pool), PT_AS_U | bits(72, 74, 91),
        traits=Traits(needs_whole_warp=True, frees_registers=True),
    )  # fmt: skip
    yield setmaxreg(
        (predicate_out("u").in_uniform_file(), count), (always("TRY_ALLOC", "operation"), pool),
        bits(73, 74, 91), traits=Traits(needs_whole_warp=True, takes_registers=True),
    )  # fmt: skip
    # cuBLAS has these, and no PTX that we know gives them. Assumed: a block hands back its shared
    # memory beyond `size` bytes, so that the next launch may start.
    setshmsz = partial(
        Form, "USETSHMSZ", 0x9C9, Unit.WARP, traits=Traits(frees_shared=True), available=FROM_SM90,
        guard=UNIFORM_GUARD,
    )  # fmt: skip
    yield setshmsz((IntegerSlot("size", 32, 51),), (), bits(91))
    yield setshmsz((), (always("FLUSH"),), bits(72, 91))


def entries(arch: Arch) -> Iterator[Form]:
    for is_sparse in (False, True):
        for kind in _kinds(is_sparse=is_sparse):
            yield from _products(arch, kind)
    yield from _synchronisation()
    yield from _resources()
