"""Bulk copies, each made once for a whole warp: of a run of bytes, or of a box of a tensor.

Every operand is in uniform registers. What they hold was read from the code that ptxas makes, and
how many there are from `nvdisasm --print-life-ranges`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, FROM_SM100, SM9X, Availability
from encoder.bits import bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.operands import URZ
from encoder.slots import AnySlot, CachePolicySlot, LiteralSlot, Span, UniformAddressSlot
from encoder.table.addresses import OFFSET
from encoder.table.layout import uniform_field, uniform_source
from encoder.traits import Bulk, Space, Traits

_OPERATIONS = ["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR"]
_TYPES = {"": 0, "S32": 1, "U64": 2, "S64": 3, "F16.RN": 4, "F32.RN": 5, "F64.RN": 7, "BF16.RN": 8}
_REDUCTIONS = {
    Bulk.STORE: {
        "ADD": "S32 U64 F16.RN F32.RN F64.RN BF16.RN",
        "MIN MAX": "S32 U64 S64 F16.RN BF16.RN",
        "INC DEC": "",
        "AND OR XOR": "U64",
    },
    Bulk.ACROSS: {"ADD": "S32 U64", "MIN MAX": "S32", "INC DEC AND OR XOR": ""},
}
"""Published in the PTX ISA: the types that each operation takes, apart from U32."""
_DIRECTIONS = {
    Bulk.LOAD: ("S.G", bits(73)),
    Bulk.STORE: ("G.S", bits(74)),
    Bulk.ACROSS: ("S.S", bits(73, 74)),
}
# Measured: for Blackwell's GeForce parts, ptxas calls a function of the driver's instead.
_MULTICAST = flag("MULTICAST", 75).only(SM9X)
_TILE, _IM2COL = always("", "mode", implied="TILE"), always("IM2COL", "mode")


def _form(
    mnemonic: str,
    opcode: int,
    slots: Sequence[AnySlot],
    modifiers: Sequence[Modifier],
    traits: Traits,
    fixed: int = 0,
    available: Availability = FROM_SM90,
) -> Form:
    return Form(
        mnemonic, opcode, Unit.BULK, (*slots,), (*modifiers,), fixed | bits(91), "R", traits,
        available, UNIFORM_GUARD,
    )  # fmt: skip


def _place(arch: Arch, name: str, at: int, span: Span) -> UniformAddressSlot:
    return UniformAddressSlot(name, uniform_field(arch, at, widest_alignment=4), span=span)


def _with_policy(arch: Arch, form: Form) -> Form:
    policy = CachePolicySlot("policy", uniform_field(arch, 40, "descriptor"))
    return replace(form, slots=(*form.slots, policy), fixed=form.fixed | bits(76))


def _runs(arch: Arch) -> Iterator[Form]:
    """A shared target's second word is its mbarrier.

    The low half of C counts 16 bytes. Its high half is the mask of blocks, or that of bytes.
    """
    size = uniform_source(arch, "c", 64)
    for way, (spelling, fixed) in _DIRECTIONS.items():
        source = _place(arch, "address", 24, 2 if way is Bulk.LOAD else 1)
        slots = _place(arch, "target", 32, 2), source, size
        direction = always(spelling, "direction")
        copy, traits = partial(_form, "UBLKCP", 0x3BA, slots), Traits(bulk=way)
        if way is Bulk.LOAD:
            traits = replace(traits, copies_async=True, space=Space.GLOBAL)
            yield copy([direction, _MULTICAST], traits, fixed)
        elif way is Bulk.STORE:
            yield copy([direction, flag("DST_G_BYTE_MASK", 84).only(FROM_SM100)], traits, fixed)
        else:
            yield copy([direction], traits, fixed)
        for names, types in _REDUCTIONS.get(way, {}).items():
            operations = {name: _OPERATIONS.index(name) for name in names.split()}
            codes = {name: _TYPES[name] for name in ("", *types.split())}
            chosen = choice("operation", 87, 89, operations), choice("type", 81, 84, codes, "U32")
            reduces = replace(traits, reduces=True)
            yield _form("UBLKRED", 0x3BB, slots, [direction, *chosen], reduces, fixed)
    prefetched = _place(arch, "address", 24, 2), size
    yield _form("UBLKPF", 0x3BC, prefetched, [always("L2")], Traits(bulk=Bulk.PREFETCH))


def _dimensions(fewest: int = 1) -> Modifier:
    return choice("dimensions", 79, 81, {f"{n}D": n - 1 for n in range(fewest, 6)})


def _boxes(arch: Arch) -> Iterator[Form]:
    """`box` is a shared address, for a load its mbarrier, and the coordinates, innermost first.

    A prefetch has just the coordinates. The low half of C has the offsets of IM2COL, and its high
    half the mask of blocks.
    """

    def operands(before: int) -> tuple[AnySlot, ...]:
        spans = {f"{n}D": before + n for n in range(1, 6)} | {"GATHER4": before + 5}
        return _place(arch, "box", 32, spans), _place(arch, "map", 24, 2)

    c, mapped = uniform_source(arch, "c", 64), partial(Traits, uses_tensor_map=True)
    tiles, columns = [_dimensions(), _TILE], [_dimensions(3), _IM2COL]

    load, loads = partial(_form, "UTMALDG"), mapped(bulk=Bulk.LOAD)
    yield load(0x5B4, operands(2), tiles, loads)
    yield load(0x3B4, (*operands(2), c), [*tiles, always("MULTICAST")], loads, bits(75), SM9X)
    yield load(0x3B4, (*operands(2), c), [*columns, _MULTICAST], loads, bits(82))
    # W is IM2COL along the width alone. GATHER4 has one column, and then four rows.
    wide = [_dimensions(3), always("W", "mode")]
    yield load(0x3B4, (*operands(2), c), wide, loads, bits(82, 83), FROM_SM100)
    gathered = [always("2D", "dimensions"), always("GATHER4", "mode")]
    yield load(0x5B4, operands(2), gathered, loads, bits(79, 84), FROM_SM100)

    operation, reduces = choice("operation", 87, 89, _OPERATIONS), mapped(reduces=True)
    for modifiers, fixed in ((tiles, 0), (columns, bits(82))):
        yield _form("UTMASTG", 0x3B5, operands(1), modifiers, mapped(bulk=Bulk.STORE), fixed)
        traits = replace(reduces, bulk=Bulk.STORE)
        yield _form("UTMAREDG", 0x3B6, operands(1), [*modifiers, operation], traits, fixed)

    prefetch, prefetches = partial(_form, "UTMAPF"), mapped(bulk=Bulk.PREFETCH)
    yield prefetch(0x5B8, operands(0), [always("L2"), *tiles], prefetches)
    yield prefetch(0x3B8, (*operands(0), c), [always("L2"), *columns], prefetches, bits(82))


def _others(arch: Arch) -> Iterator[Form]:
    commit = _form("UTMACMDFLUSH", 0x9B7, (), (), Traits(commits_bulk_stores=True))
    yield replace(commit, fixed=0)
    # IV drops a map from the unit's cache, so that a change to it is seen. PF fetches it there.
    cached = [_place(arch, "map", 24, 2)], [choice("operation", 82, 82, ["IV", "PF"])]
    yield _form("UTMACCTL", 0x9B9, *cached, Traits(uses_tensor_map=True))
    # st.bulk. C counts 8 bytes.
    start = UniformAddressSlot("target", uniform_field(arch, 24), OFFSET, needs_base=True)
    slots = start, LiteralSlot("b", URZ), uniform_source(arch, "c", 64)
    zero, clears = uniform_field(arch, 32).mask, Traits(clears_shared=True)
    yield _form("UMEMSETS", 0x3CB, slots, [always("64", "width")], clears, zero, FROM_SM100)


def entries(arch: Arch) -> Iterator[Form]:
    for form in (*_runs(arch), *_boxes(arch)):
        yield form
        if form.traits.bulk is not Bulk.ACROSS:
            yield _with_policy(arch, form)
    yield from _others(arch)
