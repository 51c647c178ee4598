"""The table of instruction forms, which everything else in the project reads.

Bit positions were measured with nvdisasm and ptxas 13, and the suite holds every form to both.
A slot's name is how the emulator asks for its operand.
"""

from functools import cache

from encoder.arch import Arch
from encoder.form import Form
from encoder.table import (
    atomic,
    bitwise,
    control_flow,
    conversion,
    floating,
    half,
    integer,
    memory,
    tensor,
    uniform,
    warp,
)

_EVERYWHERE = (integer, floating, conversion, half, tensor, memory, atomic, warp, control_flow)
_IF_COMPLETE = (bitwise, uniform)


@cache
def forms(arch: Arch) -> tuple[Form, ...]:
    parts = _EVERYWHERE + _IF_COMPLETE * arch.complete
    return tuple(form for part in parts for form in part.forms(arch))
