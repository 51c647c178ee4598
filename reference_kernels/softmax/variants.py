"""What the specification declares about each of its five softmaxes, right or wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from reference_kernels.model.telemetry import Erratum
from reference_kernels.softmax import program


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One softmax of the specification, with its declared figures.

    `specified_sha256` covers a reduction and an encoder that the specification leaves out.
    """

    generate: Callable[[], program.Sections]
    width: int
    backward: bool = False
    mask: str = "Unmasked"
    instructions: int
    sections: tuple[int, int, int, int, int]
    global_loads: int
    specified_sha256: str
    errata: tuple[Erratum, ...] = ()

    @property
    def causal(self) -> bool:
        return self.mask != "Unmasked"

    def unmasks(self, rows: int) -> bool:
        """Whether that many rows pass the end of a mask that never restarts."""
        return self.mask == "CausalFullRowMask" and rows > self.width


_FOUR_STORES = Erratum("global_stores", declared=1, observed=4)

VARIANTS = {
    "forward": Variant(
        generate=partial(program.forward_256, causal=False),
        width=256,
        instructions=87,
        sections=(8, 34, 6, 34, 5),
        global_loads=1,
        specified_sha256="fc735688a7f0ef2ad998b8a5277c9ab9dd76abda85f43b0507895d9cd0554a54",
    ),
    "causal-forward": Variant(
        generate=partial(program.forward_256, causal=True),
        width=256,
        mask="CausalLowEightBitRowMask",
        instructions=94,
        sections=(15, 34, 6, 34, 5),
        global_loads=1,
        specified_sha256="116bfb4e6e0f75509a8177052d266ec16cd6415229bd52205ef483049d2f24c1",
    ),
    "causal-forward-1024": Variant(
        generate=program.causal_forward_1024,
        width=1024,
        mask="CausalFullRowMask",
        instructions=127,
        sections=(30, 34, 17, 34, 11),
        global_loads=4,
        specified_sha256="3d5e834c9cc584ec239d3ddf71d13a4dc4784b53914b4093132fdaaa4a5cf231",
        errata=(Erratum("prefix", declared=30, observed=31), _FOUR_STORES),
    ),
    "causal-backward-1024": Variant(
        generate=program.backward_1024,
        width=1024,
        backward=True,
        instructions=72,
        sections=(16, 0, 7, 34, 15),
        global_loads=8,
        specified_sha256="7acd75b64174ef9001bf0ddef140557e8b768109414b7e9d4c99f5d8d65d602d",
        errata=(Erratum("registers", declared=24, observed=25), _FOUR_STORES),
    ),
    "backward": Variant(
        generate=program.backward_256,
        width=256,
        backward=True,
        instructions=53,
        sections=(12, 0, 0, 34, 7),
        global_loads=2,
        specified_sha256="f56e51ab99ad911774d47e6c9859be3bc4532736be97a07e0a6ad84bca4c40b3",
    ),
}
