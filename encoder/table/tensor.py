"""The tensor core. A shape such as 16816 is m, n and k."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.bits import bits
from encoder.form import Form, Unit, always, choice, flag
from encoder.slots import AnySlot, Selectors
from encoder.table.layout import Source, arithmetic, destination


def _operands(
    arch: Arch, a: int, b: int, c: int, *, ordered: bool = False
) -> list[AnySlot | Source]:
    """With that many registers in each fragment."""
    row, column = (Selectors({name * ordered: 0}) for name in ("ROW", "COL"))
    return [
        destination(c),
        # Measured: on Blackwell, nvdisasm takes .reuse on B alone.
        Source("a", span=a, reuse=arch.sm < 100, selectors=row),
        Source("b", span=b, selectors=column),
        Source("c", span=c, reuse=False),
    ]


def forms(arch: Arch) -> Iterator[Form]:
    hmma, bfloat = partial(arithmetic, arch, "HMMA", 0x03C, layouts="RR"), flag("BF16", 82)
    yield from hmma(
        Unit.TENSOR, _operands(arch, 4, 2, 4), [always("16816.F32"), bfloat], fixed=bits(75, 76)
    )
    if not arch.complete:
        return
    for unit, spans, modifiers, fixed in (
        (Unit.SHORT_TENSOR, (2, 1, 4), [always("1688.F32"), bfloat], bits(76)),
        (Unit.TENSOR, (4, 2, 2), [always("16816.F16")], bits(75)),
        (Unit.SHORT_TENSOR, (2, 1, 2), [always("1688.F16")], 0),
        (Unit.TENSOR, (4, 2, 4), [always("1688.F32.TF32")], bits(76, 83)),
        (Unit.SHORT_TENSOR, (2, 1, 4), [always("1684.F32.TF32")], bits(76, 78, 83)),
    ):
        yield from hmma(unit, _operands(arch, *spans), modifiers, fixed=fixed)

    types = choice(76, 76, ["U8", "S8"]), choice(78, 78, ["U8", "S8"]), flag("SAT", 82)
    for unit, spans, shape, fixed in (
        (Unit.SMALL_TENSOR, (1, 1, 2), "8816", 0),
        (Unit.SHORT_TENSOR, (2, 1, 4), "16816", bits(86)),
        (Unit.TENSOR, (4, 2, 4), "16832", bits(75, 86)),
    ):
        yield from arithmetic(
            arch, "IMMA", 0x037, unit, _operands(arch, *spans, ordered=True),
            [always(shape), *types], layouts="RR", fixed=fixed | bits(74),
        )  # fmt: skip
    operands = _operands(arch, 2, 2, 4)
    yield from arithmetic(arch, "DMMA", 0x03F, Unit.FP64, operands, [always("884")], layouts="RR")
