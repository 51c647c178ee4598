"""Moving the fragments of matrices between shared memory and a warp's registers.

Each lane's address is that of one 16-byte row. A layout such as M88 gives rows and columns, and MT
transposes. `elements` is their width, or how narrow ones are widened: U4x16P64TO8 is sixteen of 4
bits and 64 bits of padding, which become bytes.
"""

from collections.abc import Iterator

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, FROM_SM100
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice
from encoder.slots import AddressSlot, RegisterSlot
from encoder.table.addresses import OFFSET, with_uniform_offset
from encoder.table.layout import destination
from encoder.traits import Space, Traits

_ROWS = AddressSlot("address", 24, OFFSET)
_HALVES = always("16", "elements"), choice("layout", 78, 78, ["M88", "MT88"])
_COUNT, _WORDS = choice("count", 72, 73, ["", "2", "4"], implied="1"), {"2": 2, "4": 4}
_PADDED = {"U4x16P64TO8": 5, "U6x16P32TO8": 6}


def _loads(arch: Arch) -> Iterator[Form]:
    traits = Traits(loads=True, space=Space.SHARED, loads_matrices=True, needs_whole_warp=True)
    padded, any_bytes = (choice("elements", 75, 77, _PADDED | more) for more in ({}, {"8": 7}))
    squares = any_bytes, always("MT1616", "layout"), choice("count", 72, 72, ["", "2"], "1")
    for modifiers, words, fixed, available in (
        ((*_HALVES, _COUNT), _WORDS, 0, EVERYWHERE),
        ((padded, always("M816", "layout"), _COUNT), _WORDS, bits(79), FROM_SM100),
        (squares, {"2": 4, "MT1616": 2}, bits(80), FROM_SM100),
    ):
        form = Form(
            "LDSM", 0x83B, Unit.SHARED, (destination(words), _ROWS), modifiers, fixed,
            traits=traits, available=available,
        )  # fmt: skip
        yield from (form, with_uniform_offset(arch, form, form.opcode, 32))


def _stores(arch: Arch) -> Iterator[Form]:
    traits = Traits(stores=True, space=Space.SHARED, stores_matrices=True, needs_whole_warp=True)
    of_bytes = always("8", "elements"), always("MT168", "layout")
    for modifiers, fixed, available in (
        (_HALVES, 0, FROM_SM90),
        (of_bytes, bits(75, 79), FROM_SM100),
    ):
        form = Form(
            "STSM", 0x844, Unit.SHARED, (_ROWS, RegisterSlot("b", 32, span=_WORDS)),
            (*modifiers, _COUNT), fixed, "R", traits, available,
        )  # fmt: skip
        yield from (form, with_uniform_offset(arch, form, form.opcode, 64))


def entries(arch: Arch) -> Iterator[Form]:
    yield from _loads(arch)
    yield from _stores(arch)
