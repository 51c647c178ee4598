"""Which bits of memory are undefined, in the form that one lane of an undefined mask has.

A word's mark is 0, or the upper half of that form. Only a word that is partly undefined has the
lower half too, in a second table. A mark of all ones is for a word that nothing has written.
"""

from conformance.emulator import origins
from conformance.emulator.native import inline, routine
from conformance.emulator.roles import SWAPS
from conformance.emulator.state import LOCAL, SHARED, MemoryTransfer, Region
from conformance.emulator.transfers import bits_in
from conformance.emulator.values import ALL, ORIGIN_AT, USED, from_origin

WHOLE_WORD = 1 << 31
PARTLY_UNWRITTEN = origins.UNWRITTEN << 1
_UPPER_HALF = 2**29 - 1


@inline
def merged(one: int, other: int) -> int:
    return max(one, other) | (one | other) & (USED | ALL)


@inline
def _held(region: Region, word: int) -> int:
    mark = region.marks[word]
    if not mark:
        return 0
    bits = ALL if mark & WHOLE_WORD else region.marked_bits[word]
    return (mark & _UPPER_HALF) << 32 | bits  # type: ignore[no-any-return]


@routine
def load(transfer: MemoryTransfer, position: int, size: int) -> int:
    """Of up to one word. An undefined value remembers the load that first met it."""
    region = transfer.region
    held: int = _held(region, position >> 2)
    bits = (held & ALL) >> 8 * (position & 3) & bits_in(size)
    # An atomic on a byte or a half compiles to a swap of its word, whatever else is in that.
    if not bits or (transfer.role & SWAPS and bits != bits_in(size)):
        return 0
    if held >> ORIGIN_AT != origins.UNWRITTEN:
        return held & ~ALL | bits
    kind = origins.LOCAL_WORD if region.index == LOCAL else origins.GLOBAL_WORD
    origin = (origins.SHARED_WORD if region.index == SHARED else kind) + transfer.at
    return from_origin(origin, bits)  # type: ignore[no-any-return]


@routine
def store(region: Region, position: int, size: int, undefined: int) -> None:
    word, shift = position >> 2, 8 * (position & 3)
    held, own = _held(region, word), (undefined & bits_in(size)) << shift
    others = held & ALL & ~(bits_in(size) << shift)
    cause = undefined if own else held
    if own and others and held >> ORIGIN_AT != origins.UNWRITTEN:
        cause = merged(held, undefined)
    if own | others == ALL:
        region.marks[word] = cause >> 32 | WHOLE_WORD
    elif own | others:
        region.marks[word], region.marked_bits[word] = cause >> 32, own | others
    else:
        region.marks[word] = 0
