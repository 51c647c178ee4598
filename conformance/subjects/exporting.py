"""A kernel as the contents of a file, in the format that the file's suffix names."""

from conformance.subjects.assembling import as_listing
from encoder import disassemble
from encoder.arch import SM86
from encoder.errors import BadInput
from encoder.lowering import lower
from encoder.ptx import to_ptx
from reference_kernels import Kernel


def export(kernel: Kernel, suffix: str, arch: str | None) -> tuple[Kernel, bytes]:
    """The kernel as it is written, lowered if `arch` or a cubin asks for that, and the contents."""
    if suffix == ".ptx" and arch:
        raise BadInput("PTX is for any architecture; leave --arch out")
    if arch or suffix == ".cubin":
        kernel = lower(kernel, arch or SM86.name)
    match suffix:
        case ".sass":
            return kernel, as_listing(disassemble(kernel.image, kernel.arch), kernel.arch).encode()
        case ".ptx":
            return kernel, to_ptx(kernel).encode()
        case ".cubin":
            return kernel, kernel.cubin(kernel.compiled_for or kernel.arch)
    return kernel, kernel.image
