"""The table of instruction forms, which everything else in the project reads.

Each module's `entries(arch)` yields all of its forms, with their bits placed as `arch` has them.
A form, a modifier or a slot says which architectures have it, and `forms` leaves out the rest.

Bit positions were measured with nvdisasm and ptxas 13, and the suite holds every form to both.
Other code asks for an operand by its slot's name, and for a suffix by its modifier's name.
"""

from functools import cache

from encoder.arch import Arch
from encoder.form import Form
from encoder.table import (
    atomic,
    bitwise,
    bulk_copies,
    clusters,
    control_flow,
    conversion,
    copies,
    extrema,
    floating,
    half,
    integer,
    matrices,
    mbarrier,
    memory,
    packing,
    tensor,
    uniform,
    warp,
    warpgroup,
)

_PARTS = (
    integer, floating, conversion, packing, half, tensor, memory, atomic, warp, control_flow,
    bitwise, extrema, matrices, copies, mbarrier, uniform, bulk_copies, clusters, warpgroup,
)  # fmt: skip


@cache
def entries(arch: Arch) -> tuple[Form, ...]:
    """The whole table, including the forms that the architecture lacks."""
    return tuple(form for part in _PARTS for form in part.entries(arch))


@cache
def forms(arch: Arch) -> tuple[Form, ...]:
    """The forms that the architecture has, each with only the modifiers and slots that it has."""
    return tuple(form.narrowed_to(arch) for form in entries(arch) if arch in form.available)
