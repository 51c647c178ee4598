"""The tensor core. A shape such as 16816 is m, n and k."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, SM8X
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
from encoder.slots import AnySlot, Selectors
from encoder.table.layout import Source, arithmetic, destination
from encoder.traits import Traits


def _operands(
    arch: Arch, a: int, b: int, c: int, *, ordered: bool = False
) -> list[AnySlot | Source]:
    """The operands D, A, B and C, given how many registers each fragment has."""
    row, column = (Selectors({name if ordered else "": 0}) for name in ("ROW", "COL"))
    return [
        destination(c),
        # Measured: on Blackwell, nvdisasm takes .reuse on B alone.
        Source("a", span=a, reuse=arch.sm < 100, selectors=row),
        Source("b", span=b, selectors=column),
        Source("c", span=c, reuse=False),
    ]


def _hmma(shape: str, accumulator: str, factors: Modifier) -> list[Modifier]:
    return [always(shape, "shape"), always(accumulator, "accumulator"), factors]


def entries(arch: Arch) -> Iterator[Form]:
    mma = partial(arithmetic, arch, layouts="RR", traits=Traits(tensor=True, needs_whole_warp=True))
    f16, tf32 = always("", "type", implied="F16"), always("TF32", "type")
    f16_or_bf16 = choice("type", 82, 82, ["", "BF16"], implied="F16")
    for unit, spans, modifiers, fixed, available in (
        (Unit.TENSOR, (4, 2, 4), _hmma("16816", "F32", f16_or_bf16), bits(75, 76), EVERYWHERE),
        (Unit.SHORT_TENSOR, (2, 1, 4), _hmma("1688", "F32", f16_or_bf16), bits(76), SM8X),
        (Unit.TENSOR, (4, 2, 2), _hmma("16816", "F16", f16), bits(75), SM8X),
        (Unit.SHORT_TENSOR, (2, 1, 2), _hmma("1688", "F16", f16), 0, SM8X),
        (Unit.TENSOR, (4, 2, 4), _hmma("1688", "F32", tf32), bits(76, 83), SM8X),
        (Unit.SHORT_TENSOR, (2, 1, 4), _hmma("1684", "F32", tf32), bits(76, 78, 83), SM8X),
    ):
        operands = _operands(arch, *spans)
        yield from mma("HMMA", 0x03C, unit, operands, modifiers, fixed=fixed, available=available)

    types = choice("a_type", 76, 76, ["U8", "S8"]), choice("b_type", 78, 78, ["U8", "S8"])
    for unit, spans, shape, fixed in (
        (Unit.SMALL_TENSOR, (1, 1, 2), "8816", 0),
        (Unit.SHORT_TENSOR, (2, 1, 4), "16816", bits(86)),
        (Unit.TENSOR, (4, 2, 4), "16832", bits(75, 86)),
    ):
        yield from mma(
            "IMMA", 0x037, unit, _operands(arch, *spans, ordered=True),
            [always(shape, "shape"), *types, flag("SAT", 82)], fixed=fixed | bits(74),
            available=SM8X,
        )  # fmt: skip
    operands = _operands(arch, 2, 2, 4)
    yield from mma("DMMA", 0x03F, Unit.FP64, operands, [always("884", "shape")], available=SM8X)
