"""The specification's listings as SASS text, read without the constructors that build kernels."""

import re
from collections.abc import Iterator

from conformance.suite import DATA
from encoder import assemble, disassemble

REDUCTION = 34
# The listings' mnemonics show only the operands that a constructor has.
_REWRITES = [
    (r"\[(R\d+)\.64", r"[\1"),
    (r"^(LDG|STG)", r"\1.E"),
    (r"^RED.ADD.F32", "RED.E.ADD.F32.FTZ.RN.STRONG.GPU"),
    (r"^IMAD.WIDE", "IMAD.WIDE.U32"),
    (r"^IADD3 (.*)", r"IADD3 \1, RZ"),
    (r"^SHF.R (\w+), (\w+), (\w+)", r"SHF.R.U32.HI \1, RZ, \3, \2"),
    (r"^LOP3.LUT (.*), (\w+)$", r"LOP3.LUT \1, RZ, \2, !PT"),
    (r"^ISETP.GT (\w+), (.*)", r"ISETP.GT.AND \1, PT, \2, PT"),
    (r"^FMNMX.MAX (.*)", r"FMNMX \1, !PT"),
    (r"^FNEG (\w+), (\w+)", r"FADD \1, -\2, -RZ"),
    (r"^HADD2.F32 (\w+), (\w+)\.(H\d)", r"HADD2.F32 \1, -RZ, \2.\3_\3"),
    (r"^DSUB (.*), (\w+)$", r"DADD \1, -\2"),
    (r"^BAR.SYNC", "BAR.SYNC.DEFER_BLOCKING 0x0"),
]


def _column(control: str) -> str:
    stall, write, read, mask = "15", "-", "-", 0
    if control.startswith("("):
        stall, _, write, read, waits, _ = control.strip("()").split(", ")
        write, read = (
            name.removeprefix("SM86Barrier").replace("None", "-") for name in (write, read)
        )
        mask = int(waits)
    elif control.startswith("sm86SetBarrier"):
        write = control[-2]
    elif control.startswith("sm86WaitBarrier"):
        mask = 1 << int(control[-2])
    waited = "".join(str(board) if mask >> board & 1 else "-" for board in range(6))
    return f"[B{waited}:R{read}:W{write}:Y:S{stall}]"


def _read_listing(name: str) -> Iterator[str | None]:
    """One line for each instruction, and None for each that the specification leaves out."""
    for line in (DATA / "listings" / f"{name}.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        _, text, _, control = (cell.strip() for cell in line.split("|"))
        if control == "unknown":
            yield from [None] * REDUCTION
            continue
        for pattern, replacement in _REWRITES:
            text = re.sub(pattern, replacement, text)
        yield f"{_column(control)} {text}"


def listings_of(*prefixes: str) -> list[str]:
    names = (path.stem for path in (DATA / "listings").glob("*.txt"))
    return sorted(name for name in names if name.startswith(prefixes))


def assert_as_listed(image: bytes, listing: str) -> None:
    __tracebackhide__ = True
    ours = disassemble(image).splitlines()
    listed = [text and disassemble(assemble(text)).strip() for text in _read_listing(listing)]
    assert len(ours) == len(listed), f"it has {len(ours)} instructions, and {listing} {len(listed)}"
    for index, (own, text) in enumerate(zip(ours, listed, strict=True)):
        assert text in (None, own), f"instruction {index} is {own}, and {listing} has {text}"
