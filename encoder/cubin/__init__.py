"""Cubins, the ELF files that the CUDA driver loads: written, read and validated."""

from encoder.cubin.constants import with_constants
from encoder.cubin.reader import kernel_names, original_cubin, read_code, read_cubin
from encoder.cubin.validation import validate_cubin
from encoder.cubin.writer import write_cubin

__all__ = [
    "kernel_names",
    "original_cubin",
    "read_code",
    "read_cubin",
    "validate_cubin",
    "with_constants",
    "write_cubin",
]
