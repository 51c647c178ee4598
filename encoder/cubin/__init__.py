"""Cubins, the ELF files that the CUDA driver loads: written, read and validated."""

from encoder.cubin.reader import read_cubin
from encoder.cubin.validation import validate_cubin
from encoder.cubin.writer import write_cubin

__all__ = ["read_cubin", "validate_cubin", "write_cubin"]
