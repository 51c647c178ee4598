"""The table of instruction forms, which everything else in the project reads.

Bit positions were measured with nvdisasm and ptxas 13, and the suite holds every form to both.
A slot's name is how the emulator asks for its operand.
"""

from functools import cache

from encoder.arch import Arch
from encoder.form import Form
from encoder.table import control_flow, floating, integer, memory


@cache
def forms(arch: Arch) -> tuple[Form, ...]:
    return tuple(
        form for part in (integer, floating, memory, control_flow) for form in part.forms(arch)
    )
